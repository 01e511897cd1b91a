"""Finds the tracked values among the arguments of a call, including those in plain arrays."""

import collections
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray
from autograd.engine.mutation import buffers
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.source.rewriting import hook

_NUMPY_SCALARS = {np.dtype(code).type for code in np.typecodes["All"]} - {np.void, np.object_}
# No object of these types holds an array, or runs Python code when it is used.
ATOMS = frozenset(
    {bool, int, float, complex, str, bytes, slice, range, type(None), type(...), *_NUMPY_SCALARS}
    | {type, types.FunctionType, types.BuiltinFunctionType, np.ufunc}
    | {type(np.dtype(code)) for code in np.typecodes["All"]}
)
_ndarray = np.ndarray


def is_plain_array(x: object) -> bool:
    """Whether `x` is an array of NumPy's or CuPy's, which may lie in memory that has a shadow."""
    kind = type(x)
    return issubclass(kind, _ndarray) or (kind not in ATOMS and backend.on_device(x))


def is_subclassed(x: object) -> bool:
    """Whether `x` is of a subclass of ndarray that may give NumPy's functions another meaning."""
    return issubclass(type(x), _ndarray) and type(x) not in buffers.ORDINARY


@hook
def lifted(x: Any) -> Any:
    """`x`, unless it is a plain array with tracked elements. Then it is their Tensor."""
    return buffers.read(x) if SHADOWS and is_plain_array(x) else x


@hook
def bare(x: Any) -> Any:
    """`lifted`, for a use to which the class of an array makes no difference."""
    if SHADOWS and is_subclassed(x) and buffers.holds_tracked(x):
        return buffers.read(np.asarray(x))
    return lifted(x)


class Lifter:
    """Goes through arguments, and replaces each plain array with tracked elements by a Tensor.

    Args:
        lift: Gives the Tensor for a plain array, or the array itself if it has no tracked element.

    Attributes:
        pairs: By the id of each array that was replaced: that array and its Tensor.
        tensors: All the Tensors that were met or made.
        arrays: The plain arrays that were left as they are.
        subclassed: The instances of subclasses of ndarray, for which no Tensor can stand.
        others: The objects of any other kind, which were not looked into.
    """

    __slots__ = ("arrays", "lift", "others", "pairs", "subclassed", "tensors")

    def __init__(self, lift: Callable[[NDArray], Array] = buffers.read) -> None:
        self.lift = lift
        self.pairs: dict[int, tuple[NDArray, Tensor]] = {}
        self.tensors: list[Tensor] = []
        self.arrays: list[NDArray] = []
        self.subclassed: list[NDArray] = []
        self.others: list[object] = []

    def __call__(self, x: Any, depth: int = 0) -> Any:
        """`x` lifted. A container in which nothing changes is returned itself."""
        kind = type(x)
        if kind in ATOMS:
            return x
        if kind is Tensor:
            self.tensors.append(x)
        elif kind is tuple or kind is list:
            if depth < _DEEPEST and not ATOMS.issuperset(map(type, x)):
                new = [self(item, depth + 1) for item in x]
                return x if all(map(operator.is_, x, new)) else kind(new)
        elif is_plain_array(x):
            return self._array(x)
        elif kind is dict:
            if depth < _DEEPEST and x and not ATOMS.issuperset(map(type, x.values())):
                new = [self(item, depth + 1) for item in x.values()]
                return (
                    x if all(map(operator.is_, x.values(), new)) else dict(zip(x, new, strict=True))
                )
        elif kind is np.flatiter and SHADOWS and buffers.holds_tracked(x.base):
            self.tensors.append(t := bare(x.base).flatten())
            return t
        elif issubclass(kind, Tensor):
            self.tensors.append(x)
            self.others.append(x)
        elif issubclass(kind, _SEQUENCES) and depth < _DEEPEST:
            count = len(self.tensors)
            new = [self(item, depth + 1) for item in _base_items(x)]
            if len(self.tensors) > count and hasattr(kind, "_make"):
                return tuple.__new__(kind, new)  # type: ignore[type-var]
            self.others.append(x)
        else:
            self.others.append(x)
        return x

    def _array(self, x: NDArray) -> Array:
        if self.pairs and (known := self.pairs.get(id(x))) is not None:
            return known[1]
        if type(x) is not _ndarray and is_subclassed(x):
            self.subclassed.append(x)
        elif SHADOWS and isinstance(t := self.lift(x), Tensor):
            self.replace(x, t)
            return t
        self.arrays.append(x)
        return x

    def replace(self, x: NDArray, t: Tensor) -> None:
        """From now on, give `t` for the plain array `x`."""
        self.pairs[id(x)] = x, t
        self.tensors.append(t)

    def has_tracked(self) -> bool:
        if self.pairs or any(map(buffers.is_tracked, self.tensors)):
            return True
        return bool(SHADOWS) and any(map(buffers.holds_tracked, self.subclassed))

    def write_back(self) -> None:
        """Repeat on the arrays the writes that their Tensors have had."""
        for x, t in self.pairs.values():
            if t.write_count and type(t.aliasing) is not buffers.Window:
                buffers.put(x, ..., t)


_DEEPEST = 8  # Containers may contain themselves.
_SEQUENCES = (tuple, list, collections.deque)


def _base_items(x: Any) -> Any:
    """The items of a subclass of a built-in sequence, found without running its own code."""
    return next(base for base in _SEQUENCES if issubclass(type(x), base)).__iter__(x)


def as_window(x: NDArray) -> Array:
    """The `lift` for code that may keep its argument, or write to it at any time."""
    if not buffers.may_hold_tracked(x):
        return x
    if not backend.is_buffer(x) or x.dtype.kind not in "fc":
        return buffers.read(x)
    return buffers.window(x)
