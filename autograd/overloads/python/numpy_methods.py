"""The routes of the methods of plain arrays, NumPy's scalars and Tensors."""

import operator
import types
from functools import partial
from typing import Any

import numpy as np

from autograd.core.operands import as_operand
from autograd.core.tensor import Tensor, holds_tensor, untracked
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.overloads.python import numpy_functions, object_arrays, subclasses
from autograd.overloads.python.lifted_calls import (
    PLAIN,
    as_view,
    lifted_call,
    named,
    natively,
    opened,
    position_of_out,
)
from autograd.source import routes, specimens
from autograd.source.calls import callee, prepare
from autograd.source.lifting import Lifter, is_subclassed
from autograd.source.routes import Args, Kwargs, Route, Thunk, direct

_WRITING = frozenset(
    """fill put sort partition setfield byteswap resize __iadd__ __isub__ __imul__ __itruediv__
    __ifloordiv__ __imod__ __ipow__ __imatmul__ __iand__ __ior__ __ixor__""".split()
)
_VIEWING = frozenset("reshape ravel transpose swapaxes squeeze view astype __array__".split())
# These do not read the array's elements.
_DESCRIBING = frozenset(
    """setflags __len__ __array_namespace__ __array_finalize__ __init__ __getattribute__ __delattr__
    __dir__ __sizeof__ __dlpack_device__""".split()
)
_NUMBER_CLASSES = (np.ndarray, np.generic, np.ufunc, float, complex)


def _of_array(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a compiled method of a plain array, or of a NumPy scalar."""
    x, name = f.__self__, f.__name__
    if name in _DESCRIBING:
        return partial(f, *args, **kwargs)
    if not (SHADOWS or LOANS or kwargs) and name[0] != "_" and PLAIN.issuperset(map(type, args)):
        if not (name == "astype" and x.dtype.hasobject):
            return partial(f, *args)
    if name == "__array_ufunc__":  # An override calls this through `super()`.
        return numpy_functions.of_ufunc(getattr(args[0], args[1]), args[2:], kwargs, False)
    if name == "__array_function__":
        return numpy_functions.without_overrides(args[0], tuple(args[2]), args[3])
    if name == "__array_wrap__":
        return partial(f, subclasses.in_memory(args[0]), *args[1:], **kwargs)
    if name in _VIEWING and (view := as_view(f, x, args, kwargs)) is not None:
        return view
    if is_subclassed(x):
        return subclasses.method(f, args, kwargs)
    if name == "getfield" and x.dtype.names:  # It is a view, as `x[name]` is.
        return partial(f, *args, **kwargs)
    if name in ("__getitem__", "__setitem__"):
        if isinstance(x, np.void):  # The operator would call the override of `np.record` again.
            return partial(f, *args)
        return prepare(getattr(operator, name), x, *args)
    if isinstance(x, np.ndarray) and subclasses.are_involved(args, kwargs):
        method = getattr(np.ndarray, name)
        return subclasses.on_bases(method, (x, *args), kwargs, keeps_class=name == "dot")
    if x.dtype.hasobject:
        return _of_objects(f, args, kwargs)
    if name == "fill" and not holds_tensor(Lifter()(args)):  # The old values do not matter.
        before_write(x)
        return partial(f, *args, **kwargs)

    def on_tensors(_: object, args: Args, kwargs: Kwargs) -> Any:
        self, *rest = args
        if not isinstance(self, Tensor) and (name in _VIEWING or not hasattr(Tensor, name)):
            return f(*rest, **kwargs)
        self = self if isinstance(self, Tensor) else untracked(as_operand(self))
        return callee(getattr(self, name))(*rest, **kwargs)

    given, out_at = (x, *opened(args)), 0 if name in _WRITING else position_of_out(name)
    call = lifted_call(_bound, given, kwargs, on_tensors, given[out_at : out_at + 1])
    return partial(f, *args, **kwargs) if getattr(call, "func", None) is _bound else call


def _bound() -> None:
    """Stands for the method in `lifted_call`, which calls it only if there is no Tensor."""


def _of_objects(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    if f.__name__ == "astype" and isinstance(
        items := specimens.converted(f.__self__), list | Tensor
    ):
        return prepare(np.array, items, args[0] if args else kwargs.get("dtype"))
    return partial(f, *(args if f.__name__ == "fill" else object_arrays.boxed(args)), **kwargs)


@routes.route(
    *named(
        """choose cumprod cumsum dot max mean min prod repeat round std sum take trace var all any
        argmax argmin searchsorted compress clip fill put""",
        Tensor,
    )
)
def _of_tensor(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a Tensor's method that takes arrays. `args` starts with the Tensor."""
    if not SHADOWS and len(args) < 3 and "out" not in kwargs:
        return partial(f, *args, **kwargs)
    out_at = position_of_out(f.__name__)
    return lifted_call(f, args, kwargs, natively, args[out_at : out_at + 1])


_WITHOUT_ARRAYS = (
    "reshape transpose copy clone flatten ravel squeeze swapaxes conj to register_hook"
)
routes.route(*named(_WITHOUT_ARRAYS, Tensor))(direct)


def _of_flat(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a method that gives the elements of `array.flat` as an array."""
    elements = Lifter()(f.__self__)
    return direct(f, args, kwargs) if elements is f.__self__ else lambda: elements


def _unbound(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a method that is taken from the class, as in `np.ndarray.dot(a, b)`."""
    if args and isinstance(args[0], Tensor):
        return prepare(getattr(args[0], f.__name__), *args[1:], **kwargs)
    if args and isinstance(args[0], f.__objclass__):
        return prepare(f.__get__(args[0]), *args[1:], **kwargs)
    return direct(f, args, kwargs)


def _find(f: Any) -> Route | None:
    kind = type(f)
    if kind is types.MethodDescriptorType or kind is types.WrapperDescriptorType:
        return _unbound if issubclass(f.__objclass__, _NUMBER_CLASSES) else None
    if kind is types.BuiltinMethodType or kind is types.MethodWrapperType:
        if type(f.__self__) is np.ufunc:
            return numpy_functions.of_ufunc
        if type(f.__self__) is np.flatiter and f.__name__ in ("copy", "__array__"):
            return _of_flat
        if issubclass(type(f.__self__), np.ndarray | np.generic):
            return _of_array
    elif kind is not types.MethodType:
        return None
    return _of_array if backend.on_device(f.__self__) else None


routes.FINDERS.append(_find)
