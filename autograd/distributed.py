"""Data parallelism over MPI: `mpiexec -n 4 python train.py`. Without `mpiexec` there is one rank.

Every rank must make the same calls in the same order. If they do not, or if one fails, the job ends
with a message.
"""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from autograd._training import ranks
from autograd._training.state import device_of
from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.nn import Module
from autograd.ops.shape import cast, clone

__all__ = ["all_gather", "all_reduce", "broadcast_parameters", "mean_gradients", "rank", "size"]


def rank() -> int:
    """Which process this is, from 0 to `size() - 1`."""
    return ranks.RANK


def size() -> int:
    """How many processes the job has."""
    return ranks.SIZE


def _sum(x: Array, call: str) -> Array:
    return ranks.summed(x, call) if size() > 1 else clone(x)


def _begin(function: str, arrays: Mapping[str, Array]) -> str:
    lines = [f"{function} with {name} of {ranks.describe(x)}" for name, x in arrays.items()]
    return ranks.begin(lines or [function]) if size() > 1 else ""


def _mean(x: Array, call: str) -> Array:
    if x.dtype.kind not in "fc":
        return _sum(cast(x, np.float64), call) / size()
    return _sum(x / size(), call)  # dividing first cannot overflow


def all_reduce(x: Any, op: str = "sum") -> Array:
    """The "sum" or the "mean" of `x` over the ranks, on each of them.

    A gradient through it is that of the sum of all ranks' losses, by this rank's `x`.
    """
    if op not in ("sum", "mean"):
        raise ValueError(f"op is {op!r}: give 'sum' or 'mean'")
    x = as_array(x)
    call = _begin(f"all_reduce({op!r})", {"x": x})
    x = cast(x, np.int64) if x.dtype.kind == "b" else x
    out = _sum(x, call) if op == "sum" else _mean(x, call)
    return out if out.shape or isinstance(out, Tensor) else out[()]


def all_gather(x: Any) -> Array:
    """Each rank's `x`, stacked along a new first axis. Its gradient is like `all_reduce`'s."""
    x = as_array(x)
    call = _begin("all_gather", {"x": x})
    return ranks.gathered(x, call) if size() > 1 else clone(x[None])


def _buckets(arrays: Mapping[str, Array], limit: int) -> Iterator[list[str]]:
    """The names, in groups of one dtype and place, which exceed `limit` bytes only if alone."""
    filling: dict[Any, tuple[list[str], int]] = {}
    for name, x in arrays.items():
        kind = x.dtype, device_of(x), isinstance(x, Tensor)  # so that a plain array stays one
        names, used = filling.get(kind, ([], 0))
        if names and used + x.nbytes > limit:
            yield names
            names, used = [], 0
        names.append(name)
        filling[kind] = names, used + x.nbytes
    yield from (names for names, _ in filling.values())


def mean_gradients(tree: Any, *, bucket_bytes: int = 2**24) -> Any:
    """The mean over the ranks of each array in `tree`. Small ones travel together, in buckets."""
    leaves, structure = trees.flatten(tree)
    names = trees.paths(structure, "tree")
    found = dict(zip(names, leaves, strict=True))
    # In the order of their names, since that of a dict may differ between the ranks.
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


def broadcast_parameters(parameters: Any, root: int = 0) -> None:
    """Give a Module's weights, or any collection of Parameters, the values they have on `root`."""
    if not 0 <= operator.index(root) < size():
        raise ValueError(f"root is {root}, but the ranks are 0 to {size() - 1}")
    if isinstance(parameters, Module):
        parameters = dict(parameters.named_parameters())
    elif not isinstance(parameters, Mapping):
        parameters = dict(enumerate([parameters] if isinstance(parameters, Tensor) else parameters))
    named = {f"weight {key!r}": parameters[key] for key in sorted(parameters, key=repr)}
    for name, p in named.items():
        if not isinstance(p, Parameter):
            raise TypeError(f"{name} is {p!r:.40}: pass a Module, or Parameters")
    _begin(f"broadcast_parameters from {root}", named)
    for p in named.values() if size() > 1 else ():
        p.assign(ranks.broadcast(p.data, root))
