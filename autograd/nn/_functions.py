"""The functions that have no weights of their own."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from autograd._training import ops
from autograd._training.state import on_same_device
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.habits import explains_keywords
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.array.positions import compared_indices
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import constant
from autograd.ops.shape import cast


def as_float(x: ArrayLike, who: str) -> Array:
    """`x` as an array of real floats. `who` names the caller in an error."""
    x = as_array(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{who} takes real numbers, but got {x.dtype}: pass its .real or abs()")
    return x if x.dtype.kind == "f" else cast(x, np.result_type(x.dtype, np.float32))


def widened(x: Array) -> Array:
    """`x` in at least single precision, because half precision is too narrow for long sums."""
    return cast(x, np.result_type(x.dtype, np.float32))


def as_indices(x: ArrayLike, indexed: Array, who: str) -> Array:
    """`x` as an array of int64, on the device of the array that it will index."""
    x = as_array(x)
    if x.dtype.kind not in "iu" and x.size:
        raise TypeError(f"{who} must be integers, but got {x.dtype}: convert with .astype(int)")
    return cast(on_same_device(x, indexed), np.int64)


def linear(x: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None) -> Array:
    """`x @ weight.T + bias`, over the last axis of `x`.

    Args:
        x: The input, of shape (..., inputs).
        weight: A matrix of shape (outputs, inputs).
        bias: An array of shape (outputs,), or None for no bias.

    Returns:
        An array of shape (..., outputs).
    """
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


@explains_keywords
def softmax(x: ArrayLike, axis: int = -1) -> Array:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow.

    Args:
        x: Real scores.
        axis: The axis along which the result sums to 1.

    Returns:
        Probabilities, in the shape of `x`.
    """
    x = as_float(x, "softmax")
    return cast(ops.apply(ops.softmax, widened(x), normalize_axis_index(axis, x.ndim)), x.dtype)


@explains_keywords
def log_softmax(x: ArrayLike, axis: int = -1) -> Array:
    """The logarithm of `softmax`, without its underflow.

    Args:
        x: Real scores.
        axis: The axis that holds the classes.

    Returns:
        Log-probabilities, in the shape of `x`.
    """
    x = as_float(x, "log_softmax")
    return cast(ops.apply(ops.log_softmax, widened(x), normalize_axis_index(axis, x.ndim)), x.dtype)


def relu(x: ArrayLike, inplace: bool = False) -> Array:
    """`max(x, 0)`, with a slope of 0 at 0. `np.maximum` would split that tie, and give it 0.5.

    Args:
        x: Real numbers.
        inplace: Whether to write the result to `x` too. That saves no memory here.

    Returns:
        An array in the shape of `x`.
    """
    x = as_array(x)
    if x.dtype.kind == "c":
        raise TypeError(f"relu takes real numbers, but got {x.dtype}: pass its .real or abs()")
    out = np.where(x <= 0, 0, x)  # A NaN fails the test, and so is passed on.
    if inplace and x.ndim:
        x[...] = out
    return out


def gelu(x: ArrayLike, approximate: bool | Literal["none", "tanh"] = False) -> Array:
    """The Gaussian error linear unit: `x` times the normal distribution function of `x`.

    Args:
        x: Real numbers.
        approximate: True or "tanh" for the approximation by tanh. False or "none" is exact, and
            is slow outside `jit` unless SciPy is installed.

    Returns:
        An array in the shape of `x`.
    """
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}: give True (or 'tanh') or False")
    x = as_float(x, "gelu")
    return cast((ops.tanh_gelu if approximate in (True, "tanh") else ops.gelu)(widened(x)), x.dtype)


def cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    ignore_index: int = -100,
    reduction: Literal["mean", "sum", "none"] = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """The loss of a classifier: minus the log-probability that it gives to the true class.

    Args:
        logits: Scores of shape (..., classes).
        labels: Integer class numbers of shape (...), or probabilities in the shape of `logits`. A
            class number out of range raises a `ValueError`, unless it is `ignore_index`.
        ignore_index: A class number that adds nothing to the loss, and is not counted in the mean.
        reduction: "mean" or "sum" to combine the losses, or "none" to keep one for each row.
        label_smoothing: The share of each label that is spread evenly over all the classes.

    Returns:
        A scalar or, with "none", an array of shape (...). If every label is ignored, the mean is 0.

    Example:
        >>> float(cross_entropy(np.zeros((1, 2)), [0]))
        0.6931471805599453
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is {reduction!r}: give 'mean', 'sum' or 'none'")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing is {label_smoothing}, but must be from 0 to 1")
    if elsewhere([logits]):
        options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
        return beside_operands(cross_entropy, (logits, labels), {**options, "reduction": reduction})
    logits, labels = widened(as_float(logits, "cross_entropy")), as_array(labels)
    if logits.ndim and labels.dtype.kind == "f" and labels.shape == logits.shape:
        if ignore_index >= 0:
            raise ValueError("ignore_index needs class numbers: give a row zeros to ignore it")
        losses, counted = _soft_losses(logits, labels, label_smoothing), None
    else:
        losses, counted = _hard_losses(logits, labels, ignore_index, label_smoothing)
    if reduction == "none":
        return losses.reshape(logits.shape[:-1])
    if reduction == "sum":
        return losses.sum()
    if counted is None:
        return losses.mean() if losses.size else losses.sum()
    return losses.sum() / np.maximum(cast(counted, losses.dtype).sum(), 1)


def _soft_losses(logits: Array, labels: Array, smoothing: float) -> Array:
    """The loss of each row, for labels that are probabilities."""
    labels = cast(on_same_device(labels, logits), logits.dtype)
    if smoothing:
        labels = labels * (1 - smoothing) + smoothing / logits.shape[-1]
    logs = log_softmax(logits)
    # A class that is masked by a logit of -inf adds nothing if its probability is 0.
    return -(labels * np.where((labels == 0) & (logs == -np.inf), 0, logs)).sum(axis=-1)


def _hard_losses(
    logits: Array, labels: Array, ignore_index: int, smoothing: float
) -> tuple[Array, Array]:
    """The loss of each row and whether it counts, both flat, for labels that are class numbers."""
    who = "labels of cross_entropy that do not have the shape of the logits"
    labels = as_indices(labels, logits, who)
    if not logits.ndim or labels.shape != logits.shape[:-1]:
        raise ValueError(
            f"logits of shape {logits.shape} need labels of shape {logits.shape[:-1]}, but got "
            f"{labels.shape}: put the classes last, and give one class number for each row, or "
            "give probabilities as floats"
        )
    classes, flat = logits.shape[-1], labels.reshape(labels.size)
    counted, inside = flat != ignore_index, (flat >= 0) & (flat < classes)
    rows = logits.reshape(flat.size, classes)
    losses = ops.apply(ops.surprise, rows, np.where(inside, flat, 0))
    if smoothing:
        losses = losses * (1 - smoothing) - log_softmax(rows).mean(axis=1) * smoothing
    message = f"cross_entropy got a label outside 0 to {classes - 1}: fix it, or set ignore_index"
    return np.where(counted, complain(losses, counted & ~inside, ValueError, message), 0), counted


def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    dropout: Callable[[Array], Array] | None = None,
) -> Array:
    """Scaled dot-product attention: `softmax(query @ key.T * scale) @ value`.

    It saves the probabilities for the backward pass, but not the scores.

    Args:
        query: An array of shape (..., queries, d).
        key: An array of shape (..., keys, d).
        value: An array of shape (..., keys, e).
        mask: An array that broadcasts to (..., queries, keys). True or a nonzero integer lets a
            query see a key. Floats are added to the scores.
        causal: Whether to hide later keys from each query. The last query lines up with the last
            key.
        scale: The factor on the scores. The default is `1 / sqrt(d)`.
        dropout: A function to apply to the probabilities, such as a `Dropout`.

    Returns:
        An array of shape (..., queries, e). A query that may see no key gives zeros.

    Example:
        >>> x = np.ones((2, 5, 8))
        >>> attention(x, x, x, causal=True).shape
        (2, 5, 8)
    """
    query, key, value = (as_float(x, "attention") for x in (query, key, value))
    fewest_axes = min(query.ndim, key.ndim, value.ndim)
    if fewest_axes < 2 or query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ValueError(
            "attention needs shapes (..., queries, d), (..., keys, d) and (..., keys, e), but got "
            f"{query.shape}, {key.shape} and {value.shape}"
        )
    queries, keys = query.shape[-2], key.shape[-2]
    factor = cast(query.shape[-1] ** -0.5 if scale is None else scale, query.dtype)
    scores = (query * factor) @ key.swapaxes(-1, -2)
    allowed = sees_a_key = None
    if mask is not None:
        mask = on_same_device(as_array(mask), scores)
        allowed = mask != (-np.inf if mask.dtype.kind == "f" else 0)
        if mask.dtype.kind == "f":
            scores = scores + cast(np.where(allowed, mask, 0), scores.dtype)
    if causal:
        earlier = compared_indices(np.greater_equal, queries, keys, keys - queries)
        earlier = constant(earlier, scores)
        allowed = earlier if allowed is None else allowed & earlier
    if allowed is not None:
        if mask is not None or queries > keys:
            sees_a_key = np.atleast_1d(allowed).any(axis=-1, keepdims=True)
            allowed = allowed | ~sees_a_key  # A row of only -inf would turn into NaN.
        scores = np.where(allowed, scores, -np.inf)
    weights = softmax(scores)
    out = (weights if dropout is None else dropout(weights)) @ value
    return out if sees_a_key is None else np.where(sees_a_key, out, 0)
