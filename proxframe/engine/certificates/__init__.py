"""How close a point is to the optimum: duality gaps, and Newton solves where a gap is missing or slow."""
