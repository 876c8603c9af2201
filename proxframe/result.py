"""What a solve returns."""

from dataclasses import dataclass, field

from numpy.typing import NDArray

from proxframe.model import Model


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Model):
    """The model, and how the run went."""

    objective: float
    status: str
    message: str  # the status in words
    iterations: int
    certificate: float  # relative to the objective
    certificate_kind: str  # "gap", which proves a bound, or "stationarity"
    seconds: float  # without compiling
    history: dict[str, NDArray] = field(repr=False)

    @property
    def converged(self) -> bool:
        return self.status == "converged"
