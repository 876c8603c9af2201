"""What each iteration leaves behind."""

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table
from proxframe.engine.objective import Objective
from proxframe.fusion import Record, portable

SLICE_LIMIT = 2048
_LOGGED = ("objective", "step", "passes", "evaluations", "restarted")
_TYPES = {"iteration": np.int64, "evaluations": np.int64, "restarted": np.bool_}


class Log(Record):
    """The iterations of one slice, written by the loop."""

    rows: Table
    count: int = 0

    @classmethod
    def empty(cls) -> "Log":
        return cls(rows=np.empty((SLICE_LIMIT, len(_LOGGED))))

    @portable
    def add(self, value: float, step: float, restarted: bool, objective: Objective) -> None:
        row = self.rows[self.count]
        row[0], row[1], row[2], row[3], row[4] = (
            value,
            step,
            objective.passes,
            objective.evaluations,
            restarted,
        )
        self.count += 1


class History:
    """A row for each iteration. The certificate is the last one taken; times are spread evenly over a slice."""

    def __init__(self) -> None:
        self.iterations = 0
        self._slices: list[Table] = []
        self._ends: list[tuple[int, float]] = []
        self._certificates: list[tuple[int, float]] = []

    def drain(self, log: Log, started: float, ended: float) -> None:
        if log.count:
            self._slices.append(log.rows[: log.count].copy())
            self._ends += [(self.iterations, started), (self.iterations + log.count, ended)]
            self.iterations += log.count
            log.count = 0

    def certify(self, certificate: float) -> None:
        self._certificates.append((self.iterations, certificate))

    def latest(self) -> dict[str, float]:
        return dict(zip(_LOGGED, self._slices[-1][-1].tolist(), strict=True))

    def arrays(self) -> dict[str, NDArray]:
        iteration = np.arange(1, self.iterations + 1)
        logged = np.concatenate([np.empty((0, len(_LOGGED))), *self._slices]).T.copy()
        taken_at, certificates = np.array([(0, np.inf), *self._certificates]).T
        ends, seconds = np.array(self._ends or [(0, 0.0)]).T
        columns = {
            "iteration": iteration,
            **dict(zip(_LOGGED, logged, strict=True)),
            "certificate": certificates[taken_at.searchsorted(iteration, side="right") - 1],
            "seconds": np.interp(iteration - 1e-9, ends, seconds),
        }
        return {name: values.astype(_TYPES.get(name, np.float64), copy=False) for name, values in columns.items()}
