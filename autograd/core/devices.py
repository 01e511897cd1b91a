"""Brings an op's operands together on one GPU, or says why they cannot be."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from autograd.core.errors import PlaceError
from autograd.core.op import Kind, Op
from autograd.core.tensor import Tensor
from autograd.core.types import Array, OpArgument
from autograd.kernels import backend

R = TypeVar("R")


def device_or_none(x: object) -> str | None:
    """The name of the device that `x` is on, or None if it is no array."""
    if isinstance(x, Tensor):
        return x.device
    return backend.device_of(x) if backend.is_array(x) else None


def gpu_among(args: Sequence[object]) -> str | None:
    return next(
        (device for device in map(device_or_none, args) if device not in (None, "cpu")), None
    )


def beside_operands(
    fn: Callable[..., R], args: Sequence[object], kwargs: Mapping[str, object]
) -> R:
    """Call `fn` on the GPU of its operands, since it may work on plain arrays between its ops."""
    with backend.using(_first_gpu([args, kwargs]) or "cpu"):
        return fn(*args, **kwargs)


def elsewhere(args: Sequence[object]) -> bool:
    """Whether the first GPU among `args` is not the current one."""
    gpu = _first_gpu(args) if backend.gpu_in_use() else None
    return gpu is not None and gpu != backend.full_name("cuda")


def _first_gpu(x: object, depth: int = 5) -> str | None:
    if not isinstance(x, list | tuple | dict):
        return gpu_among([x])
    items = (x.values() if isinstance(x, dict) else x) if depth else ()
    return next(filter(None, (_first_gpu(item, depth - 1) for item in items)), None)


def mixed(name: str, one: str, other: str) -> PlaceError:
    """The error for operands of the function `name` that are on the devices `one` and `other`."""
    target = other if one == "cpu" else one
    return PlaceError(
        f"{name} got one array on {one} and another on {other}. Move one of them: "
        f"t.to({target!r}) for a Tensor, or autograd.Tensor(array).to({target!r})."
    )


def on_device_of(x: Array, model: object, name: str) -> Array:
    """`x`, a derivative that the user gave for `model`, on the device of `model`.

    A scalar is moved there. A larger array on another device is an error that mentions `name`.
    """
    here, there = device_or_none(x) or "cpu", device_or_none(model) or "cpu"
    if here == there:
        return x
    if x.shape:
        raise mixed(name, there, here)
    return x.to(there) if isinstance(x, Tensor) else backend.to_device(x, there)


def gathered(op: Op, args: Sequence[OpArgument], gpu: str) -> list[OpArgument]:
    """`args`, with the host's single numbers, indices and masks moved to `gpu`.

    Any other array that is not on `gpu` is an error, because data is never moved unasked.
    """
    found = list(args)
    for k, x in enumerate(args):
        device = device_or_none(x)
        if type(x) is bool and Kind.SELECTION in op.kind:
            found[k] = np.bool_(x)  # CuPy's `where` takes no Python bool as its condition.
        if device is None or device == gpu:
            continue
        is_data = x.dtype.kind in "fc" or op.differentiable(k) or op.call is op.forward
        if device != "cpu" or (x.size > 1 and is_data):
            raise mixed(op.label(args), gpu, device)
        if isinstance(x, Tensor):
            found[k] = x.to(gpu)
        elif op.call is op.forward and op.elementwise and not x.shape:
            found[k] = np.asarray(x)[()]  # CuPy's ufuncs take a scalar by value.
        else:
            found[k] = backend.to_device(x, gpu)
    return found
