"""The methods of SciPy's distributions under `vmap`, at special shapes, and at invalid parameters.

Their Python branches on values and selects by masks, which `vmap` cannot do. But they broadcast, so
a whole batch is one call. That call is an op here, and its derivatives follow SciPy's Python on
the plain arrays. The op also serves at a special shape, where `limits` checks those derivatives.
"""

import contextvars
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
from autograd.core.tensor import Tensor, current, layers
from autograd.core.types import Array, ArrayType, NDArray, OpArgument
from autograd.engine.batching import is_batched
from autograd.kernels import backend
from autograd.ops.families import batch_by_broadcasting
from autograd.ops.linalg.factors import spoiled
from autograd.ops.results import broadcast_shape
from autograd.overloads.scipy.special.declaring import derivative
from autograd.overloads.scipy.stats import limits
from autograd.source import routes, twins
from autograd.source.following import call_back
from autograd.source.lifting import Lifter, bare


class Method(NamedTuple):
    """A distribution's method, differentiated by the operands at the positions `by`."""

    distribution: str
    name: str
    by: tuple[int, ...] = ()
    moment: str = ""  # For `stats`, the letter of the result.

    def then(self, position: int) -> "Method":
        return self._replace(by=(*self.by, position))


_WITHOUT_A_POINT = "stats", "entropy"
_IS_EVALUATING = contextvars.ContextVar("is_evaluating", default=False)


def _followed(method: Method, *operands: NDArray) -> NDArray:
    fn: Callable[..., Any] = getattr(getattr(scipy.stats, method.distribution), method.name)
    if method.moment:
        fn = functools.partial(fn, moments=method.moment)
    if method.by:
        fn = functools.partial(call_back, fn)
    for position in method.by:
        fn = functools.partial(derivative, fn, position)
    # SciPy takes its result's shape from the operands that it checks, and the last is one of them.
    last = np.broadcast_to(operands[-1], broadcast_shape(*operands))
    token = _IS_EVALUATING.set(True)
    try:
        return np.array(fn(*operands[:-1], last), np.float64)[()]
    finally:
        _IS_EVALUATING.reset(token)


def _directions(method: Method, operands: Sequence[NDArray]) -> list[Any]:
    """For each special shape that is differentiated, the sign of a step to a valid one."""
    distribution, first = (
        getattr(scipy.stats, method.distribution),
        method.name not in _WITHOUT_A_POINT,
    )
    found: list[Any] = [0] * len(operands)
    places = range(first, first + distribution.numargs)
    for k in set(places).intersection(method.by):
        is_valid = distribution._argcheck(*[operands[j] + 0.02 * (j == k) for j in places])
        found[k] = limits.may_be_special(distribution, operands[k]) * np.where(is_valid, 1, -1)
    return found


def _evaluate(method: Method, *operands: NDArray) -> NDArray:
    found, directions = _followed(method, *operands), _directions(method, operands)
    if not any(map(np.any, directions)):
        return found
    value, slope = (functools.partial(_followed, each) for each in (method._replace(by=()), method))
    with np.errstate(all="ignore"):
        return limits.corrected(found, value, slope, operands, directions)[()]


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


def _moves_from_a_special_value(distribution: object, shape: object) -> bool:
    if not isinstance(shape, Tensor) or _IS_EVALUATING.get():
        return False
    is_differentiated = any(each.traced_by.differentiates for each in layers(current(shape)))
    return is_differentiated and bool(np.any(limits.may_be_special(distribution, shape)))


def _as_one_op(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    lift = Lifter()
    (distribution, *rest), kwargs = lift((args, kwargs))
    # A user's own distribution may hold tracked values, and `poisson_binom` does not broadcast.
    name, kind, how = str(distribution.name), type(distribution), function.__name__
    is_scipys = kind is type(getattr(scipy.stats, name, None)) and name != "poisson_binom"
    if not lift.has_tracked() or not is_scipys or getattr(kind, how) is not function:
        return None
    point, rest = ([], rest) if how in _WITHOUT_A_POINT else (rest[:1], rest[1:])
    if not point and how not in _WITHOUT_A_POINT:
        return None
    parse = distribution._parse_args_stats if how == "stats" else distribution._parse_args
    shapes, loc, scale, *moments = parse(*rest, **kwargs)
    special = (_moves_from_a_special_value(distribution, shape) for shape in shapes)
    if not any(map(is_batched, lift.tensors)) and not any(special):
        return None
    is_discrete = isinstance(distribution, scipy.stats.rv_discrete)
    operands = [*map(as_array, [*point, *shapes, loc, *([] if is_discrete else [scale])])]
    letters = [each for each in "mvsk" if each in moments[0]] if moments else [""]

    def results() -> Array | tuple[Array, ...]:
        found = tuple(call(Method(name, how, moment=each), *operands) for each in letters)
        return found[0] if len(found) == 1 else found

    return results


def _with_undefined(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """SciPy writes a constant NaN for an invalid parameter. Its derivative must be NaN too."""
    lift, twin = Lifter(), twins.twin_of(function)
    (_, *rest), named = lift((args, kwargs))
    if not lift.has_tracked() or not callable(twin):
        return None
    operands = [x for x in (*rest, *named.values()) if not isinstance(x, str)]

    def with_nans(result: Array) -> Array:
        is_nan = np.isnan(found := bare(result))
        if backend.surely_all(~is_nan):
            return result
        with np.errstate(all="ignore"):  # The sine carries the NaN to every order.
            total = sum(map(as_array, operands), np.zeros(np.shape(found)))
            return np.where(is_nan, np.sin(spoiled(total, is_nan)), found)[()]

    def followed() -> Array | tuple[Array, ...]:
        result = twin(*args, **kwargs)
        return tuple(map(with_nans, result)) if type(result) is tuple else with_nans(result)

    return followed


def route_methods() -> None:
    """Register the op for each method, after any route that the method has already."""
    shared = ["cdf", "logcdf", "sf", "logsf"]
    for owner, names in [
        (scipy.stats.rv_continuous, [*shared, "pdf", "logpdf", "ppf", "isf"]),
        (scipy.stats.rv_discrete, [*shared, "pmf", "logpmf"]),
        (scipy.stats.rv_continuous.__base__, _WITHOUT_A_POINT),
    ]:
        for function in map(vars(owner).get, names):
            first = routes.ROUTES.get(id(function), lambda *call: None)
            routes.route(function)(
                lambda *call, first=first: (
                    first(*call) or _as_one_op(*call) or _with_undefined(*call)
                )
            )
