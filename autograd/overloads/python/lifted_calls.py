"""Calls one of NumPy's functions with plain arrays that hold, or are to take, tracked values.

Each such array is replaced by a Tensor of its present value. Afterwards the array gets the writes
that its Tensor had, and a view of the Tensor in the result becomes that view of the array.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.source import specimens
from autograd.source.lifting import ATOMS, Lifter, is_plain_array
from autograd.source.routes import Args, Function, Kwargs, Thunk

# `overload(function, args, kwargs)` makes a call in which some argument holds a Tensor.
Overload: TypeAlias = Callable[[Any, Args, Kwargs], Any]

PLAIN = ATOMS | {np.ndarray}
SIMPLE = PLAIN | {Tensor}  # NumPy's own dispatch is right for arguments of these types.
DISPATCHER = type(np.sum)
NOWHERE = 1000  # A position beyond any call's arguments.


def named(names: str, owner: object = np) -> frozenset[Any]:
    return frozenset(getattr(owner, name) for name in names.split())


def natively(f: Function, args: Args, kwargs: Kwargs) -> Any:
    """The overload of a function that hands the call to a Tensor by itself."""
    return f(*args, **kwargs)


def lifted_call(
    f: Function, args: Args, kwargs: Kwargs, overload: Overload, destinations: Sequence[Any] = ()
) -> Thunk:
    """The call of `f`, or of its `overload` if an argument holds a Tensor or a tracked value.

    `destinations` are the arguments that `f` writes to, besides its keyword argument `out`.
    """
    out = kwargs.get("out")
    written = [*filter(is_plain_array, (*destinations, *(out if type(out) is tuple else [out])))]
    if LOANS:
        for x in written:
            before_write(x)
    lift = Lifter()
    new = lift((args, kwargs))
    if not lift.tensors:
        return partial(f, *args, **kwargs)
    # A lifted array with no axes is a scalar, which takes no write.
    unready = [x for x in written if id(x) not in lift.pairs or not x.ndim]
    if unready := [x for x in unready if x.dtype.kind in "biufc"]:
        for x in unready:
            lift.replace(x, buffers.snapshot(x))
        new = lift((args, kwargs))
    call = partial(overload, f, *new)
    return partial(_with_effects, call, lift) if lift.pairs else call


def _with_effects(call: Thunk, lift: Lifter) -> Any:
    result = call()
    lift.write_back()
    arrays = {id(t): x for x, t in lift.pairs.values()}

    def restored(y: Any) -> Any:
        x = arrays.get(id(views.root_of(y))) if type(y) is Tensor else None
        return y if x is None else buffers.viewed_as(y, x)

    if type(result) in (tuple, list):
        return type(result)(map(restored, result))
    return restored(result)


def as_view(f: Function, x: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The result of the plain call, if it is a view of the array `x`, which has a shadow."""
    if not SHADOWS or not is_plain_array(x) or buffers.shadow_of(x) is None:
        return None
    if kwargs.get("copy") or holds_tensor([args, *kwargs.values()]):
        return None
    with np.errstate(all="ignore"):  # The call may convert a placeholder.
        result = f(*args, **kwargs)
    is_view = is_plain_array(result) and backend.owner_of(result) is backend.owner_of(x)
    return (lambda: result) if is_view else None


def opened(args: Args) -> Args:
    """`args`, with the tracked values brought out of any object that NumPy would convert."""
    return tuple(x if type(x) in SIMPLE else specimens.converted(x, lifts=False) for x in args)


@functools.cache
def position_of_out(name_or_function: Any) -> int:
    """The position of the parameter `out` of a function of NumPy's, or `NOWHERE`."""
    f = getattr(np, name_or_function, None) if type(name_or_function) is str else name_or_function
    if type(f) is not DISPATCHER:
        return NOWHERE
    try:
        parameters = inspect.signature(f).parameters
    except ValueError:  # Before NumPy 2.4, a compiled function has no signature.
        return 2 if f in (np.dot, np.concatenate) else NOWHERE
    is_positional = "out" in parameters and parameters["out"].kind < inspect.Parameter.KEYWORD_ONLY
    return list(parameters).index("out") if is_positional else NOWHERE
