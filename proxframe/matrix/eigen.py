"""Eigenvalues and eigenvectors of a symmetric matrix."""

import numpy as np

from proxframe.arrays import Table, Vector


def symmetric_eigen(matrix: Table) -> tuple[Vector, Table]:
    """LAPACK's quickest method can fail where many eigenvalues are nearly equal, as a projection's are."""
    try:
        return np.linalg.eigh(matrix)
    except np.linalg.LinAlgError:
        from scipy.linalg import eigh

        return eigh(matrix, driver="ev")
