from dataclasses import dataclass
from typing import Self

from proxframe.contracts import Indices
from proxframe_plugins.prox.group_lasso import GroupLasso


@dataclass(frozen=True)
class L21(GroupLasso):
    """g(x) = alpha * sum_j w_j |row j of x|_2, for x of features by outputs. It drops a feature from all outputs.

    For a matrix that is given flat, row after row, set `groups` to the length of a row. The weights w default to 1.
    """

    name = "l21"

    def on_factors(self, column_of: Indices, n_columns: int) -> Self:
        """Each level of a factor is a row of x."""
        return self
