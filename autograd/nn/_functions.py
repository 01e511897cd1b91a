"""The functions that have no weights of their own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd._training import ops
from autograd._training.state import placed
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import constant
from autograd.ops.shape import cast


def real(x: Any, who: str) -> Array:
    """`x` as an array of floats."""
    x = as_array(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{who} takes real numbers, but got {x.dtype}: pass its .real or abs()")
    return x if x.dtype.kind == "f" else cast(x, np.result_type(x.dtype, np.float32))


def widened(x: Array) -> Array:
    """Half precision is too narrow for long sums."""
    return cast(x, np.result_type(x.dtype, np.float32))


def indices(x: Any, like: Array, who: str) -> Array:
    x = as_array(x)
    if x.dtype.kind not in "iu" and x.size:
        raise TypeError(f"{who} must be integers, but got {x.dtype}: convert with .astype(int)")
    return cast(placed(x, like), np.int64)


def linear(x: Any, weight: Any, bias: Any = None) -> Array:
    """`x @ weight.T + bias`, over the last axis of `x`."""
    x, weight = as_array(x), as_array(weight)
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"a linear layer with a weight of shape {weight.shape}, which is (outputs, inputs), "
            f"cannot take shape {x.shape}: the last axis must have one entry per input"
        )
    rows = x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    out = ops.apply(ops.project, rows, weight)
    out = out if bias is None else out + bias
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], weight.shape[0])


def softmax(x: Any, axis: int = -1) -> Array:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow."""
    x = real(x, "softmax")
    return cast(ops.apply(ops.softmax, widened(x), normalize_axis_index(axis, x.ndim)), x.dtype)


def log_softmax(x: Any, axis: int = -1) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    x = real(x, "log_softmax")
    return cast(ops.apply(ops.log_softmax, widened(x), normalize_axis_index(axis, x.ndim)), x.dtype)


def gelu(x: Any, approximate: bool | str = False) -> Array:
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}: give True (or 'tanh') or False")
    x = real(x, "gelu")
    return cast((ops.tanh_gelu if approximate in (True, "tanh") else ops.gelu)(widened(x)), x.dtype)


def cross_entropy(
    logits: Any, labels: Any, *, ignore_index: int = -100, reduction: str = "mean"
) -> Array:
    """`-log_softmax(logits)` at the integer `labels`, with the classes along the last axis.

    A label equal to `ignore_index` counts for nothing. `reduction` is "mean", "sum" or "none".
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is {reduction!r}: give 'mean', 'sum' or 'none'")
    if elsewhere([logits]):
        options = {"ignore_index": ignore_index, "reduction": reduction}
        return beside_operands(cross_entropy, (logits, labels), options)
    logits = widened(real(logits, "cross_entropy"))
    labels = indices(labels, logits, "the labels of cross_entropy")
    if not logits.ndim or labels.shape != logits.shape[:-1]:
        raise ValueError(
            f"logits of shape {logits.shape} need labels of shape {logits.shape[:-1]}, but got "
            f"{labels.shape}: put the classes last, and give one class number for each row"
        )
    classes, flat = logits.shape[-1], labels.reshape(labels.size)
    counted, inside = flat != ignore_index, (flat >= 0) & (flat < classes)
    losses = ops.apply(ops.surprise, logits.reshape(flat.size, classes), np.where(inside, flat, 0))
    message = f"cross_entropy got a label outside 0 to {classes - 1}: fix it, or set ignore_index"
    losses = np.where(counted, complain(losses, counted & ~inside, ValueError, message), 0)
    if reduction == "none":
        return losses.reshape(labels.shape)
    if reduction == "sum":
        return losses.sum()
    return losses.sum() / np.maximum(cast(counted, losses.dtype).sum(), 1)


def attention(
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    dropout: Callable[[Array], Array] | None = None,
) -> Array:
    """`softmax(query @ key.T * scale) @ value`, for arrays of shape (..., positions, features).

    mask:    broadcasts to (..., queries, keys). Nonzero integers or True allow; floats are added.
    causal:  no query sees a later key. The last query stands at the last key.
    dropout: a `Dropout` for the probabilities.

    A query that may see no key gives zeros.
    """
    query, key, value = (real(x, "attention") for x in (query, key, value))
    ranks = min(query.ndim, key.ndim, value.ndim)
    if ranks < 2 or query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ValueError(
            "attention needs shapes (..., queries, d), (..., keys, d) and (..., keys, e), but got "
            f"{query.shape}, {key.shape} and {value.shape}"
        )
    queries, keys = query.shape[-2], key.shape[-2]
    factor = cast(query.shape[-1] ** -0.5 if scale is None else scale, query.dtype)
    scores = (query * factor) @ key.swapaxes(-1, -2)
    allowed = sighted = None
    if mask is not None:
        mask = placed(as_array(mask), scores)
        allowed = mask != (-np.inf if mask.dtype.kind == "f" else 0)
        if mask.dtype.kind == "f":
            scores = scores + cast(np.where(allowed, mask, 0), scores.dtype)
    if causal:
        earlier = constant(np.tri(queries, keys, keys - queries, bool), scores)
        allowed = earlier if allowed is None else allowed & earlier
    if allowed is not None:
        if mask is not None or queries > keys:
            sighted = np.atleast_1d(allowed).any(axis=-1, keepdims=True)
            allowed = allowed | ~sighted  # a row of nothing but -inf would turn into NaN
        scores = np.where(allowed, scores, -np.inf)
    weights = softmax(scores)
    out = (weights if dropout is None else dropout(weights)) @ value
    return out if sighted is None else np.where(sighted, out, 0)
