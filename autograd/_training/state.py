"""Training state other than weights. It is kept in Parameters, whose updates `jit` can compile."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.parameter import Binding, Parameter
from autograd.core.tensor import ACTIVE, Tensor, has_effect
from autograd.core.types import Array, DType, NDArray
from autograd.kernels import backend
from autograd.ops.shape import to_device

# Whatever `np.random.default_rng` takes.
Seed: TypeAlias = (
    int
    | np.integer
    | Sequence[int]
    | NDArray
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
)


class State(Parameter):
    """A Parameter that is not a weight, such as an optimiser's moment or a generator's counter."""

    __slots__ = ()

    def __init__(self, array: ArrayLike) -> None:
        super().__init__(array, requires_grad=False)


class Buffer(State):
    """State that belongs to a model as its weights do, such as a running mean."""

    __slots__ = ()


def zeros_for(weight: Parameter, dtype: DType) -> State:
    """Zeros of the weight's shape and on its device, which take no memory until a write."""
    state = State(0)  # The constructor would copy the zeros, and so allocate them.
    state.primal = backend.zeros(weight.shape, dtype, weight.primal)
    state.aliasing = Binding(state)
    return state


def in_transform() -> bool:
    return ACTIVE.get() is not None


def device_of(x: Array) -> str:
    """The device of `x` as a string. A CuPy array's own `.device` is an object."""
    return x.device if isinstance(x, Tensor) else backend.device_of(x)


def on_same_device(x: Array, other: Array) -> Array:
    """`x`, such as labels or a scalar, moved to the device of `other` if it is elsewhere."""
    source, target = device_of(x), device_of(other)
    return x if source == target else to_device(x, target, source)


def move(parameters: Sequence[Parameter], device: str) -> None:
    """Put all of `parameters` on `device`, or none of them. Each stays the same object."""
    moved = [(p, backend.to_device(p.primal, device)) for p in parameters if p.device != device]
    for parameter, array in moved:
        has_effect("it moves a Parameter to another device")
        parameter.primal = array
        parameter.aliasing.version += 1


def generator(seed: Seed | None) -> np.random.Generator:
    """A generator. Without a seed, it takes one from NumPy's global state (`np.random.seed`)."""
    has_effect("it seeds a random generator")
    return np.random.default_rng(np.random.randint(2**31, size=4) if seed is None else seed)


def fresh_key(seed: Seed | None) -> NDArray:
    """The state of a counter-based generator: two words of key, and a count of zero."""
    return np.array([*generator(seed).integers(2**32, size=2), 0], np.uint32)
