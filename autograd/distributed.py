"""Data parallelism over MPI: `mpiexec -n 4 python train.py`. Without `mpiexec` there is one rank.

Every rank must make the same calls in the same order. If they do not, or if one fails, the job ends
with a message.
"""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from autograd._training import ranks
from autograd._training.members import members, weights_and_buffers_among
from autograd._training.state import device_of
from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.nn import Module
from autograd.ops.shape import cast, clone

__all__ = ["all_gather", "all_reduce", "broadcast_parameters", "mean_gradients", "rank", "size"]

_TreeT = TypeVar("_TreeT")


def rank() -> int:
    """Identify this process.

    Returns:
        Its number, from 0 to `size() - 1`.
    """
    return ranks.RANK


def size() -> int:
    """Count the job's processes.

    Returns:
        The number of ranks, which is 1 without `mpiexec`.
    """
    return ranks.SIZE


def _sum(x: Array, call: str) -> Array:
    return ranks.summed(x, call) if size() > 1 else clone(x)


def _begin(function: str, arrays: Mapping[str, Array]) -> str:
    """Check that every rank is making this same call. Returns the call's name for its ops."""
    lines = [f"{function} with {name} of {ranks.describe(x)}" for name, x in arrays.items()]
    return ranks.begin(lines or [function]) if size() > 1 else ""


def _mean(x: Array, call: str) -> Array:
    if x.dtype.kind not in "fc":
        return _sum(cast(x, np.float64), call) / size()
    return _sum(x / size(), call)  # Dividing first keeps the sum from overflowing.


def all_reduce(x: ArrayLike, op: Literal["sum", "mean"] = "sum") -> Array:
    """Add up or average `x` over the ranks.

    It is differentiable. Each rank gets the gradient of the sum of all ranks' losses by its `x`.

    Args:
        x: An array with the same shape and dtype on every rank.
        op: "sum" or "mean".

    Returns:
        The same result on every rank, in the shape of `x`.
    """
    if op not in ("sum", "mean"):
        raise ValueError(f"op is {op!r}: give 'sum' or 'mean'")
    x = as_array(x)
    call = _begin(f"all_reduce({op!r})", {"x": x})
    x = cast(x, np.int64) if x.dtype.kind == "b" else x
    out = _sum(x, call) if op == "sum" else _mean(x, call)
    return out if out.shape or isinstance(out, Tensor) else out[()]


def all_gather(x: ArrayLike) -> Array:
    """Collect each rank's `x` on every rank. It is differentiable, as `all_reduce` is.

    Args:
        x: An array with the same shape and dtype on every rank.

    Returns:
        An array of shape `(size(), *x.shape)`, in the order of the ranks.
    """
    x = as_array(x)
    call = _begin("all_gather", {"x": x})
    return ranks.gathered(x, call) if size() > 1 else clone(x[None])


def _buckets(arrays: Mapping[str, Array], limit: int) -> Iterator[list[str]]:
    """The names, in groups of one dtype and device. Only a lone array exceeds `limit` bytes."""
    filling: dict[Hashable, tuple[list[str], int]] = {}
    for name, x in arrays.items():
        # Tensors are kept apart, so that a plain array does not come back as one.
        kind = x.dtype, device_of(x), isinstance(x, Tensor)
        names, used = filling.get(kind, ([], 0))
        if names and used + x.nbytes > limit:
            yield names
            names, used = [], 0
        names.append(name)
        filling[kind] = names, used + x.nbytes
    yield from (names for names, _ in filling.values())


def mean_gradients(tree: _TreeT, *, bucket_bytes: int = 2**24) -> _TreeT:
    """Average each array in `tree` over the ranks.

    Args:
        tree: An array or nested containers of arrays, with the same structure on every rank.
        bucket_bytes: Small arrays are joined and sent together, in buckets of up to this size.

    Returns:
        A new tree of the same structure, which is equal on every rank.

    Example:
        >>> mean_gradients({"w": np.ones(2)})
        {'w': array([1., 1.])}
    """
    leaves, structure = trees.flatten(tree)
    names = trees.paths(structure, "tree")
    found = dict(zip(names, leaves, strict=True))
    # The arrays are sorted by name, because the order of a dict may differ between the ranks.
    arrays = {k: as_array(found[k]) for k in sorted(names) if not isinstance(found[k], str)}
    call = _begin("mean_gradients", arrays)
    for bucket in _buckets(arrays, bucket_bytes if size() > 1 else 0):
        if len(bucket) == 1:
            parts = [_mean(arrays[bucket[0]], call)]
        else:
            flat = _mean(np.concatenate([arrays[name].ravel() for name in bucket]), call)
            parts = np.split(flat, np.cumsum([arrays[name].size for name in bucket[:-1]]).tolist())
        for name, part in zip(bucket, parts, strict=True):
            part = part.reshape(arrays[name].shape)
            found[name] = part if part.shape or isinstance(part, Tensor) else part[()]
    return trees.unflatten(structure, [found[name] for name in names])


def broadcast_parameters(
    parameters: Module | Parameter | Iterable[Parameter] | Mapping[Any, Parameter], root: int = 0
) -> None:
    """Overwrite weights, on every rank, with the values that they have on one rank.

    Args:
        parameters: A Module, whose buffers are sent too, or one Parameter, an iterable of
            Parameters, or a dict of them.
        root: The rank whose values are sent.
    """
    if not 0 <= operator.index(root) < size():
        raise ValueError(f"root is {root}, but the ranks are 0 to {size() - 1}")
    by_key: Mapping[Any, Parameter]
    if isinstance(parameters, Module):
        by_key = dict(weights_and_buffers_among(members(parameters, Module)))
    elif isinstance(parameters, Mapping):
        by_key = parameters
    else:
        by_key = dict(enumerate([parameters] if isinstance(parameters, Tensor) else parameters))
    named = {f"weight {key!r}": by_key[key] for key in sorted(by_key, key=repr)}
    for name, p in named.items():
        if not isinstance(p, Parameter):
            raise TypeError(f"{name} is {p!r:.40}: pass a Module, or Parameters")
    _begin(f"broadcast_parameters from {root}", named)
    for p in named.values() if size() > 1 else ():
        p.assign(ranks.broadcast(p.data, root))
