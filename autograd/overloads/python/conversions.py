"""`np.array` and its kin, and the other functions of NumPy that no protocol hands to a Tensor."""

import copy
import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from autograd.core.frames import is_own_file, outwards
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.engine.mutation import buffers
from autograd.engine.mutation.shadows import SHADOWS
from autograd.overloads.array import creation
from autograd.overloads.interop import foreign
from autograd.overloads.python import object_arrays, subclasses
from autograd.overloads.python.lifted_calls import as_view
from autograd.source import leftovers, specimens
from autograd.source.calls import callee, prepare
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, Lifter, bare, is_plain_array, is_subclassed
from autograd.source.routes import Args, Function, Kwargs, Thunk, direct, route, substitutes

_COPYING_IF_NEEDED = (
    np.asarray,
    np.asanyarray,
    np.ascontiguousarray,
    np.asfortranarray,
    np.require,
)
_COPY_MODES = {np._CopyMode.ALWAYS: True, np._CopyMode.IF_NEEDED: None, np._CopyMode.NEVER: False}

route(np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri)(direct)


@route(np.array, np.asarray_chkfinite, *_COPYING_IF_NEEDED)
def _converting(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    if not args:
        name = "object" if f is np.array else "a"
        if name not in kwargs:
            return direct(f, args, kwargs)
        args, kwargs = (kwargs[name],), {key: x for key, x in kwargs.items() if key != name}
    x, *rest = args
    if type(x) in ATOMS or (type(x) is np.ndarray and not SHADOWS and not x.dtype.hasobject):
        return partial(f, *args, **kwargs)
    if type(kwargs.get("copy")) is np._CopyMode:
        kwargs = {**kwargs, "copy": _COPY_MODES[kwargs["copy"]]}
    if not kwargs.get("copy", f is np.array):
        if type(x) is Tensor and not buffers.is_tracked(x):
            x = buffers.as_plain_array(x)
        if f is np.asarray_chkfinite and is_plain_array(x) and buffers.may_hold_tracked(x):
            creation.asarray_chkfinite(bare(x))  # NumPy's own check would meet the placeholders.
            f = np.asarray
        if (view := as_view(f, x, (x, *rest), kwargs)) is not None:
            return view
    if is_subclassed(x) and SHADOWS and buffers.holds_tracked(x):
        keeps_class = f in (np.asanyarray, np.require) or kwargs.get("subok", False)
        return subclasses.on_bases(f, (x, *rest), kwargs, keeps_class)
    dtype = rest[0] if rest else kwargs.get("dtype")
    wants_objects = dtype is not None and np.dtype(dtype) == object
    if is_plain_array(x) and x.dtype.hasobject and (dtype is None or wants_objects):
        return partial(f, x, *rest, **kwargs)
    lift = Lifter()
    values = lift(specimens.converted(x))
    if not lift.has_tracked():
        return partial(f, x, *rest, **kwargs)
    if wants_objects or (dtype is None and _has_objects(values)):
        leftovers.note_conversion()
        return partial(object_arrays.array_of, values, ndmin=kwargs.get("ndmin", 0))
    return _created(f, (values, *rest), kwargs)


def _has_objects(x: Any) -> bool:
    """Whether nested lists hold something besides numbers, such as None."""
    if isinstance(x, list | tuple):
        return any(map(_has_objects, x))
    if type(x) in ATOMS:
        return x is None or callable(x)
    return not hasattr(x, "__array__") and not hasattr(x, "__len__")


def _created(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    leftovers.note_conversion()
    options = {name: x for name, x in kwargs.items() if name != "like"}
    if isinstance(like := kwargs.get("like"), Tensor):
        return partial(creation.created_like, like, f, args, options)
    return partial(creation.create, f, args, options)


@route(np.full, np.arange)
def _from_numbers(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    if not kwargs and ATOMS.issuperset(map(type, args)):
        return partial(f, *args)
    lift = Lifter()
    given = lift((args, kwargs))
    if not lift.has_tracked():
        return partial(f, *args, **kwargs)
    dtype = args[2] if f is np.full and len(args) > 2 else kwargs.get("dtype")
    return None if dtype is not None and np.dtype(dtype) == object else _created(f, *given)


@route(np.fromiter)
def _fromiter(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
    if not args or dtype is None or np.dtype(dtype).base.kind not in "fc" or "like" in kwargs:
        return partial(f, *args, **kwargs)
    return partial(creation.fromiter, map(Lifter(), iterated(args[0])), *args[1:], **kwargs)


@substitutes(Tensor.__array__)
def _array(t: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    return creation.asarray(t, dtype, copy=copy)


@route(Tensor.__array_namespace__)
def _namespace(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """Followed code gets the namespace of the plain value, so that the two kinds of array mix."""
    if args[0].device != "cpu":
        return partial(f, *args, **kwargs)
    callers = (x for x in outwards(sys._getframe()) if not is_own_file(x.f_code.co_filename))
    if (caller := next(callers, None)) is not None and foreign.is_compat_lookup(caller):
        return partial(foreign.plain_namespace, caller)
    return partial(np.empty(0).__array_namespace__, *args[1:], **kwargs)


@route(Tensor.astype)
def _astype(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
    if dtype is not None and np.dtype(dtype) == object:
        return partial(object_arrays.of_elements, args[0])
    return partial(f, *args, **kwargs)


@route(np.astype)
def _astype_function(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if len(args) == 2 and is_plain_array(args[0]) and kwargs.get("device") is None:
        return prepare(args[0].astype, args[1], copy=kwargs.get("copy", True))
    return partial(f, *args, **kwargs)


@substitutes(np.broadcast)
class _Broadcast:
    """`np.broadcast`, for operands that hold Tensors."""

    def __init__(self, *operands: Any) -> None:
        self._operands = list(map(as_array, operands))
        self.shape = np.broadcast_shapes(*[x.shape for x in self._operands])
        self.size, self.numiter = math.prod(self.shape), len(operands)
        self.nd = self.ndim = len(self.shape)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(*[np.broadcast_to(x, self.shape).ravel() for x in self._operands], strict=True)


@route(np.lib.stride_tricks.as_strided)
def _on_memory(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """This gives a view of its operand, which followed code can then read and write."""
    if not args or not isinstance(t := args[0], Tensor):
        return partial(f, *subclasses.in_memory(args[:1]), *args[1:], **kwargs)
    strides = t.strides  # The caller has worked out the new strides from these.
    buffers.as_plain_array(t, even_if_tracked=True, keeps_wide_gaps=True)
    memory = subclasses.in_memory(t)
    steps = zip(t.shape, strides, memory.strides, strict=True)
    if t.size and any(n > 1 and reported != real for n, reported, real in steps):
        memory = buffers.with_gaps(t)  # A Parameter cannot move to plain memory, so it is copied.
        buffers.put(memory, ..., t)
        memory.flags.writeable = False
    return partial(f, memory, *args[1:], **kwargs)


@route(np.frompyfunc)
def _frompyfunc(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    return partial(f, *map(_with_lifted_results, args[:1]), *args[1:], **kwargs)


def _with_lifted_results(fn: Function) -> Function:
    """`fn` followed. A result goes into an object array, in which a placeholder would be lost."""
    if (followed := callee(fn)) is fn:
        return fn

    def lifting(*args: object) -> object:
        return Lifter()(followed(*args))

    lifting.__name__ = getattr(fn, "__name__", "?")
    return lifting


@route(np.vectorize.__call__)
def _vectorized(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """NumPy's own code is followed, but not with a ufunc that it has cached from a plain call."""
    self, *rest = args
    if not getattr(self, "_ufunc", None):
        return None
    fresh = copy.copy(self)
    fresh._ufunc = {}
    return prepare(f, fresh, *rest, **kwargs)
