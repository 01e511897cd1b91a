"""The routes of NumPy's functions, ufuncs and array methods.

NumPy hands a call to a Tensor that is one of its main arguments. These routes add the other cases:
a Tensor in a list or in another object, a plain array that holds tracked values, and a plain array
as the destination of tracked values.
"""

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from autograd.core.operands import as_operand
from autograd.core.overloading import FUNCTIONS
from autograd.core.tensor import Tensor, holds_tensor, untracked
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.overloads.protocols import CONSTANT, array_function
from autograd.overloads.python import object_arrays
from autograd.source import caches, routes, special, specimens, twins
from autograd.source.calls import callee, prepare
from autograd.source.lifting import ATOMS, Lifter, is_plain_array
from autograd.source.routes import Args, Function, Kwargs, Route, Thunk, direct

# `overload(function, args, kwargs)` makes a call in which some argument holds a Tensor.
Overload: TypeAlias = Callable[[Any, Args, Kwargs], Any]

_PLAIN = ATOMS | {np.ndarray}
_DISPATCHED = _PLAIN | {Tensor}
_DISPATCHER = type(np.sum)


def _named(names: str, owner: object = np) -> frozenset[Any]:
    return frozenset(getattr(owner, name) for name in names.split())


_WRITING = _named("copyto put putmask place put_along_axis fill_diagonal")  # To the first argument.
_WRITING_METHODS = frozenset("fill put sort partition setfield byteswap resize".split())
# These give a view where they can. On a plain array they are tried as they are first.
_VIEWING = _named(
    """array asarray asanyarray ascontiguousarray asfortranarray require astype reshape ravel
    transpose swapaxes moveaxis squeeze expand_dims atleast_1d atleast_2d atleast_3d real imag"""
)
_VIEWING_METHODS = frozenset(
    "reshape ravel transpose swapaxes squeeze view astype __array__".split()
)
# These do not read the elements of their first argument.
_DESCRIBING = _named(
    """shape ndim size result_type can_cast common_type iscomplexobj isrealobj shares_memory
    may_share_memory zeros_like ones_like empty_like full_like"""
)
_DESCRIBING_METHODS = frozenset("setflags __len__ __array_namespace__ __array_finalize__".split())
_COMPARING = _named("allclose isclose array_equal array_equiv equal not_equal")
_WITH_CALLBACKS = _named("apply_along_axis apply_over_axes piecewise pad")


def lifted_call(
    f: Function, args: Args, kwargs: Kwargs, overload: Overload, destinations: Sequence[Any] = ()
) -> Thunk:
    """The call of `f`, or of its `overload` if an argument holds a Tensor or a tracked value."""
    outs = kwargs.get("out")
    written = [
        x for x in (*destinations, *(outs if type(outs) is tuple else [outs])) if is_plain_array(x)
    ]
    if LOANS:
        for x in written:
            before_write(x)
    lift = Lifter()
    given = args, kwargs
    new = lift(given)
    if not lift.tensors:
        return partial(f, *args, **kwargs)
    if unlifted := [x for x in written if id(x) not in lift.pairs and _takes_numbers(x)]:
        for x in unlifted:
            lift.replace(x, buffers.snapshot(x))
        new = lift(given)
    if not lift.pairs:
        return partial(overload, f, *new)
    return partial(_on_snapshots, f, given, new, overload, lift)


def _takes_numbers(x: Any) -> bool:
    return x.dtype.kind in "biufc" and (backend.is_buffer(x) or type(x) in buffers.ORDINARY)


def _on_snapshots(
    f: Function,
    given: tuple[Args, Kwargs],
    new: tuple[Args, Kwargs],
    overload: Overload,
    lift: Lifter,
) -> Any:
    """Call the overload on Tensors that stand for plain arrays, and give those its effects."""
    result = overload(f, *new)
    lift.write_back()
    arrays = {id(t): x for x, t in lift.pairs.values()}

    def restored(y: Any) -> Any:
        """A plain array or view in place of one of the Tensors, or of a view of one."""
        if type(y) is not Tensor or (x := arrays.get(id(views.root_of(y)))) is None:
            return y
        view = x
        for step in views.lineage(y):
            view = views.view(step.op, view, *step.args, writable=step.writable)
        return view if backend.owner_of(view) is backend.owner_of(x) else y

    return (
        type(result)(map(restored, result)) if type(result) in (tuple, list) else restored(result)
    )


def as_view(f: Function, x: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The result of the plain call, if it is a view of `x`, which may hold tracked values."""
    if not SHADOWS or not is_plain_array(x) or buffers.shadow_of(x) is None or kwargs.get("copy"):
        return None
    if holds_tensor([args, *kwargs.values()]):
        return None
    with np.errstate(all="ignore"):
        result = f(*args, **kwargs)
    is_view = is_plain_array(result) and backend.owner_of(result) is backend.owner_of(x)
    return (lambda: result) if is_view else None


def _foreign(args: Args, kwargs: Kwargs, protocol: str) -> tuple[Any, Function | None]:
    """The first argument whose class overrides NumPy's `protocol`, and the method, if followed."""
    for x in (*args, *kwargs.values()):
        for each in x if type(x) in (tuple, list) and protocol == "__array_function__" else [x]:
            if type(each) not in _DISPATCHED and not backend.is_array(each):
                if special.lookup(type(each).__mro__, protocol) is not special.MISSING:
                    return each, special.followed_method(each, protocol)
    return None, None


def _overridden(method: Function, *args: Any, otherwise: Thunk, **kwargs: Any) -> Any:
    result = callee(method)(*args, **kwargs)
    return otherwise() if result is NotImplemented else result


def _natively(f: Function, args: Args, kwargs: Kwargs) -> Any:
    return f(*args, **kwargs)


def _are_simple(args: Args, kwargs: Kwargs) -> bool:
    return _DISPATCHED.issuperset(map(type, args)) and _PLAIN.issuperset(map(type, kwargs.values()))


def _converted(args: Args) -> Args:
    """`args`, with the tracked values brought out of any object that NumPy would convert."""
    return tuple(x if type(x) in _DISPATCHED else specimens.converted(x, lifts=False) for x in args)


def _function(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of each function that NumPy dispatches by `__array_function__`."""
    if f in _SPECIAL and args:
        if f in _COMPARING and len(args) > 1:
            caches.check(args[0], args[1], is_tolerant=True)
        if f in _VIEWING and (view := as_view(f, args[0], args, kwargs)) is not None:
            return view
        if f in _DESCRIBING and is_plain_array(args[0]):
            if not holds_tensor(
                [Lifter()(args[1:]) if f is np.full_like else args, *kwargs.values()]
            ):
                return partial(f, *args, **kwargs)
        if f in _WITH_CALLBACKS:
            return _with_callbacks(f, args, kwargs)
    at = 0 if f in _WRITING else _position_of_out(f)
    if not SHADOWS and len(args) <= at and "out" not in kwargs and _are_simple(args, kwargs):
        if not args or type(args[0]) is Tensor or Tensor not in map(type, args):
            return partial(f, *args, **kwargs)
    owner, method = _foreign(args, kwargs, "__array_function__")
    if method is not None:
        native = partial(f, *args, **kwargs)
        return partial(
            _overridden, method, owner, f, (type(owner),), args, kwargs, otherwise=native
        )
    if owner is None and twins.is_followed(body := f.__wrapped__):
        # NumPy's own Python calls the methods of an object, and stands in for a missing overload.
        has_overload = f in FUNCTIONS or f in CONSTANT
        if not has_overload or (args and special.followed_method(args[0], f.__name__)):
            return prepare(body, *args, **kwargs)
    args = args if owner is not None else _converted(args)
    if object_arrays.are_among(args):
        return partial(f, *object_arrays.boxed(args), **kwargs)
    destinations = args[at : at + 1] or [kwargs.get(name) for name in ("a", "arr", "dst") if not at]
    if f is np.nan_to_num and not kwargs.get("copy", args[1] if len(args) > 1 else True):
        destinations = args[:1]
    return lifted_call(
        f, args, kwargs, array_function if owner is None else _natively, destinations
    )


_SPECIAL = _COMPARING | _VIEWING | _DESCRIBING | _WITH_CALLBACKS


@functools.cache
def _position_of_out(f: Function) -> int:
    """The position of the parameter `out`, or a large number if there is none."""
    try:
        parameters = inspect.signature(f).parameters
    except ValueError:  # Before NumPy 2.4, a compiled function has no signature.
        return {"dot": 2, "concatenate": 2}.get(f.__name__, 1000)
    is_positional = "out" in parameters and parameters["out"].kind < inspect.Parameter.KEYWORD_ONLY
    return list(parameters).index("out") if is_positional else 1000


def _with_callbacks(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """A callback may give tracked values, whatever the array that it is applied to."""
    lift = Lifter()
    lift((args, kwargs))
    if (not lift.tensors and any(map(callable, (*args, *kwargs.values())))) or (
        f is np.piecewise and not lift.tensors
    ):
        return prepare(f.__wrapped__, *args, **kwargs)

    def followed(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(followed, x))
        return _lifting(callee(x)) if callable(x) and not isinstance(x, type) else x

    options = {name: followed(x) for name, x in kwargs.items()}
    return lifted_call(f, followed(args), options, array_function)


def _lifting(fn: Function) -> Function:
    return lambda *args, **kwargs: Lifter()(fn(*args, **kwargs))


def _ufunc(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of each ufunc."""
    if not kwargs and len(args) == f.nin and f not in _COMPARING:
        if len(args) == 1:
            kind = type(x := args[0])
            if kind is np.ndarray and SHADOWS:
                return partial(f, buffers.read(x))
            if kind in _DISPATCHED and (kind is not Tensor or f.ntypes > 1):
                return partial(f, x)
        elif not SHADOWS and _PLAIN.issuperset(map(type, args)):
            return partial(f, *args)
    if f in _COMPARING and len(args) > 1:
        caches.check(args[0], args[1])
    return _ufunc_method(f, f, "__call__", args, kwargs, args[f.nin :])


def _ufunc_method(f: Any, ufunc: Any, name: str, args: Args, kwargs: Kwargs, outs: Args) -> Thunk:
    owner, method = _foreign(args, {}, "__array_ufunc__")
    if method is not None and not outs and "out" not in kwargs:
        native = partial(f, *args, **kwargs)
        return partial(_overridden, method, owner, ufunc, name, *args, otherwise=native, **kwargs)
    if owner is None:
        keys = 2 if name in ("at", "reduceat") else 0  # The second argument is an index.
        args = (*_converted(args[:1]), *args[1:keys], *_converted(args[max(keys, 1) :]))
        if object_arrays.are_among(args) or (ufunc.types[0].endswith("O") and ufunc.ntypes == 1):
            return partial(f, *object_arrays.boxed(args), **kwargs)
    return lifted_call(f, args, kwargs, _with_lists_stacked, outs)


def _with_lists_stacked(f: Any, args: Args, kwargs: Kwargs) -> Any:
    is_key = [k == 1 and f.__name__ == "at" for k in range(len(args))]
    stacked = [
        as_operand(x) if type(x) in (list, tuple) and not key and holds_tensor(x) else x
        for x, key in zip(args, is_key, strict=True)
    ]
    return f(*stacked, **kwargs)


def _of_ufunc(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of `reduce` and the other methods of a ufunc."""
    name = f.__name__
    at = {"at": 0, "reduce": 3, "accumulate": 3, "reduceat": 4}.get(name, 1000)
    if name == "__call__":
        return _ufunc(f.__self__, args, kwargs)
    return _ufunc_method(f, f.__self__, name, args, kwargs, args[at : at + 1])


def _of_array(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a method of a plain array, or of a NumPy scalar."""
    x, name = f.__self__, f.__name__
    writes = name in _WRITING_METHODS
    if not (SHADOWS or LOANS or kwargs or x.dtype.hasobject) and _PLAIN.issuperset(map(type, args)):
        return partial(f, *args)
    if name in _DESCRIBING_METHODS or (name == "fill" and not holds_tensor(Lifter()(args))):
        if LOANS and writes:
            before_write(x)
        return partial(f, *args, **kwargs)
    if x.dtype.hasobject:
        if name == "astype" and isinstance(items := specimens.converted(x), list | Tensor):
            return prepare(
                np.array, items, *args[:1], **{k: v for k, v in kwargs.items() if k == "dtype"}
            )
        return partial(f, *(args if name == "fill" else object_arrays.boxed(args)), **kwargs)
    if name in _VIEWING_METHODS and (view := as_view(f, x, args, kwargs)) is not None:
        return view
    function = getattr(np, name, None)
    at = _position_of_out(function) - 1 if type(function) is _DISPATCHER else 1000

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self, Tensor):
            if name in _VIEWING_METHODS or name in ("__array_wrap__", "item"):
                return f(*args, **kwargs) if name != "__array_wrap__" else args[0]
            self = untracked(as_operand(self))
        return callee(getattr(self, name))(*args, **kwargs)

    call = lifted_call(
        method, (x, *_converted(args)), kwargs, _natively, [x] if writes else args[at : at + 1]
    )
    return partial(f, *args, **kwargs) if getattr(call, "func", None) is method else call


def _of_tensor(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a Tensor's method that takes arrays. `args` starts with the Tensor."""
    if not SHADOWS and not kwargs and len(args) < 3:
        return partial(f, *args)
    function = getattr(np, f.__name__, None)
    at = _position_of_out(function) if type(function) is _DISPATCHER else 1000
    return lifted_call(f, args, kwargs, _natively, args[at : at + 1])


def _unbound(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The route of a method that is taken from the class, as in `np.ndarray.dot(a, b)`."""
    if args and isinstance(args[0], Tensor):
        return prepare(getattr(args[0], f.__name__), *args[1:], **kwargs)
    if args and isinstance(args[0], f.__objclass__):
        return prepare(f.__get__(args[0]), *args[1:], **kwargs)
    return direct(f, args, kwargs)


def _find(f: Any) -> Route | None:
    if type(f) in (types.MethodDescriptorType, types.WrapperDescriptorType):
        return (
            _unbound
            if issubclass(f.__objclass__, (np.ndarray, np.generic, np.ufunc, float, complex))
            else None
        )
    if type(f) not in (types.BuiltinMethodType, types.MethodWrapperType, types.MethodType):
        return None
    owner = f.__self__
    if isinstance(owner, np.ufunc):
        return _of_ufunc
    if isinstance(owner, np.ndarray | np.generic):
        if type(f) is types.MethodType:
            return None
        if type(owner) in buffers.ORDINARY or not isinstance(owner, np.ndarray):
            return _of_array
        return _of_subclass
    return _of_array if backend.on_device(owner) else None


def _of_subclass(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a compiled method of a subclass of ndarray, which has a meaning of its own."""
    if f.__name__ not in _DESCRIBING_METHODS | _VIEWING_METHODS:
        buffers.read(f.__self__)  # It refuses such an array if that holds tracked values.
        if LOANS:
            before_write(f.__self__)
    return partial(f, *Lifter()(args), **kwargs)


routes.CLASS_ROUTES.update({_DISPATCHER: _function, np.ufunc: _ufunc})
routes.FINDERS.append(_find)
_WITH_ARRAYS = """choose cumprod cumsum dot max mean min prod repeat round std sum take trace var all
    any argmax argmin searchsorted compress clip fill put"""
routes.route(*_named(_WITH_ARRAYS, Tensor))(_of_tensor)
_WITHOUT_ARRAYS = (
    "reshape transpose copy clone flatten ravel squeeze swapaxes conj to register_hook"
)
routes.route(*_named(_WITHOUT_ARRAYS, Tensor))(direct)
# These are written in Python, but there is nothing in them to follow.
routes.route(
    *_named("errstate finfo iinfo issubdtype dtype seterr geterr broadcast_shapes ndindex")
)(direct)
routes.route(*_named("__enter__ __exit__", np.errstate))(direct)
