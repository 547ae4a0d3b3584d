"""Names for the array types that the engine passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# What the user's functions returned for some points: a table for the objective and one for each nonlinear constraint,
# with a row for each point. NaN marks a failure, and a table of failures alone may have no columns.
Tables = list[Floats]
