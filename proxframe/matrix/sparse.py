"""Compressed sparse storage, by rows or by columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.fusion import kernel
from proxframe.matrix.base import Matrix

_BLOCK_ENTRIES = 2**14


class Sparse(Matrix):
    """Each line's positions rise strictly. Integers are unsigned, which spares Numba's wrap-around checks."""

    values: NDArray
    positions: NDArray
    starts: NDArray  # uint64; line i is starts[i] to starts[i + 1]

    @classmethod
    def over(cls, array: Any) -> "Sparse":
        """Wrap a SciPy CSR or CSC array without copying its entries."""
        positions = np.ascontiguousarray(array.indices)
        return cls(
            n_rows=array.shape[0],
            n_columns=array.shape[1],
            by_rows=array.format == "csr",
            values=np.ascontiguousarray(array.data),
            positions=positions.view(f"u{positions.itemsize}"),
            starts=array.indptr.astype(np.uint64),
        )

    @kernel(reorders=False)
    def dots(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, positions, starts = self.values, self.positions, self.starts
        for line in range(first, last):
            total = 0.0
            for k in range(starts[line], starts[line + 1]):
                value = np.float64(values[k])
                total += (value * value if squared else value) * v[positions[k]]
            out[line] += total

    @kernel
    def combine(self, first: int, last: int, start: int, stop: int, v: Vector, out: Vector, squared: bool) -> None:
        values, positions, starts = self.values, self.positions, self.starts
        for line in range(first, last):
            weight = v[line]
            if weight != 0.0:
                for k in range(starts[line], starts[line + 1]):
                    value = np.float64(values[k])
                    out[positions[k]] += (value * value if squared else value) * weight

    @property
    def entries(self) -> int:
        return int(self.starts[-1])

    @property
    def sweeps_by_rows(self) -> bool:
        return self.by_rows

    @property
    def block_rows(self) -> int:
        return min(max(_BLOCK_ENTRIES * self.n_rows // (self.entries + 1) // 8 * 8, 8), 512)

    def split(self, parts: int) -> Indices:
        bounds = np.searchsorted(self.starts, (np.arange(parts + 1) * self.entries // parts).astype(np.uint64))
        bounds[-1] = self.starts.size - 1
        return bounds

    def unwrap(self) -> Any:
        from scipy import sparse

        signed = self.positions.view(f"i{self.positions.itemsize}")
        kind = sparse.csr_array if self.by_rows else sparse.csc_array
        return kind((self.values, signed, self.starts.astype(signed.dtype)), shape=(self.n_rows, self.n_columns))
