"""Draws from NumPy's generators, with tracked parameters or in a program of `jit`'s.

NumPy computes `rng.normal(mean, scale)` as `mean + scale * z`, for a standard draw `z`. So that is
the formula here, with the same `z`, and its derivative is the usual reparameterisation.
"""

import functools
import inspect
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.staging.library import Staging
from autograd.core import sizes
from autograd.core.operands import as_array
from autograd.core.tensor import (
    ACTIVE,
    Tensor,
    Trace,
    current,
    enclosing,
    has_effect,
    holds_tensor,
    layers,
    raw,
)
from autograd.core.types import Array, Shape
from autograd.engine.mutation import views
from autograd.engine.randomness import GENERATOR_MAKERS, NUMPY_GENERATORS
from autograd.ops.draws import Draw, draw
from autograd.ops.elementwise.identities import complain
from autograd.ops.shape import cast
from autograd.overloads.arguments import shape_from
from autograd.source import leftovers, members, opaque, routes
from autograd.source.lifting import Lifter, is_plain_array
from autograd.source.routes import Args, Kwargs, Route, Thunk

_signature = functools.cache(inspect.signature)
_OPTIONS = frozenset("dtype method endpoint replace axis shuffle check_valid tol".split())
_BY_DIMENSIONS = {"rand": "random", "randn": "standard_normal"}
# Each of these is its standard form, shifted by the first parameter and scaled by the second.
_SHIFTED_AND_SCALED = frozenset({"normal", "laplace", "logistic", "gumbel"})
_REPARAMETERISED = _SHIFTED_AND_SCALED | {*"lognormal uniform exponential rayleigh gamma".split()}


@routes.route(*GENERATOR_MAKERS, table=routes.TRACING_ROUTES)
def _new_generator(f: Any, args: Args, kwargs: Kwargs) -> None:
    if (args[0] if args else kwargs.get("seed", kwargs.get("entropy"))) is None:
        has_effect("it makes a random generator with no seed")


def _recorder(rng: Any) -> Tracer | Staging | None:
    """The trace that must record the draws from `rng`, if there is one."""
    trace = next((each for each in enclosing(ACTIVE.get()) if each.inspects), None)
    if not isinstance(trace, Tracer | Staging) or getattr(trace, "failure", None) is not None:
        return None
    return None if trace.drawing.source_of(rng) is None else trace


def _described(rng: Any, source: Any, method: str, given: Kwargs) -> tuple[Draw, Any, Any] | None:
    """The `Draw` of a call, its size, and a sample. It is None unless the sample is numeric.

    A generator of our own makes the call, so NumPy checks the arguments and chooses the dtype.
    """
    size = None if given.get("size") is None else shape_from(given["size"])
    named = {name: x for name, x in given.items() if name != "size" and x is not None}
    plain = {
        name: raw(current(x)) if isinstance(x, Tensor) else sizes.substituted(x, lambda n: n.value)
        for name, x in named.items()
    }
    present = sizes.substituted(size, lambda n: n.value)
    scratch = getattr(type(rng)(np.random.PCG64(0)), method)
    sample = scratch(*present) if method == "permutation" else scratch(size=present, **plain)
    if "out" in named or np.asarray(sample).dtype.kind not in "biuf":
        return None
    is_of_vectors = method.startswith(("multi", "dirichlet"))
    options = tuple([(name, plain[name]) for name in named if name in _OPTIONS])
    names = tuple([name for name in named if name not in _OPTIONS])
    event = np.shape(sample)[-1:] if is_of_vectors else ()
    return Draw(source, method, names, options, event, np.asarray(sample).dtype), size, sample


def _drawn(rng: Any, method: str, /, **given: Any) -> Any:
    """`rng.method(**given)`, for parameters that have no derivative."""
    tracer = _recorder(rng)
    if tracer is not None and all(map(partial(_can_record, tracer), given.values())):
        try:
            found = _described(rng, tracer.drawing.source_of(rng), method, given)
        except Exception:
            tracer.side_effect(f"{method} raised an error")
            raise
        if found is not None:
            call, size, sample = found
            params = [_operand(given[name]) for name in call.names]
            out: Any = tracer.process(draw, [call, size, *params])
            out.is_weak = type(sample) in (int, float)
            if isinstance(tracer, Tracer):
                tracer.has_numbers |= out.is_weak
            return out
    if isinstance(tracer, Staging):
        tracer.side_effect(f"it draws by {method}, with parameters that have a derivative")
    if method == "permutation":
        return rng.permutation(given["size"])
    return opaque.call(getattr(rng, method), (), given)()


def _can_record(tracer: Trace, x: object) -> bool:
    return not isinstance(x, Tensor) or current(x).traced_by.level <= tracer.level


def _operand(x: Any) -> Any:
    if isinstance(x, Tensor):
        now = current(x)
        return now if now.traced_by.level else now.primal
    return x if type(x) in (int, float, sizes.Size) else np.asarray(x)


def _reparameterised(rng: Any, method: str, params: Kwargs, size: Shape | None) -> Any:
    """A draw as a function of its parameters."""
    given: list[Any] = [cast(as_array(x), np.float64) for x in params.values()]
    first, second = given[0], given[-1]
    both = first if len(given) == 1 else first + second
    shape = both.shape if size is None else np.broadcast_to(both, size).shape

    def standard(name: str, **others: Any) -> Any:
        return _drawn(rng, name, size=shape, **others)

    if method in _SHIFTED_AND_SCALED:
        return first + _scale(second, "scale") * standard(method)
    if method == "lognormal":
        return np.exp(first + _scale(second, "sigma") * standard("normal"))
    if method == "uniform":
        width = second - first
        is_checked = isinstance(rng, np.random.Generator)
        return first + (_scale(width, "high - low") if is_checked else width) * standard("random")
    if method in ("exponential", "rayleigh"):
        return _scale(first, "scale") * standard(method)
    return _scale(second, "scale") * standard("standard_gamma", shape=params["shape"])


def _scale(x: Any, name: str) -> Any:
    return complain(x, x < 0, ValueError, f"{name} < 0")


def _multivariate_normal(
    rng: Any, mean: Any, cov: Any, size: Shape | None, **options: Any
) -> Array:
    mean = cast(as_array(mean), np.float64)
    if not holds_tensor(cov):
        zero = np.zeros(mean.shape)
        return mean + _drawn(rng, "multivariate_normal", mean=zero, cov=cov, size=size, **options)
    cov, method = cast(as_array(cov), np.float64), options.get("method", "svd")
    if cov.shape != (*mean.shape, *mean.shape) or mean.ndim != 1:
        raise ValueError("mean must be a vector, and cov a square matrix of the same length")
    z = _drawn(rng, "standard_normal", size=(*(size or ()), len(mean)))
    if method == "cholesky":
        return mean + z @ np.linalg.cholesky(cov).T
    if method == "eigh":
        values, vectors = np.linalg.eigh(cov)
        return mean + z @ (vectors * np.sqrt(abs(values))).T
    u, values, vh = np.linalg.svd(cov)
    return mean + z @ (
        np.sqrt(values)[:, None] * (vh if type(rng) is np.random.RandomState else u.T)
    )


def _rearranged(rng: Any, method: str, given: Kwargs) -> Any:
    """`choice`, `permutation` or `shuffle` of an array, by a draw of its positions."""
    x, axis = given.pop("a" if method == "choice" else "x"), given.pop("axis", 0)
    values: Any = x if isinstance(x, int | np.integer) else as_array(x)
    is_count = isinstance(x, int) or not np.ndim(x)
    count = x if is_count else values.shape[axis]
    if method == "choice":
        positions = _drawn(rng, method, a=count, **given)
    else:
        positions = _drawn(rng, "permutation", size=count)
    if is_count:
        return positions
    out = members.item(values, (*[slice(None)] * (axis % values.ndim), positions))
    return members.set_item(x, ..., out) if method == "shuffle" else out


def _call(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The route of each method of a generator."""
    rng, method = f.__self__, f.__name__
    lift = Lifter()
    lifted = lift((args, kwargs))
    if "out" in kwargs or (not lift.tensors and _recorder(rng) is None):
        return None
    if method in _BY_DIMENSIONS and not kwargs:
        return partial(_drawn, rng, _BY_DIMENSIONS[method], size=args or None)
    signature = _signature(f.__func__)
    try:
        bound = signature.bind(rng, *lifted[0], **lifted[1])
    except TypeError:
        return None
    given = dict(list(bound.arguments.items())[1:])
    if method in ("choice", "permutation", "shuffle"):
        x = next(iter(given.values()))
        is_array = isinstance(x, Tensor) or is_plain_array(x)
        if method == "shuffle" and is_array:
            given["x"] = args[0] if args else kwargs["x"]
        is_numeric = (
            np.asarray(0 if holds_tensor(x) or isinstance(x, int) else x).dtype.kind in "biufc"
        )
        is_usable = is_numeric and (is_array or method != "shuffle")
        return partial(_rearranged, rng, method, given) if is_usable else None
    if "size" not in signature.parameters:
        return None
    has_derivative = any(
        layer.traced_by.differentiates or layer.traced_by.batched
        for t in lift.tensors
        for layer in layers(current(t))
    )
    if has_derivative or any(holds_tensor(x) for name, x in given.items() if name != "size"):
        leftovers.note_conversion()
        bound.apply_defaults()
        params = {name: x for name, x in list(bound.arguments.items())[1:] if name != "size"}
        size = None if given.get("size") is None else shape_from(given["size"])
        if method in _REPARAMETERISED:
            return partial(
                _as_numpy_gives, partial(_reparameterised, rng, method, params, size), size
            )
        if method == "multivariate_normal":
            return partial(_multivariate_normal, rng, size=size, **params)
    given = {
        name: as_array(x) if holds_tensor(x) and name != "size" else x for name, x in given.items()
    }
    return partial(_drawn, rng, method, **given)


def _as_numpy_gives(compute: Callable[[], Any], size: Shape | None) -> Any:
    """A single draw is a Python float."""
    out = compute()
    if size is None and not out.ndim:
        out = out[()]
        out.is_weak = True
    return views.as_own_array(out) if size == () else out


def _find(f: Any) -> Route | None:
    is_of_a_generator = type(f) is types.MethodType and type(f.__self__) in NUMPY_GENERATORS
    return _call if is_of_a_generator else None


routes.FINDERS.append(_find)
