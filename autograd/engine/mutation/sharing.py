"""Reads plain arrays that hold tracked values, so that views of one array stay views of it."""

import itertools
from collections.abc import Iterable

from autograd.core.tensor import has_effect
from autograd.core.types import Array, NDArray
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.grids import as_slices
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem
from autograd.ops.shape import inverse, transpose


def read_together(arrays: Iterable[NDArray]) -> dict[int, Array]:
    """By id, a view of one Tensor for each of the `arrays` that share an owner's tracked memory.

    Where no such views exist, `jit` is told to run the function eagerly, and the arrays stay
    as they are. They get their values when its trace closes.
    """
    groups: dict[int, dict[int, NDArray]] = {}
    for x in arrays:
        if x.size and (shadow := buffers.shadow_of(x)) is not None:
            groups.setdefault(id(shadow), {})[id(x)] = x
    found: dict[int, Array] = {}
    for group in groups.values():
        if not any(itertools.starmap(backend.overlap, itertools.combinations(group.values(), 2))):
            continue
        owner = backend.owner_of(next(iter(group.values())))
        is_like_owner = all(
            type(x) is type(owner) and x.dtype == owner.dtype for x in group.values()
        )
        if is_like_owner and owner.flags.forc and backend.is_buffer(owner):
            owner = owner if owner.flags.c_contiguous else owner.T
            whole = buffers.snapshot(owner)
            parts = {key: _part(whole, owner, x) for key, x in group.items()}
            if not any(part is None for part in parts.values()):
                found.update(parts)  # type: ignore[arg-type]
                continue
        has_effect("it returns arrays that share memory in a way that no slice gives")
        found.update(group)
    return found


def _part(whole: Array, owner: NDArray, x: NDArray) -> Array | None:
    """The view of `whole` that `x` is of `owner`, which is in C order."""
    first, rest = divmod(backend.address_of(x) - backend.address_of(owner), x.itemsize)
    if rest or not backend.is_writable(x) or any(step % x.itemsize for step in x.strides):
        return None
    if x.flags.c_contiguous:
        flat = views.reshaped(whole, (owner.size,))
        return views.reshaped(views.view(getitem, flat, (slice(first, first + x.size),)), x.shape)
    steps = [step // x.itemsize for step in x.strides]
    if (sliced := as_slices(owner.shape, first, x.shape, steps)) is None:
        return None
    part = views.view(getitem, whole, sliced[0])
    return views.reshaped(views.view(transpose, part, inverse(sliced[1])), x.shape)
