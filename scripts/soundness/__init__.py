"""Random problems, an independent solver, and the verdict on each fit."""
