"""New arrays. They are Tensors, so that tracked values can be written to them."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.storage import slowest_first
from autograd.core.tensor import Tensor, holds_tensor, raw, untracked
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.ops.shape import inverse
from autograd.overloads.arguments import shape_from
from autograd.overloads.array import shapes as _shapes
from autograd.overloads.array.gathering import known
from autograd.overloads.array.grids import has_one_value


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    a, fill = as_array(a), as_array(fill_value)
    new = a.shape if shape is None else shape_from(shape)
    axes = list(range(len(new)))
    if order not in ("K", "k", None):
        axes = axes[::-1] if _shapes.is_fortran(a, order) else axes
    elif len(new) == a.ndim > 1:
        axes = slowest_first(views.strides(a))
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    if dtype.kind not in "biufc":
        return np.full_like(_shapes.blank(a), fill_value, dtype, order, shape=shape)
    blank = backend.zeros(tuple(new[k] for k in axes), dtype.newbyteorder("="), raw(a))
    out = untracked(blank.transpose(inverse(axes)))
    if isinstance(fill, Tensor):
        views.write(out, (...,), (), fill)
    elif fill.ndim or fill != 0 or np.signbit(fill.real):
        out.primal[...] = backend.beside(fill, blank) if fill.ndim else fill[()]
    out = out if device is None else out.to(device)
    return out if new else views.as_own_array(out)


@implements(np.zeros_like)
def zeros_like(a: Any, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 0, *args, **kwargs)


@implements(np.empty_like)
def empty_like(prototype: Any, *args: Any, **kwargs: Any) -> Array:
    return full_like(prototype, 0, *args, **kwargs)


@implements(np.ones_like)
def ones_like(a: Any, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 1, *args, **kwargs)


# NumPy hands none of the functions below to a Tensor among their arguments. They are reached
# through `autograd.numpy`, or by `like=`.


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    device: Any = None,
) -> Array:
    if dtype is not None and np.dtype(dtype).kind not in "biufc":
        return np.array(object, dtype, copy=copy, order=order, ndmin=ndmin)
    given = as_array(object)
    if 0 < ndmax < given.ndim:
        raise ValueError(f"the array would exceed the maximum number of dimensions of {ndmax}")
    out = _shapes.converted(given, dtype)
    if (copy and out is object) or not _shapes.has_order(out, order):
        out = _shapes.copy(out, order)
    if isinstance(out, Tensor) and views.is_scalar(out):
        out = views.as_own_array(out)
    if copy is False and out is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    out = out if device is None else out.to_device(device)
    return out[(None,) * (ndmin - out.ndim)] if ndmin > out.ndim else out


def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    return array(a, dtype, copy=copy, order=order, device=device)


def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    out = asarray(a, dtype, order)
    if has_one_value(out) and not np.isfinite(out).all():
        raise ValueError("array must not contain infs or NaNs")
    return out


def require(a: Any, dtype: Any = None, requirements: Any = None) -> Array:
    np.require(np.empty(0), None, requirements)  # NumPy's own errors
    wanted = {name[0].upper() for name in requirements or ()}
    order = "F" if "F" in wanted else "C" if "C" in wanted else "K"
    out = asarray(a, dtype, order)
    return out if all(out.flags[name] for name in wanted & {"O", "W"}) else out.copy(order)


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Array:
    return full_like(fill_value, fill_value, dtype, order, shape=shape, device=device)


def arange(*args: Any, dtype: Any = None, device: Any = None, **named: Any) -> Array:
    """Its length is a constant, but its values follow the start and the step."""
    args, dtype = args[:3], dtype if len(args) < 4 else args[-1]
    given = {key: known(x) for key, x in named.items()}
    plain = np.arange(*known(args), dtype=dtype, device=device, **given)
    names = ("stop",) if len(args) == 1 and "stop" not in named else ("start", "stop", "step")
    named.update(zip(names, args, strict=False))
    start, step = named.get("start", 0), 1 if named.get("step") is None else named["step"]
    if plain.dtype.kind in "biu" or not holds_tensor([start, step]):
        return plain
    counts = constant(np.arange(plain.size), start if isinstance(start, Tensor) else step)
    return _shapes.converted(start + counts * as_operand(step), plain.dtype)


def fromiter(iter: Any, dtype: Any, count: int = -1) -> Array:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if len(items) < count or not holds_tensor(items):
        return np.fromiter(known(items), dtype, count)
    return array(items, np.dtype(dtype).base)


UNDISPATCHED: dict[Any, Callable[..., Any]] = {
    np.array: array,
    np.asarray: asarray,
    np.asanyarray: asarray,
    np.ascontiguousarray: lambda a, dtype=None: array(a, dtype, copy=None, order="C", ndmin=1),
    np.asfortranarray: lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1),
    np.asarray_chkfinite: asarray_chkfinite,
    np.require: require,
    np.full: full,
    np.arange: arange,
    np.fromiter: fromiter,
}
CREATORS = {
    *UNDISPATCHED,
    *[np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri, np.fromfunction],
    *[np.frombuffer, np.fromfile, np.fromstring, np.loadtxt, np.genfromtxt],
}


def create(function: Any, args: Any, kwargs: dict[str, Any]) -> Array:
    """Call one of the `CREATORS` with arguments that may hold Tensors."""
    if function is np.fromiter or holds_tensor([*args, *kwargs.values()]):
        return UNDISPATCHED.get(function, function)(*args, **kwargs)
    return function(*args, **kwargs)


def writable(x: Any) -> Array:
    """A new array as a Tensor, if it holds numbers."""
    if not backend.is_array(x) or x.dtype.kind not in "biufc":
        return x
    return Tensor(x) if x.ndim else views.as_own_array(Tensor(x))


def created_like(like: Tensor, function: Any, args: Any, kwargs: dict[str, Any]) -> Array:
    out = create(function, args, kwargs)
    return writable(constant(out, like) if isinstance(out, np.ndarray) else out)
