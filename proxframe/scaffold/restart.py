from dataclasses import dataclass

from numba import njit

from proxframe.contracts import Count, Restart, Trend


@dataclass(frozen=True)
class Template(Restart):
    """Restart if the objective has risen, but at most once in `patience` steps."""

    name = "template"

    patience: Count = 5

    # A trend has the `rise` of the objective, the `alignment` of the step with the momentum, and its `age` in steps.
    @njit
    def fires(self, trend: Trend) -> bool:
        return trend.rise > 0.0 and trend.age >= self.patience
