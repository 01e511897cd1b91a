"""Finds the first and last use of each thing in a straight line of steps.

The compiler asks this about the values of a program, and `memory` about the buffers of a plan.
Each describes a step by the things that the step reads or writes:

    last_uses([["a"], ["a", "b"], ["b"]]) == {"a": 1, "b": 2}
"""

from collections.abc import Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def last_uses(steps: Iterable[Iterable[T]]) -> dict[T, int]:
    """The position of the last step that uses each thing."""
    return {thing: position for position, step in enumerate(steps) for thing in step}


def first_uses(steps: Iterable[Iterable[T]]) -> dict[T, int]:
    """The position of the first step that uses each thing, in the order of those uses."""
    first: dict[T, int] = {}
    for position, step in enumerate(steps):
        for thing in step:
            first.setdefault(thing, position)
    return first
