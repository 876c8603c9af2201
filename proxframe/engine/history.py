"""What each iteration leaves behind."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.engine.objective import Objective
from proxframe.fusion import Record, portable

SLICE_LIMIT = 2048
_LOGGED = ("objective", "step", "passes", "evaluations", "restarted")


class Log(Record):
    """The iterations of one slice, written by the loop."""

    rows: Table
    count: int = 0

    @classmethod
    def empty(cls, room: int = SLICE_LIMIT) -> Log:
        return cls(rows=np.empty((room, len(_LOGGED))))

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
        # Arrays of C doubles grow cheaply, and most fits have only a few rows.
        self._rows, self._seconds, self._certificates = array("d"), array("d"), array("d")
        self._certificate = math.inf

    @classmethod
    def of_one(cls, row: Vector, certificate: float, seconds: float) -> History:
        """From a single row of a log."""
        history = cls()
        history._rows.frombytes(row.tobytes())
        history._certificates.append(certificate)
        history._seconds.append(seconds)
        history.iterations, history._certificate = 1, certificate
        return history

    def drain(self, log: Log, started: float, ended: float) -> None:
        if count := log.count:
            if len(self._rows) > (done := self.iterations) * len(_LOGGED):  # left by an interrupt in here
                del self._rows[done * len(_LOGGED) :], self._certificates[done:], self._seconds[done:]
            self._rows.frombytes(log.rows[:count].tobytes())
            self._certificates.fromlist([self._certificate] * count)
            self._seconds.fromlist([ended - (ended - started) * left / count for left in range(count - 1, -1, -1)])
            self.iterations, log.count = done + count, 0

    def certify(self, certificate: float) -> None:
        self._certificate = certificate
        if self.iterations:
            self._certificates[-1] = certificate

    def latest(self) -> dict[str, float]:
        return dict(zip(_LOGGED, self._rows[-len(_LOGGED) :], strict=True))

    def arrays(self) -> dict[str, NDArray]:
        count = self.iterations
        rows = np.frombuffer(self._rows).reshape(count, len(_LOGGED))
        return {
            "iteration": np.arange(1, count + 1),
            "objective": rows[:, 0].copy(),
            "step": rows[:, 1].copy(),
            "passes": rows[:, 2].copy(),
            "evaluations": rows[:, 3].astype(np.int64),
            "restarted": rows[:, 4] != 0,
            "certificate": np.array(self._certificates),
            "seconds": np.array(self._seconds),
        }
