"""Finds the random generators that a function can reach, so that a second run draws the same."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from autograd.core import objects

GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
NUMPY_GENERATORS = (np.random.Generator, np.random.RandomState)
# These take their seed from the system unless they are given one.
GENERATOR_MAKERS = tuple(
    getattr(np.random, name)
    for name in "default_rng RandomState SeedSequence MT19937 PCG64 PCG64DXSM Philox SFC64".split()
)
# One of `GENERATORS`, or the module `random` or `np.random`, which stands for its global generator.
Generator: TypeAlias = (
    np.random.Generator
    | np.random.BitGenerator
    | np.random.RandomState
    | random.Random
    | ModuleType
)
State: TypeAlias = Any  # Each kind of generator has its own form.


def bits_of(generator: Generator) -> object:
    """What holds the state of `generator`. Several generators can share that."""
    generator = np.random.normal.__self__ if generator is np.random else generator  # type: ignore[attr-defined]
    return getattr(generator, "bit_generator", generator)


def state_of(generator: Generator) -> State:
    if isinstance(generator, np.random.Generator):
        generator = generator.bit_generator
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    if isinstance(generator, random.Random) or generator is random:
        return generator.getstate()
    return generator.get_state(False)


def restore(generator: Generator, state: State) -> None:
    if isinstance(generator, np.random.Generator):
        generator = generator.bit_generator
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, random.Random) or generator is random:
        generator.setstate(state)
    else:
        generator.set_state(state)


def same_state(a: State, b: State) -> bool:
    if isinstance(a, dict):
        return all(same_state(a[key], b[key]) for key in a)
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)


@contextlib.contextmanager
def rewound(generators: Sequence[Generator]) -> Iterator[None]:
    """Afterwards, put each generator back where it was."""
    states = list(map(state_of, generators))
    try:
        yield
    finally:
        for pair in zip(generators, states, strict=True):
            restore(*pair)


class Draws:
    """The states, at its creation, of the global generators and of those that `roots` reach.

    The search is bounded, so a caller must still check that its second run was the same.
    """

    def __init__(self, *roots: object) -> None:
        found = objects.walk(
            roots, lambda x: () if isinstance(x, GENERATORS) else objects.usable_by(x)
        )
        generators: list[Generator] = [
            np.random,
            random,
            *[x for x in found if isinstance(x, GENERATORS)],
        ]
        usable = [each for each in generators if not isinstance(each, random.SystemRandom)]
        self.states = [(each, state_of(each)) for each in usable]

    def keep_used(self) -> None:
        """Forget the generators that have not been drawn from since."""
        self.states = [pair for pair in self.states if not same_state(state_of(pair[0]), pair[1])]

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        """Draw the same numbers once more, and leave each generator where it is now."""
        with rewound([each for each, _ in self.states]):
            for pair in self.states:
                restore(*pair)
            yield
