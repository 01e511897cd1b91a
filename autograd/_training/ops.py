"""The ops behind `autograd.nn`: softmax, cross-entropy, linear layers, GELU and dropout's hash.

One rule for a whole layer saves fewer residuals than the rules of its parts would. The `forward` of
such an op is itself made of ops, so that `jit` can see the parts and fuse them; see `apply`.
"""

import importlib
import importlib.util
import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.staging.library import Staging
from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, Partial, keep
from autograd.core.rules import Rule
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array, ArrayType, NDArray, OpArgument, Shape
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.array.positions import counting
from autograd.ops.elementwise.transcendental import sum_weight
from autograd.ops.families import (
    batch_by_shifting,
    batch_size,
    constant,
    elementwise,
    multilinear_jvp,
    with_batch,
)
from autograd.ops.linalg.masks import any_along
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.results import by_broadcasting, promoted_dtype
from autograd.ops.shape import cast, stop_gradient


def apply(op: Op, *args: OpArgument) -> Array:
    """Apply `op`. If the innermost trace is `jit`'s, apply its parts instead, for `jit` to fuse."""
    traces = [current(x).traced_by for x in args if isinstance(x, Tensor)]
    compiling = traces and isinstance(max(traces, key=lambda trace: trace.level), Tracer | Staging)
    return op.forward(*args) if compiling else op(*args)


# Softmax and cross-entropy.


def _shifted(x: Array, axis: int) -> Array:
    """`x` minus its maximum, so that no exponential overflows."""
    return x - stop_gradient(x.max(axis=axis, keepdims=True))


def _exp_of_temporary(x: Array) -> Array:
    """`np.exp(x)`, which overwrites `x` if that is a plain array."""
    return np.exp(x) if isinstance(x, Tensor) else np.exp(x, out=x)


def _softmax(x: Array, axis: int) -> Array:
    e = _exp_of_temporary(_shifted(x, axis))
    scale = 1 / e.sum(axis=axis, keepdims=True)
    return e * scale if isinstance(e, Tensor) else np.multiply(e, scale, out=e)


def _log_softmax(x: Array, axis: int) -> Array:
    shifted = _shifted(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _softmax_rule(g: Array, out: Array, axis: int) -> Array:
    """The Jacobian is symmetric, so this serves both modes."""
    return out * (g - (g * out).sum(axis=axis, keepdims=True))


def _along_axis(name: str, forward: Callable[[Array, int], Array], vjp: Rule, jvp: Rule) -> Op:
    """Declare an op on `(x, axis)` that keeps the shape, and mixes the elements along `axis`."""
    return define_op(
        name,
        forward,
        kind=Kind.GENERAL,
        result=by_broadcasting(forward),
        vjp=[vjp],
        jvp=[jvp],
        spread=lambda live, axis: live.any(axis=axis, keepdims=True),
        batch=batch_by_shifting(1),
        dispatches=True,
    )


softmax = _along_axis("nn_softmax", _softmax, _softmax_rule, _softmax_rule)
log_softmax = _along_axis(
    "nn_log_softmax",
    _log_softmax,
    lambda g, out, axis: g - np.exp(out) * g.sum(axis=axis, keepdims=True),
    lambda t, out, axis: t - (np.exp(out) * t).sum(axis=axis, keepdims=True),
)


def _surprise(x: Array, labels: Array) -> Array:
    top = stop_gradient(x.max(axis=1, keepdims=True))
    total = _exp_of_temporary(x - top).sum(axis=1)
    rows = constant(counting(x.shape[0]), x)
    return (top[:, 0] - getitem(x, (SLOT, SLOT), rows, labels)) + np.log(total)


def _surprise_slope(x: Array, labels: Array) -> Array:
    classes = constant(np.arange(x.shape[1], dtype=np.int32), x)
    return apply(softmax, x, 1) - (classes == labels.astype(np.int32)[:, None])


def _batch_rows(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    """Rows are independent, so a batch of matrices becomes one matrix with more rows."""
    size = batch_size(batched, args)
    x, labels = (with_batch(x, flag, size) for x, flag in zip(args, batched, strict=True))
    return op(x.reshape(labels.size, x.shape[2]), labels.reshape(labels.size)).reshape(labels.shape)


# This gives the negative log-probability of each row's label. Its residuals are just its operands.
surprise = define_op(
    "surprise",
    _surprise,
    kind=Kind.GENERAL,
    result=lambda x, labels: ArrayType(x.shape[:1], x.dtype),
    vjp=[lambda g, x, labels: _surprise_slope(x, labels) * g[:, None]],
    jvp=[lambda t, x, labels: (_surprise_slope(x, labels) * t).sum(axis=1)],
    spread=lambda live: live[:, None],
    batch=_batch_rows,
    dispatches=True,
)


# The linear layer. Its rules keep a NaN out of the gradient only if the NaN's whole row is
# discarded, as padding is. To do the same for columns, a compiled program would have to copy the
# weight and its gradient at every step.


def _to_rows(g: Array, w: Array, live: Array | None) -> Gradient:
    return keep(matmul(g, w), None if live is None else any_along(live, 1))


def _to_weight(g: Array, x: Array, live: Array | None) -> Gradient:
    if live is None:
        return product(g.T, x)
    d = product(g.T, without_discarded(x, live, 1))
    return Partial(d, any_along(live, 0, keepdims=False)[:, None])


def _batch_project(op: Op, batched: Sequence[bool], x: Array, w: Array) -> Array:
    if batched[1]:
        return matmul(x, w.swapaxes(1, 2))
    size, rows, width = x.shape
    return op(x.reshape(size * rows, width), w).reshape(size, rows, w.shape[0])


# This is `x @ w.T` for matrices. The gradient of `w` has the same memory layout as `w`, so that an
# optimiser reads both in order.
project = define_op(
    "project",
    lambda x, w: matmul(x, w.T),
    kind=Kind.GENERAL,
    result=lambda x, w: ArrayType((x.shape[0], w.shape[0]), promoted_dtype(x, w)),
    vjp=[_to_rows, _to_weight],
    jvp=multilinear_jvp,
    batch=_batch_project,
    dispatches=True,
)


# GELU, in its exact form and its tanh approximation.

_FAR = 40.0  # Beyond this distance from zero, both forms are exactly 0 or x.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_ROOT_HALF = math.sqrt(0.5)
_FLOORED = f"(x < {-_FAR:.0f} ? T({-_FAR}) : x)"  # This is `max(x, -_FAR)` in C.


def _tanh_gelu(x: NDArray) -> NDArray:
    # (1 + tanh(u / 2)) / 2 is the logistic function of u, which stays accurate for negative u.
    with np.errstate(over="ignore"):
        return np.maximum(x, -_FAR) / (np.exp((x * x * -_CUBIC - _LINEAR) * x) + 1)


def _tanh_gelu_rule(g: Array, x: Array) -> Array:
    x = np.clip(x, -_FAR, _FAR)
    square = x * x
    s = sum_weight((square * _CUBIC + _LINEAR) * x)
    return (((square * (3 * _CUBIC) + _LINEAR) * x * (1 - s) + 1) * s) * g


def _normal_cdf(x: NDArray) -> NDArray:
    """The standard normal distribution function. Without SciPy, it loops in Python."""
    if backend.on_device(x):
        return importlib.import_module("cupyx.scipy.special").ndtr(x)
    if importlib.util.find_spec("scipy"):
        return cast(importlib.import_module("scipy.special").ndtr(x), x.dtype)
    tails = map(math.erfc, (np.ravel(x).astype(float) * -_ROOT_HALF).tolist())
    return (np.fromiter(tails, float, x.size) / 2).astype(x.dtype).reshape(x.shape)[()]


def _density(x: Array) -> Array:
    return np.exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))


def _gelu_rule(g: Array, x: Array) -> Array:
    x = np.clip(x, -_FAR, _FAR)
    return (_density(x) * x + normal_cdf(x)) * g


tanh_gelu = elementwise(
    _tanh_gelu,
    _tanh_gelu_rule,
    c=f"{_FLOORED} / (exp((x * x * T({-_CUBIC}) - T({_LINEAR})) * x) + 1)",
)
normal_cdf = elementwise(
    _normal_cdf, lambda g, x: g * _density(x), c=f"erfc(x * T({-_ROOT_HALF})) / 2"
)
gelu = elementwise(
    lambda x: _normal_cdf(x) * np.maximum(x, -_FAR),
    _gelu_rule,
    name="gelu",
    c=f"erfc(x * T({-_ROOT_HALF})) / 2 * {_FLOORED}",
)


# Random bits for dropout.

# These are the (shift, factor) rounds of the finaliser of MurmurHash3. It is a bijection on 32-bit
# words, in which each input bit affects every output bit.
_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1))


def _scramble(x: NDArray) -> NDArray:
    for shift, factor in _ROUNDS:
        x = x ^ (x >> shift)
        x = x * np.uint32(factor)
    return x


def _scramble_in_c() -> str:
    text = "x"
    for shift, factor in _ROUNDS:
        text = f"(({text} ^ ({text} >> {shift})) * {factor}u)"
    return text


scramble = elementwise(_scramble, c=_scramble_in_c(), c_kinds="u")


def random_words(state: Array, shape: Shape) -> Array:
    """Uniform 32-bit words, as a pure function of `state`: two words of key, and a counter.

    Each word is a hash of its row's hash and its column's hash, so no full-size array of positions
    is needed.
    """
    first = scramble(scramble(state[2:]) ^ state[:1])
    second = scramble(first + state[1:2])
    rows = constant(counting(math.prod(shape[:-1])).astype(np.uint32), state)
    columns = constant(counting(math.prod(shape[-1:])).astype(np.uint32), state)
    rows = scramble(rows + first).reshape(*shape[:-1], 1)
    return scramble(rows + scramble(columns + second)).reshape(shape)
