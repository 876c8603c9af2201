"""What a solve returns."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from proxframe.results.model import Model
from proxframe.text import duration


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Model):
    """The model, and how the run went."""

    objective: float
    status: str
    message: str  # the status in words
    iterations: int
    certificate: float  # relative to the objective
    certificate_kind: str  # "gap", which proves a bound, or "stationarity"
    seconds: float  # without compiling
    history: dict[str, NDArray]

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def _outcome(self) -> dict[str, Any]:
        names = "converged status message objective certificate certificate_kind iterations seconds"
        return {name: getattr(self, name) for name in names.split()}

    def as_dict(self) -> dict[str, Any]:
        """Every field but the plugins themselves, which `parts` names."""
        names = "parts classes feature_names intercept x history"
        return self._outcome() | {name: getattr(self, name) for name in names.split()}

    def facts(self) -> list[tuple[str, str]]:
        *parts, sparsity = super().facts()
        meaning = "duality gap" if self.certificate_kind == "gap" else self.certificate_kind
        return [
            *parts,
            ("status", self.message),
            ("objective", f"{self.objective:.10g}"),
            ("certificate", f"{self.certificate:.2g} (relative {meaning})"),
            ("iterations", f"{self.iterations:,}"),
            ("time", duration(self.seconds)),
            sparsity,
        ]
