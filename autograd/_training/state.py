"""State that changes at every step. It lies in Parameters, whose updates `jit` can compile."""

from typing import Any

import numpy as np

from autograd.core.parameter import Binding, Parameter
from autograd.core.tensor import ACTIVE, Tensor, enclosing
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.shape import to_device


class State(Parameter):
    """A Parameter that is no weight: an optimiser's moment, or a generator's place."""

    __slots__ = ()

    def __init__(self, array: Any) -> None:
        super().__init__(array, requires_grad=False)


def zeros_for(weight: Parameter, dtype: Any) -> State:
    """Zeros that take no memory until they are first written to. A copy of them would."""
    state = State(0)
    state.primal = backend.zeros(weight.shape, dtype, weight.primal)
    state.aliasing = Binding(state)
    return state


def has_effect(what: str) -> None:
    """Tell any running `jit` that replaying its ops would not do the same."""
    for trace in enclosing(ACTIVE.get()):
        trace.side_effect(what)


def in_transform() -> bool:
    return ACTIVE.get() is not None


def device_of(x: Array) -> str:
    """As a string, which a CuPy array's own `.device` is not."""
    return x.device if isinstance(x, Tensor) else backend.device_of(x)


def placed(x: Array, like: Array) -> Array:
    """`x`, such as labels or a scalar, on the device where `like` is."""
    source, target = device_of(x), device_of(like)
    return x if source == target else to_device(x, target, source)


def move(parameters: list[Parameter], device: str) -> None:
    """Put all of `parameters` on `device`, or none of them. Each stays the same object."""
    moved = [(p, backend.to_device(p.primal, device)) for p in parameters if p.device != device]
    for parameter, array in moved:
        has_effect("it moves a Parameter to another device")
        parameter.primal = array
        parameter.aliasing.version += 1


def generator(seed: Any) -> np.random.Generator:
    """Without a seed it takes one from NumPy's global generator, so `np.random.seed` decides."""
    has_effect("it seeds a random generator")
    return np.random.default_rng(np.random.randint(2**31, size=4) if seed is None else seed)


def fresh_key(seed: Any) -> Any:
    """The state of a counter-based generator: two words of key, and a count of zero."""
    return np.array([*generator(seed).integers(2**32, size=2), 0], np.uint32)
