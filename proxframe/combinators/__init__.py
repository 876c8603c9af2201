"""New proxes from old: shifted, scaled, or side by side on blocks of features. Python only."""

from proxframe.combinators.side_by_side import blocks
from proxframe.combinators.transformed import scale, shift

__all__ = ["blocks", "scale", "shift"]
