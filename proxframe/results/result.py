"""What a solve returns."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from proxframe.engine.certificates.certifier import Assessment
from proxframe.engine.driver import Status, ending
from proxframe.engine.history import History
from proxframe.engine.parts import Parts
from proxframe.results.model import Model
from proxframe.text import duration


class Ended(Protocol):
    """How a run ended, as a single fit and a point of a path both record it."""

    @property
    def assessment(self) -> Assessment: ...
    @property
    def status(self) -> Status: ...
    @property
    def history(self) -> History: ...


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

    @classmethod
    def of(cls, run: Ended, parts: Parts, seconds: float, **model: Any) -> Result:
        """`model` has the fields of a Model that the parts do not give."""
        return cls(
            loss=parts.loss,
            prox=parts.prox,
            parts=parts.specs(),
            objective=run.assessment.objective,
            status=run.status,
            message=ending(run.status, run.assessment),
            iterations=run.history.iterations,
            certificate=run.assessment.certificate,
            certificate_kind=run.assessment.kind,
            seconds=seconds,
            history=run.history.arrays(),
            **model,
        )

    @property
    def certificate_name(self) -> str:
        """Its kind in words."""
        return "duality gap" if self.certificate_kind == "gap" else self.certificate_kind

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
        return [
            *parts,
            ("status", self.message),
            ("objective", f"{self.objective:.10g}"),
            ("certificate", f"{self.certificate:.2g} (relative {self.certificate_name})"),
            ("iterations", f"{self.iterations:,}"),
            ("time", duration(self.seconds)),
            sparsity,
        ]
