"""The methods of SciPy's distributions under `vmap`, and at invalid parameters.

Their Python branches on values and selects by masks, which `vmap` cannot do. But they broadcast, so
a whole batch is one call. That call is an op here, and its derivatives follow SciPy's Python on
the plain arrays.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, OpArgument
from autograd.engine.batching import is_batched
from autograd.kernels import backend
from autograd.ops.families import batch_by_broadcasting
from autograd.ops.linalg.factors import spoiled
from autograd.ops.results import broadcast_shape
from autograd.overloads.scipy.special.declaring import derivative
from autograd.source import routes, twins
from autograd.source.following import call_back
from autograd.source.lifting import Lifter, bare


class Method(NamedTuple):
    """A distribution's method, differentiated by the operands at the positions `by`."""

    distribution: str
    name: str
    by: tuple[int, ...] = ()

    def then(self, position: int) -> "Method":
        return self._replace(by=(*self.by, position))


def _evaluate(method: Method, *operands: NDArray) -> NDArray:
    fn: Callable[..., Any] = getattr(getattr(scipy.stats, method.distribution), method.name)
    if method.by:
        fn = functools.partial(call_back, fn)
    for position in method.by:
        fn = functools.partial(derivative, fn, position)
    return np.array(fn(*operands), np.float64)[()]


def _vjp(
    g: Array, method: Method, operands: Sequence[Array], wanted: Sequence[bool]
) -> list[Array | None]:
    return [g * call(method.then(k), *operands) if each else None for k, each in enumerate(wanted)]


def _jvp(op: Op, args: Sequence[OpArgument], tangents: Sequence[Array | None], out: Array) -> Array:
    method, *operands = args
    terms = [t * op(method.then(k), *operands) for k, t in enumerate(tangents[1:]) if t is not None]
    return functools.reduce(operator.add, terms)


call: Op = define_op(
    "scipy_distribution",
    _evaluate,
    kind=Kind.GENERAL,
    result=lambda method, *operands: ArrayType(broadcast_shape(*operands), np.dtype(np.float64)),
    vjp=Joint(_vjp, "operands"),
    jvp=_jvp,
    spread=lambda live: live,
    batch=batch_by_broadcasting(),
)


def _as_one_op(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    lift = Lifter()
    (distribution, *rest), kwargs = lift((args, kwargs))
    if not any(map(is_batched, lift.tensors)):
        return None
    # A user's own distribution may hold tracked values, and `poisson_binom` does not broadcast.
    name, kind = str(distribution.name), type(distribution)
    is_scipys = kind is type(getattr(scipy.stats, name, None)) and name != "poisson_binom"
    if not rest or not is_scipys or getattr(kind, function.__name__) is not function:
        return None
    shapes, loc, scale = distribution._parse_args(*rest[1:], **kwargs)
    is_discrete = isinstance(distribution, scipy.stats.rv_discrete)
    operands = map(as_array, [rest[0], *shapes, loc, *([] if is_discrete else [scale])])
    return functools.partial(call, Method(name, function.__name__), *operands)


def _with_undefined(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """SciPy writes a constant NaN for an invalid parameter. Its derivative must be NaN too."""
    lift, twin = Lifter(), twins.twin_of(function)
    (_, *rest), named = lift((args, kwargs))
    if not lift.has_tracked() or not callable(twin):
        return None

    def followed() -> Array:
        result = twin(*args, **kwargs)
        is_nan = np.isnan(found := bare(result))
        if backend.surely_all(~is_nan):
            return result
        with np.errstate(all="ignore"):  # The sine carries the NaN to every order.
            total = sum(map(as_array, [*rest, *named.values()]), np.zeros(np.shape(found)))
            return np.where(is_nan, np.sin(spoiled(total, is_nan)), found)[()]

    return followed


def route_methods() -> None:
    """Register the op for each method, after any route that the method has already."""
    shared = ["cdf", "logcdf", "sf", "logsf"]
    for owner, names in [
        (scipy.stats.rv_continuous, [*shared, "pdf", "logpdf", "ppf", "isf"]),
        (scipy.stats.rv_discrete, [*shared, "pmf", "logpmf"]),
    ]:
        for function in map(vars(owner).get, names):
            first = routes.ROUTES.get(id(function), lambda *call: None)
            routes.route(function)(
                lambda *call, first=first: (
                    first(*call) or _as_one_op(*call) or _with_undefined(*call)
                )
            )
