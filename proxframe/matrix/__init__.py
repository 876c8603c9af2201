"""Dense and sparse storage, in either order, behind one small set of kernels."""

from proxframe.matrix.base import Matrix
from proxframe.matrix.convert import as_matrix
from proxframe.matrix.dense import Dense
from proxframe.matrix.sparse import Sparse

__all__ = ["Dense", "Matrix", "Sparse", "as_matrix"]
