from dataclasses import dataclass

from proxframe_plugins.losses.squared import Squared


@dataclass(frozen=True)
class Multitask(Squared):
    """loss(z, y) = |z - y|^2 / 2, for k targets a row. x is features by k; `l21` selects features for all k at once."""

    name = "multitask"
    target = "vector"
