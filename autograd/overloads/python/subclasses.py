"""Subclasses of ndarray, such as `np.matrix` and arrays with units.

An instance cannot be a Tensor. It is a plain array whose memory holds tracked values; see Note
[Shadows]. Its own Python methods are followed. Where they come down to NumPy, the call is made on
views of the base class, and its result is put into an instance again.
"""

import importlib
import operator
from functools import partial
from typing import Any

import numpy as np

from autograd.core.errors import ConversionError
from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.mutation import buffers
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.overloads.array import creation
from autograd.overloads.python.lifted_calls import named
from autograd.source import leftovers, special
from autograd.source.calls import callee, prepare
from autograd.source.lifting import Lifter, is_subclassed
from autograd.source.routes import Args, Function, Kwargs, Thunk, route

# NumPy writes these methods in Python, with ufuncs that a subclass may override.
_IN_PYTHON = {name: f"_{name}" for name in "sum prod mean var std any all clip".split()}
_IN_PYTHON.update(min="_amin", max="_amax")
_ACCUMULATING = {"cumsum": np.add, "cumprod": np.multiply}
# These move elements, or multiply matrices, and give an instance of the same class.
_KEEPING_THE_CLASS = frozenset(
    """astype copy __copy__ __deepcopy__ flatten ravel reshape take repeat compress diagonal dot
    conj conjugate round trace choose argpartition __getitem__""".split()
)
_GIVING_PLAIN_VALUES = frozenset(
    """item tolist argmax argmin argsort nonzero searchsorted fill put sort partition __setitem__
    __float__ __complex__ __int__ __bool__""".split()
)
_IGNORING_THE_CLASS = (
    named("interp convolve correlate einsum bincount digitize")
    | named("det slogdet eigvals eigvalsh", np.linalg)
    | named("fft ifft rfft irfft", np.fft)
)
_WRAPPING = named("linspace ediff1d") | named("inv solve cholesky", np.linalg)
_FACTORING = named("eig eigh svd qr", np.linalg)  # Only their matrices get the class.


def are_involved(args: Args, kwargs: Kwargs) -> bool:
    """Whether a call has both tracked values and an instance of a subclass. It may hold them."""
    lift = Lifter()
    lift((args, kwargs))
    return bool(lift.subclassed) and lift.has_tracked()


def in_memory(x: Any) -> Any:
    """`x`, with a plain array that holds its tracked values in place of each Tensor."""
    if type(x) in (list, tuple) and holds_tensor(x):
        return type(x)(map(in_memory, x))
    if not isinstance(x, Tensor):
        return x
    leftovers.note_conversion()
    array = buffers.as_plain_array(x, even_if_tracked=True)
    if isinstance(array, Tensor):  # It is a scalar or a Parameter, and so is only read.
        array = buffers.as_plain_array(Tensor(creation.array(x)[...]), even_if_tracked=True)
    return array


def on_bases(f: Function, args: Args, kwargs: Kwargs, keeps_class: bool) -> Thunk:
    """The call of `f` on views of the base class. If it `keeps_class`, its result is wrapped."""
    instances: dict[int, Any] = {}  # By the id of each view.
    kept = []

    def base(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(base, x))
        if not is_subclassed(x):
            return x
        kept.append(np.asarray(x))
        instances[id(kept[-1])] = x
        return kept[-1]

    call = prepare(f, *base(args), **{name: base(x) for name, x in kwargs.items()})
    model = max(instances.values(), key=operator.attrgetter("__array_priority__"))
    context = (f, args, 0) if isinstance(f, np.ufunc) else None

    def wrapped(y: Any) -> Any:
        if id(y) in instances or not keeps_class or not hasattr(y, "dtype"):
            return instances.get(id(y), y)
        if f is operator.getitem or f is np.dot:
            return np.ndarray.__array_wrap__(model, np.asarray(in_memory(y))) if y.ndim else y
        array = np.asarray(in_memory(y))
        if context is None and not isinstance(getattr(f, "__self__", None), np.ufunc):
            return np.ndarray.__array_wrap__(model, array)
        return callee(model.__array_wrap__)(array, context, not array.ndim)

    def run(alive: object = kept) -> Any:
        result = call()
        return tuple(map(wrapped, result)) if type(result) is tuple else wrapped(result)

    return run


def by_overload(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The call of a function of NumPy's whose Python only leads to compiled code, if `f` is one."""
    if f in _IGNORING_THE_CLASS or f in _WRAPPING:
        return on_bases(f, args, kwargs, keeps_class=f in _WRAPPING)
    if f not in _FACTORING:
        return None
    call, x = on_bases(f, args, kwargs, keeps_class=False), args[0] if args else kwargs["a"]

    def wrapped(y: Any) -> Any:
        is_matrix = is_subclassed(x) and y.ndim == x.ndim
        return np.ndarray.__array_wrap__(x, np.asarray(in_memory(y))) if is_matrix else y

    def run() -> Any:
        result = call()
        return result._make(map(wrapped, result)) if hasattr(result, "_make") else wrapped(result)

    return run


def method(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a method that an instance inherits from ndarray."""
    x, name = f.__self__, f.__name__
    if LOANS and name in ("fill", "put", "sort", "partition", "__setitem__"):
        before_write(x)
    if not are_involved((x, *args), kwargs):
        return partial(f, *args, **kwargs)
    if name == "__getitem__" and (not SHADOWS or buffers.is_view_at(part := f(*args), x, *args)):
        return (lambda: part) if SHADOWS else partial(f, *args)
    if name in _IN_PYTHON:
        body = getattr(importlib.import_module("numpy._core._methods"), _IN_PYTHON[name])
        return prepare(body, x, *args, **kwargs)
    if name in _ACCUMULATING and not kwargs.keys() - {"axis", "dtype", "out"}:
        options = dict(zip(("axis", "dtype", "out"), args, strict=False), **kwargs)
        if options.get("axis") is None:
            x, options["axis"] = callee(x.ravel)(), 0
        return prepare(_ACCUMULATING[name].accumulate, x, **options)
    if name in special.UNARY:
        return prepare(special.UNARY[name], x)
    for each in special.OPERATORS:
        if name == each.method or name == each.in_place:
            return prepare(each.ufunc, x, *args, out=None if name == each.method else (x,))
        if name == each.reflected and each.in_place:
            return prepare(each.ufunc, *args, x)
    if name not in _KEEPING_THE_CLASS and name not in _GIVING_PLAIN_VALUES:
        raise ConversionError(
            f"{type(x).__name__}.{name} cannot be computed on tracked values. Call it on "
            "np.asarray(x), which is an ordinary array."
        )
    function = getattr(operator if name.endswith("etitem__") else np.ndarray, name)
    return on_bases(function, (x, *args), kwargs, name in _KEEPING_THE_CLASS)


@route(Tensor.view)
def _view(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    classes = [x for x in (*args[1:], *kwargs.values()) if isinstance(x, type)]
    if any(kind is not np.ndarray and issubclass(kind, np.ndarray) for kind in classes):
        return partial(in_memory(args[0]).view, *args[1:], **kwargs)
    return partial(f, *args, **kwargs)


@route(np.ndarray.__new__)
def _new(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """A constructor may give an array as the `buffer` of the new instance."""
    return partial(f, *in_memory(args), **{name: in_memory(x) for name, x in kwargs.items()})
