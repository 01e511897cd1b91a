"""The types of arrays, for every layer of the library."""

from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Number: TypeAlias = bool | int | float | complex
# An array that no transform is tracing. NumPy's scalars and CuPy's arrays go by this type too.
NDArray: TypeAlias = np.ndarray[Any, Any]
