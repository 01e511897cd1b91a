"""`t.flat`, the counterpart of `numpy.flatiter`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.overloading import Implementation
from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray
from autograd.engine.mutation.keys import unraveled
from autograd.overloads.array.gathering import known
from autograd.overloads.array.shapes import flat
from autograd.overloads.array.writing import put_flat


class Flat:
    """`t.flat`: the elements in C order, to iterate over, read and write."""

    def __init__(self, base: Tensor) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> "Flat":
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    @property
    def coords(self) -> tuple[int, ...]:
        return unraveled(self.index, self.base.shape) if self.base.ndim else ()

    def _flat_indices(self, key: object) -> Any:
        """The positions that `key` selects. Integers and slices avoid listing all positions."""
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        if isinstance(key, int | np.integer):
            return np.intp(key)
        index = None if key is ... or isinstance(key, tuple) else as_array(key)
        if index is not None and index.dtype.kind in "iu":
            return index
        return np.arange(len(self))[known(key)]

    def __getitem__(self, key: object) -> Array:
        base = self.base if self.base.ndim else self.base[None]
        return base[unraveled(self._flat_indices(key), base.shape)]

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        put_flat(self.base, self._flat_indices(key), as_array(value))

    def copy(self) -> Array:
        return self.base.flatten()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(flat(self.base), dtype)

    def __array_function__(
        self,
        function: Implementation,
        types: object,
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> object:
        args, kwargs = trees.replace(lambda x: x.copy() if type(x) is Flat else x, (args, kwargs))
        return function(*args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: object, **kwargs: Any) -> object:
        if any(type(x) is Flat for x in kwargs.get("out", args[:1] if method == "at" else ())):
            return NotImplemented
        return self.__array_function__(getattr(ufunc, method), (), args, kwargs)


def set_flat(t: Tensor, values: ArrayLike | Flat) -> None:
    Flat(t)[:] = values.copy() if isinstance(values, Flat) else values
