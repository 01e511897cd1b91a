"""The ways in which a Tensor becomes a plain value: a number, an array, a list or a branch."""

import math
import operator
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.errors import ConversionError
from autograd.core.overloading import METHODS
from autograd.core.types import DType, NDArray, Number, Shape
from autograd.kernels import backend


class Conversions:
    """Each trace may refuse a conversion, since a plain value has no gradient and no batch.

    A result such as an `int` has no derivative to lose. It is a *decision*, which `grad` allows.
    """

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    def _to_plain(self, how: str) -> NDArray:
        raise NotImplementedError

    def _decided(self) -> NDArray:
        raise NotImplementedError

    def __int__(self) -> int:
        return int(METHODS["decided_whole"](self, np.trunc))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(self._decided())

    def __floor__(self) -> int:
        return math.floor(METHODS["decided_whole"](self, np.floor))

    def __ceil__(self) -> int:
        return math.ceil(METHODS["decided_whole"](self, np.ceil))

    def __trunc__(self) -> int:
        return math.trunc(METHODS["decided_whole"](self, np.trunc))

    def __float__(self) -> float:
        return float(self._to_plain("float()"))

    def __complex__(self) -> complex:
        return complex(self._to_plain("complex()"))

    def item(self, *index: int | tuple[int, ...]) -> Number:
        """One element as a Python number. A tracked Tensor refuses."""
        return self._to_plain(".item()").item(*index)  # type: ignore[arg-type]

    def tolist(self) -> Any:
        """The values as nested lists. A tracked Tensor refuses."""
        return self._to_plain(".tolist()").tolist()

    @property
    def data(self) -> NDArray:
        """The NumPy or CuPy array. A tracked Tensor refuses, since that would cut the gradient."""
        value: NDArray | np.generic = self._to_plain(".data")
        return np.asarray(value) if isinstance(value, np.generic) else value

    @property
    def _data(self) -> NDArray:
        """`numpy.ma` asks each operand for this, which is the only chance to refuse it clearly."""
        try:
            return self._to_plain("a masked array")
        except ConversionError:
            raise TypeError(
                "masked arrays are not supported: use np.where with .filled()"
            ) from None

    @property
    def _value(self) -> NDArray:
        """HIPS autograd's name for the plain value, which has no gradient."""
        return METHODS["hips_value"](self)

    @property
    def _node(self) -> object:
        """HIPS autograd's name for its place on the tape."""
        return METHODS["hips_node"](self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        if (stand_in := METHODS["stand_in"](self, sys._getframe(1))) is not None:
            return stand_in  # SciPy is converting an operand of `@`.
        value = self._to_plain("an array")
        if backend.on_device(value):
            raise TypeError(
                f"a Tensor on {backend.device_of(value)} is not copied to the host unasked: use "
                "t.to('cpu'), or t.data for its CuPy array"
            )
        return np.array(value, dtype, copy=None if isinstance(value, np.generic) else copy)

    def __dlpack__(self, **options: Any) -> object:
        self._to_plain("DLPack")
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        self._to_plain("DLPack")
        return self.data.__dlpack_device__()

    def tobytes(self, *args: Any, **options: Any) -> bytes:
        """See `numpy.ndarray.tobytes`. A tracked Tensor refuses."""
        return np.asarray(self._to_plain(".tobytes()")).tobytes(*args, **options)

    def tofile(self, *args: Any, **options: Any) -> None:
        """See `numpy.ndarray.tofile`. A tracked Tensor refuses."""
        np.asarray(self._to_plain(".tofile()")).tofile(*args, **options)

    def dump(self, *args: Any, **options: Any) -> None:
        """See `numpy.ndarray.dump`. A tracked Tensor refuses."""
        np.asarray(self._to_plain(".dump()")).dump(*args, **options)

    def dumps(self, *args: Any, **options: Any) -> bytes:
        """See `numpy.ndarray.dumps`. A tracked Tensor refuses."""
        return np.asarray(self._to_plain(".dumps()")).dumps(*args, **options)
