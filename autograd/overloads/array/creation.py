"""Functions that make new arrays. These are Tensors, so they accept writes of tracked values."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import Implementation, implements
from autograd.core.sizes import first_size
from autograd.core.storage import slowest_first
from autograd.core.tensor import Tensor, as_tensor, holds_tensor, raw, twin, untracked
from autograd.core.types import Array, DType
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.ops.shape import broadcast_to, cast, clone, inverse, transpose
from autograd.overloads.arguments import Order, ShapeLike, shape_from
from autograd.overloads.array import shapes
from autograd.overloads.array.gathering import known
from autograd.overloads.array.grids import has_one_value


@implements(np.full_like)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    a, fill = as_array(a), as_array(fill_value)
    new = a.shape if shape is None else shape_from(shape)
    axes = list(range(len(new)))
    if order not in ("K", "k", None):
        axes = axes[::-1] if shapes.is_fortran(a, order) else axes
    elif len(new) == a.ndim > 1:
        axes = slowest_first(a.shape, views.strides(a))
    new_dtype: DType = a.dtype if dtype is None else np.dtype(dtype)
    if new_dtype.kind not in "biufc":
        return np.full_like(shapes.shape_only(a), fill_value, new_dtype, order, shape=new)
    if first_size(new) is not None and not fill.ndim and device is None:
        element = cast(
            fill if isinstance(fill, Tensor) else constant(fill, a), new_dtype.newbyteorder("=")
        )
        whole = clone(broadcast_to(element, tuple(new[k] for k in axes)))
        return twin(as_tensor(whole if axes == sorted(axes) else transpose(whole, inverse(axes))))
    buffer = backend.zeros(tuple(new[k] for k in axes), new_dtype.newbyteorder("="), raw(a))
    out = untracked(buffer.transpose(inverse(axes)))
    if isinstance(fill, Tensor):
        views.write(out, (...,), (), fill)
    elif fill.ndim or fill != 0 or np.signbit(fill.real):
        out.primal[...] = backend.beside(fill, buffer) if fill.ndim else fill[()]
    out = out if device is None else out.to(device)
    return out if new else views.as_own_array(out)


@implements(np.zeros_like)
def zeros_like(a: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 0, *args, **kwargs)


@implements(np.empty_like)
def empty_like(prototype: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    return full_like(prototype, 0, *args, **kwargs)


@implements(np.ones_like)
def ones_like(a: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 1, *args, **kwargs)


# NumPy does not dispatch the functions below on their arguments. They are reached only through
# `autograd.numpy`, or through a `like=` argument.


def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    device: str | None = None,
) -> Array:
    if dtype is not None and np.dtype(dtype).kind not in "biufc":
        return np.array(object, dtype, copy=copy, order=order, ndmin=ndmin)
    given = as_array(object)
    if 0 < ndmax < given.ndim:
        raise ValueError(f"the array would exceed the maximum number of dimensions of {ndmax}")
    out = shapes.converted(given, dtype)
    if (copy and out is object) or not shapes.has_order(out, order):
        out = shapes.copy(out, order)
    if isinstance(out, Tensor) and views.is_scalar(out):
        out = views.as_own_array(out)
    if copy is False and out is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    out = out if device is None else out.to_device(device)  # type: ignore[arg-type]
    return out[(None,) * (ndmin - out.ndim)] if ndmin > out.ndim else out


def asarray(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Array:
    return array(a, dtype, copy=copy, order=order, device=device)


def asarray_chkfinite(a: ArrayLike, dtype: DTypeLike | None = None, order: Order = None) -> Array:
    out = asarray(a, dtype, order)
    if has_one_value(out) and not np.isfinite(out).all():
        raise ValueError("array must not contain infs or NaNs")
    return out


def require(a: ArrayLike, dtype: DTypeLike | None = None, requirements: Any = None) -> Array:
    np.require(np.empty(0), None, requirements)  # NumPy checks the arguments.
    wanted = {name[0].upper() for name in requirements or ()}
    order: Order = "F" if "F" in wanted else "C" if "C" in wanted else "K"
    out = asarray(a, dtype, order)
    return out if all(out.flags[name] for name in wanted & {"O", "W"}) else out.copy(order)


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    return full_like(fill_value, fill_value, dtype, order, shape=shape, device=device)


def arange(*args: Any, dtype: Any = None, device: Any = None, **named: Any) -> Array:
    """The length of the result is a constant, but its values depend on the start and the step."""
    args, dtype = args[:3], dtype if len(args) < 4 else args[-1]
    given = {key: known(x) for key, x in named.items()}
    plain = np.arange(*known(args), dtype=dtype, device=device, **given)
    names = ("stop",) if len(args) == 1 and "stop" not in named else ("start", "stop", "step")
    named.update(zip(names, args, strict=False))
    start = named.get("start", 0)
    step: Any = 1 if named.get("step") is None else named["step"]
    if plain.dtype.kind in "biu" or not holds_tensor([start, step]):
        return plain
    counts = constant(np.arange(plain.size), start if isinstance(start, Tensor) else step)
    return shapes.converted(start + counts * as_operand(step), plain.dtype)


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if len(items) < count or not holds_tensor(items):
        return np.fromiter(known(items), dtype, count)
    return array(items, np.dtype(dtype).base)


UNDISPATCHED: dict[object, Callable[..., Array]] = {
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
# Every function that makes an array and takes `like=`.
CREATORS = {
    *UNDISPATCHED,
    *[np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri, np.fromfunction],
    *[np.frombuffer, np.fromfile, np.fromstring, np.loadtxt, np.genfromtxt],
}


def create(function: Implementation, args: Sequence[object], kwargs: Mapping[str, object]) -> Array:
    """Call one of the `CREATORS` with arguments that may hold Tensors."""
    if function is np.fromiter or holds_tensor([*args, *kwargs.values()]):
        return UNDISPATCHED.get(function, function)(*args, **kwargs)
    return function(*args, **kwargs)


def writable(x: Array) -> Array:
    """The new array `x` as a writable Tensor. A non-numeric array is left as it is."""
    if not backend.is_array(x) or x.dtype.kind not in "biufc":
        return x
    return Tensor(x) if x.ndim else views.as_own_array(Tensor(x))


def created_like(
    reference: Tensor,
    function: Implementation,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Array:
    """Call one of the `CREATORS` with `like=reference`, for a Tensor on its device."""
    out = create(function, args, kwargs)
    return writable(constant(out, reference) if isinstance(out, np.ndarray) else out)
