"""`np.array` and its kin, and the other functions of NumPy that no protocol hands to a Tensor."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, holds_tensor
from autograd.core.types import Array
from autograd.engine.mutation import buffers
from autograd.engine.mutation.shadows import SHADOWS
from autograd.overloads.array import creation
from autograd.overloads.python import object_arrays
from autograd.overloads.python.numpy_calls import as_view
from autograd.source import leftovers, specimens
from autograd.source.calls import callee, prepare
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, Lifter, is_plain_array
from autograd.source.routes import Args, Function, Kwargs, Thunk, direct, route, substitutes

_MAY_NOT_COPY = (np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.require)
_COPY_MODES = {np._CopyMode.ALWAYS: True, np._CopyMode.IF_NEEDED: None, np._CopyMode.NEVER: False}


def creator(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of `np.array`, `np.asarray`, `np.full` and the like."""
    if type(kwargs.get("copy")) is np._CopyMode:
        kwargs = {**kwargs, "copy": _COPY_MODES[kwargs["copy"]]}
    if not args:
        first = next((name for name in ("a", "object") if name in kwargs), None)
        if first is not None:
            kwargs = dict(kwargs)
            args = (kwargs.pop(first),)
    x = args[0] if args else None
    if type(x) is np.ndarray and not SHADOWS and not x.dtype.hasobject:
        return partial(f, *args, **kwargs)
    may_not_copy = f in _MAY_NOT_COPY or (f is np.array and not kwargs.get("copy", True))
    if may_not_copy and type(x) is Tensor and not buffers.is_tracked(x):
        args = (x := buffers.as_plain_array(x), *args[1:])
    if may_not_copy and (view := as_view(f, x, args, kwargs)) is not None:
        return view
    dtype = kwargs.get(
        "dtype", args[1] if len(args) > 1 and f not in (np.full, np.arange) else None
    )
    of_objects = (
        is_plain_array(x) and x.dtype.hasobject if dtype is None else np.dtype(dtype) == object
    )
    if f not in (np.full, np.arange) and args and not (of_objects and is_plain_array(x)):
        args = (specimens.converted(x), *args[1:])
    lift = Lifter()
    new_args, new_kwargs = lift(args), lift(kwargs)
    if not lift.has_tracked() or (of_objects and isinstance(x, np.ndarray) and x.dtype.hasobject):
        return partial(f, *args, **kwargs)
    leftovers.note_conversion()
    like = new_kwargs.get("like")
    new_kwargs = {name: value for name, value in new_kwargs.items() if name != "like"}
    if of_objects or (dtype is None and _has_objects(new_args[0])):
        if f is np.full:
            return partial(f, new_args[0], object_arrays.array_of(new_args[1]), object)
        return partial(object_arrays.array_of, new_args[0], ndmin=kwargs.get("ndmin", 0))
    if isinstance(like, Tensor):
        return partial(creation.created_like, like, f, new_args, new_kwargs)
    return partial(creation.create, f, new_args, new_kwargs)


def _has_objects(x: Any) -> bool:
    """Whether nested lists hold something besides numbers, such as None."""
    if isinstance(x, list | tuple):
        return any(map(_has_objects, x))
    if type(x) in ATOMS:
        return x is None or callable(x)
    return not isinstance(x, Tensor) and not hasattr(x, "__array__") and not hasattr(x, "__len__")


route(*[f for f in creation.UNDISPATCHED if f is not np.fromiter])(creator)
route(np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri)(direct)


@route(np.fromiter)
def _fromiter(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
    if not args or dtype is None or np.dtype(dtype).base.kind not in "fc" or "like" in kwargs:
        return partial(f, *args, **kwargs)
    return partial(creation.fromiter, map(Lifter(), iterated(args[0])), *args[1:], **kwargs)


@substitutes(Tensor.__array__)
def _array(t: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    return creation.asarray(t, dtype, copy=copy)


@route(Tensor.astype, np.astype)
def _astype(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
    if not args or not isinstance(args[0], Tensor):
        return (
            prepare(args[0].astype, *args[1:], **kwargs)
            if is_plain_array(args[0]) and "device" not in kwargs
            else partial(f, *args, **kwargs)
        )
    if dtype is not None and np.dtype(dtype) == object:
        return partial(object_arrays.of_elements, args[0])
    return partial(f, *args, **kwargs)


class _Broadcast:
    """`np.broadcast`, for operands that hold Tensors."""

    def __init__(self, *operands: Any) -> None:
        self._operands = list(map(as_array, operands))
        self.shape = np.broadcast_shapes(*[x.shape for x in self._operands])
        self.size, self.numiter = math.prod(self.shape), len(operands)
        self.nd = self.ndim = len(self.shape)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(*[np.broadcast_to(x, self.shape).ravel() for x in self._operands], strict=True)


substitutes(np.broadcast)(_Broadcast)


def _in_memory(x: Any) -> Any:
    """`x`, with a plain array that holds its tracked values in place of each Tensor."""
    if isinstance(x, Tensor):
        array = buffers.as_plain_array(x, even_if_tracked=True)
        if isinstance(array, Tensor):  # It is a scalar or a Parameter, and is only read.
            array = buffers.as_plain_array(creation.array(x), even_if_tracked=True)
        return array
    return type(x)(map(_in_memory, x)) if type(x) in (list, tuple) and holds_tensor(x) else x


@route(np.nditer, np.lib.stride_tricks.as_strided)
def _on_memory(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """These hand out views of their operands, which followed code can then read and write."""
    return partial(f, *_in_memory(args[:1]), *args[1:], **kwargs)


@route(np.frompyfunc)
def _frompyfunc(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    return partial(f, *map(callee, args[:1]), *args[1:], **kwargs)


@route(np.vectorize.__call__)
def _vectorized(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """NumPy's own code is followed, but not with a ufunc that it has cached from a plain call."""
    self, *rest = args
    if not getattr(self, "_ufunc", None):
        return None
    fresh = copy.copy(self)
    fresh._ufunc = {}
    return prepare(f, fresh, *rest, **kwargs)
