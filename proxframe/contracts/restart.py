"""Restarts: when to drop the momentum."""

from dataclasses import dataclass, field

from proxframe.contracts.plugin import Plugin
from proxframe.fusion import Record


class Trend(Record):
    """The step from x to x+ that has just been taken, having started from the extrapolated point v."""

    rise: float = 0.0  # F(x+) - F(x)
    alignment: float = 0.0  # (x+ - v).(x+ - x), negative when the momentum points uphill
    age: int = 0  # steps since the last restart, this one included


@dataclass(frozen=True)
class Restart(Plugin):
    """With `reset_step`, a restart also sends the step rule back to its first length."""

    kind = "restart"
    required_kernels = ("fires",)

    active = True  # false if it never fires

    reset_step: bool = field(default=False, kw_only=True)

    def fires(self, trend: Trend) -> bool:
        """Whether to restart. The engine may ask more than once for one step."""
        raise NotImplementedError
