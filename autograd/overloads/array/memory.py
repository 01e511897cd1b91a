"""What an array tells of its memory, and the functions that print or save it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor, current, raw, to_plain
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.engine.mutation.keys import unraveled
from autograd.ops.shape import reshape
from autograd.overloads.array.gathering import known, put_flat
from autograd.overloads.array.shapes import flat, is_contiguous

_SHORT = {"C": "contiguous", "F": "fortran", "W": "writeable", "O": "owndata", "A": "aligned"}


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

    def _find(self, key: Any) -> Array:
        """Flat indices, found at a cost that does not grow with the array where possible."""
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        if isinstance(key, int | np.integer):
            return np.intp(key)
        index = None if key is ... or isinstance(key, tuple) else as_array(key)
        if index is not None and index.dtype.kind in "iu":
            return index
        return np.arange(len(self))[known(key)]

    def __getitem__(self, key: Any) -> Array:
        base = self.base if self.base.ndim else self.base[None]
        return base[unraveled(self._find(key), base.shape)]

    def __setitem__(self, key: Any, value: Any) -> None:
        put_flat(self.base, self._find(key), as_array(value))

    def copy(self) -> Array:
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(flat(self.base), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = trees.replace(lambda x: x.copy() if type(x) is Flat else x, (args, kwargs))
        return function(*args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if any(type(x) is Flat for x in kwargs.get("out", args[:1] if method == "at" else ())):
            return NotImplemented
        return self.__array_function__(getattr(ufunc, method), (), args, kwargs)


def set_flat(t: Tensor, values: Any) -> None:
    Flat(t)[:] = values.copy() if isinstance(values, Flat) else values


class Flags:
    """`t.flags`, as they would be in NumPy. They cannot be set."""

    __slots__ = ("_t",)
    aligned = True
    writebackifcopy = False
    c_contiguous = contiguous = property(lambda self: is_contiguous(self._t, "C"))
    f_contiguous = fortran = property(lambda self: is_contiguous(self._t, "F"))
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    owndata = property(lambda self: self._t.base is None)
    writeable = property(lambda self: views.is_writable(self._t))

    def __init__(self, t: Tensor) -> None:
        self._t = t

    def __getitem__(self, name: str) -> bool:
        if not name.isupper() or not hasattr(self, attribute := _SHORT.get(name, name.lower())):
            raise KeyError("Unknown flag")
        return getattr(self, attribute)


def base(t: Tensor) -> Tensor | None:
    root = views.root_of(t)
    return None if root is t else root


def _sharing(function: Any, exact: bool) -> Callable[..., bool]:
    def shares(a: Any, b: Any, /, max_work: Any = None) -> bool:
        if not isinstance(a, Tensor) or not isinstance(b, Tensor):
            plain = [raw(current(x)) if isinstance(x, Tensor) else x for x in (a, b)]
            return function(*plain, max_work)
        # Between Tensors it means that a write to one would show in the other.
        if views.root_of(a) is not views.root_of(b) or not (a.size and b.size):
            return False
        if not exact or a is b:
            return True
        parts = {s.op for x in (a, b) for s in views.lineage(x) if s.op.elementwise}
        places = [known(reshape(views.positions(x), (-1,))) for x in (a, b)]
        return len(parts) < 2 and bool(np.isin(*places).any())

    return shares


implements(np.shares_memory)(_sharing(np.shares_memory, exact=True))
implements(np.may_share_memory)(_sharing(np.may_share_memory, exact=False))


def _on_values(function: Any, value_of: Callable[[Tensor], Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = trees.replace(
            lambda x: np.asarray(known(value_of(x))) if isinstance(x, Tensor) else x, (args, kwargs)
        )
        return function(*args, **kwargs)

    return call


for _printer in (np.array2string, np.array_repr, np.array_str):
    implements(_printer)(_on_values(_printer, known))
for _saver in (np.save, np.savez, np.savez_compressed, np.savetxt):
    implements(_saver)(_on_values(_saver, lambda t: to_plain(t, "saving")))
