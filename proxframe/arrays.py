"""Names for the C-contiguous arrays that kernels take. The tag is the element type and the rank."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float64], "float64", 1]
Table = Annotated[NDArray[np.float64], "float64", 2]
Indices = Annotated[NDArray[np.int64], "int64", 1]

EPSILON = float(np.finfo(np.float64).eps)
