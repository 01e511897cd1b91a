"""Ops with one rule for a whole layer, which saves less than the rules of its parts would.

Each `forward` is itself made of ops, so that `jit` sees the parts and can fuse them.
"""

import importlib
import importlib.util
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import Partial, keep
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.elementwise.transcendental import sum_weight
from autograd.ops.families import (
    batch_by_broadcasting,
    batch_by_shifting,
    batch_size,
    constant,
    elementwise,
    multilinear_jvp,
    with_batch,
)
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.shape import cast, stop_gradient


def apply(op: Op, *args: Any) -> Array:
    """`op`, or its parts if all that is being done to it is compiling."""
    traces = [current(x).traced_by for x in args if isinstance(x, Tensor)]
    compiling = traces and isinstance(max(traces, key=lambda trace: trace.level), Tracer)
    return op.forward(*args) if compiling else op(*args)


def _shifted(x: Array, axis: int) -> Array:
    return x - stop_gradient(x.max(axis=axis, keepdims=True))


def _exp_of_temporary(x: Array) -> Array:
    return np.exp(x) if isinstance(x, Tensor) else np.exp(x, out=x)


def _softmax(x: Array, axis: int) -> Array:
    e = _exp_of_temporary(_shifted(x, axis))
    scale = 1 / e.sum(axis=axis, keepdims=True)
    return e * scale if isinstance(e, Tensor) else np.multiply(e, scale, out=e)


def _log_softmax(x: Array, axis: int) -> Array:
    shifted = _shifted(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _softmax_rule(g: Array, out: Array, axis: int) -> Array:
    return out * (g - (g * out).sum(axis=axis, keepdims=True))


def _along_axis(name: str, forward: Any, vjp: Any, jvp: Any) -> Op:
    return define_op(
        name,
        forward,
        vjp=[vjp],
        jvp=[jvp],
        spread=lambda live, axis: live.any(axis=axis, keepdims=True),
        batch=batch_by_shifting(1),
        samples=lambda array: [(array(2, 3, real=True), axis) for axis in (0, 1)],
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
    rows = constant(np.arange(x.shape[0]), x)
    return (top[:, 0] - getitem(x, (SLOT, SLOT), rows, labels)) + np.log(total)


def _surprise_slope(x: Array, labels: Array) -> Array:
    classes = constant(np.arange(x.shape[1], dtype=np.int32), x)
    return apply(softmax, x, 1) - (classes == labels.astype(np.int32)[:, None])


def _batch_rows(op: Op, batched: Any, *args: Array) -> Array:
    size = batch_size(batched, args)
    x, labels = (with_batch(x, flag, size) for x, flag in zip(args, batched, strict=True))
    return op(x.reshape(labels.size, x.shape[2]), labels.reshape(labels.size)).reshape(labels.shape)


# The negative log-probability of each row's label. It saves the logits and nothing else.
surprise = define_op(
    "surprise",
    _surprise,
    vjp=[lambda g, x, labels: _surprise_slope(x, labels) * g[:, None]],
    jvp=[lambda t, x, labels: (_surprise_slope(x, labels) * t).sum(axis=1)],
    spread=lambda live: live[:, None],
    batch=_batch_rows,
    samples=lambda array: [(array(3, 4, real=True), np.array([3, 0, 1]))],
    dispatches=True,
)


# Of the discarded elements, these two guard against whole rows, such as padding. To guard against
# columns too, a program would have to copy the weight and its gradient at every step.


def _to_rows(g: Array, w: Array, live: Array) -> Array:
    return keep(matmul(g, w), None if live is None else live.any(axis=1, keepdims=True))


def _to_weight(g: Array, x: Array, live: Array) -> Array:
    if live is None:
        return product(g.T, x)
    return Partial(product(g.T, without_discarded(x, live, 1)), live.any(axis=0)[:, None])


def _batch_project(op: Op, batched: Any, x: Array, w: Array) -> Array:
    if batched[1]:
        return matmul(x, w.swapaxes(1, 2))
    size, rows, width = x.shape
    return op(x.reshape(size * rows, width), w).reshape(size, rows, w.shape[0])


# x @ w.T for matrices. The gradient of `w` has its layout, so an update reads both in order.
project = define_op(
    "project",
    lambda x, w: matmul(x, w.T),
    vjp=[_to_rows, _to_weight],
    jvp=multilinear_jvp,
    batch=_batch_project,
    samples=lambda array: [(array(2, 3), array(4, 3)), (array(0, 2), array(1, 2))],
    dispatches=True,
)

_FAR = 40.0  # beyond this, both forms of GELU are exactly 0 or x
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_ROOT_HALF = math.sqrt(0.5)
_FLOORED = f"(x < {-_FAR:.0f} ? T({-_FAR}) : x)"


def _tanh_gelu(x: Any) -> Any:
    # (1 + tanh(u / 2)) / 2 is the logistic function of u, which keeps its digits on the left.
    with np.errstate(over="ignore"):
        return np.maximum(x, -_FAR) / (np.exp((x * x * -_CUBIC - _LINEAR) * x) + 1)


def _tanh_gelu_rule(g: Array, x: Array) -> Array:
    x = np.clip(x, -_FAR, _FAR)
    square = x * x
    s = sum_weight((square * _CUBIC + _LINEAR) * x)
    return (((square * (3 * _CUBIC) + _LINEAR) * x * (1 - s) + 1) * s) * g


def _normal_cdf(x: Any) -> Any:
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
    real=True,
)
normal_cdf = elementwise(
    _normal_cdf, lambda g, x: g * _density(x), c=f"erfc(x * T({-_ROOT_HALF})) / 2", real=True
)
gelu = elementwise(
    lambda x: _normal_cdf(x) * np.maximum(x, -_FAR),
    _gelu_rule,
    name="gelu",
    c=f"erfc(x * T({-_ROOT_HALF})) / 2 * {_FLOORED}",
    real=True,
)

# The finaliser of MurmurHash3, as (shift, factor): a bijection where each bit moves all others.
_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1))


def _scramble(x: Any) -> Any:
    for shift, factor in _ROUNDS:
        x = x ^ (x >> shift)
        x = x * np.uint32(factor)
    return x


def _scramble_in_c() -> str:
    text = "x"
    for shift, factor in _ROUNDS:
        text = f"(({text} ^ ({text} >> {shift})) * {factor}u)"
    return text


def _words(array: Any) -> Iterable[tuple[Any, ...]]:
    yield (np.array([0, 1, 2**32 - 1], np.uint32),)


scramble = elementwise(
    _scramble, c=_scramble_in_c(), c_kinds="u", batch=batch_by_broadcasting(), samples=_words
)


def random_words(state: Array, shape: Shape) -> Array:
    """Uniform 32-bit words, as a pure function of `state`, which is a key of two and a count.

    Each is a hash of its row's hash and its column's, so no array of positions is needed.
    """
    first = scramble(scramble(state[2:]) ^ state[:1])
    second = scramble(first + state[1:2])
    rows = constant(np.arange(math.prod(shape[:-1]), dtype=np.uint32), state)
    columns = constant(np.arange(math.prod(shape[-1:]), dtype=np.uint32), state)
    rows = scramble(rows + first).reshape(*shape[:-1], 1)
    return scramble(rows + scramble(columns + second)).reshape(shape)
