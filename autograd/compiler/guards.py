"""Guards, and the tree that finds the first entry whose guards all hold."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from autograd.kernels import backend

T = TypeVar("T")
MISSING: Any = object()  # what a failed fetch gives
ATOMS = frozenset({type(None), bool, int, str, bytes, type(...), range})


def key_of(x: Any) -> Hashable:
    """Equal for values that no code can tell apart. An object must be kept alive beside its key."""
    kind: Any = type(x)
    if kind in ATOMS:
        return kind, x
    if kind is float or kind is complex or kind is slice:
        return kind, repr(x)
    if kind is tuple:
        return kind, *map(key_of, x)
    if isinstance(x, np.generic):
        return kind, x.tobytes()
    return (kind, str(x)) if isinstance(x, np.dtype) else id(x)


class Contents:
    """An array's key: equal while it has the same bytes."""

    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = array

    def __hash__(self) -> int:
        return hash(self.array.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contents) and backend.same_bytes(self.array, other.array)


class Expression(NamedTuple):
    """Something outside the function that it can read. `probe(floats)` gives its key.

    `floats` are the call's float arguments.
    """

    identity: Hashable  # equal for expressions that read the same thing
    text: str
    probe: Callable[[Sequence[float]], Hashable]


class Guard(NamedTuple):
    expression: Expression
    key: Hashable
    wanted: str  # the check in words

    def holds(self, floats: Sequence[float]) -> bool:
        return bool(self.expression.probe(floats) == self.key)

    def __str__(self) -> str:
        return f"{self.expression.text} {self.wanted}"


class GuardTree(Generic[T]):
    """Entries share their common prefix, so each expression on the way is probed once.

    A reader needs no lock: `insert` only ever adds.
    """

    __slots__ = ("branches", "entry", "order")

    def __init__(self) -> None:
        self.entry: T | None = None
        self.order = 0
        self.branches: list[tuple[Callable[..., Hashable], dict[Hashable, GuardTree[T]], Any]] = []

    def insert(self, guards: Sequence[Guard], entry: T, order: int) -> None:
        node = self
        for (identity, _, probe), key, _ in guards:
            children = next((found for _, found, same in node.branches if same == identity), None)
            if children is None:
                children = {}
                node.branches.append((probe, children, identity))
            node = children.setdefault(key, GuardTree())
        if node.entry is None:
            node.order, node.entry = order, entry

    def find(self, floats: Sequence[float]) -> "GuardTree[T] | None":
        """The node of the matching entry with the lowest order."""
        node: Any = self
        while node.entry is None and len(node.branches) == 1:
            probe, children, _ = node.branches[0]
            node = children.get(probe(floats))
            if node is None:
                return None
        best = None if node.entry is None else node
        for probe, children, _ in node.branches:
            child = children.get(probe(floats))
            found = None if child is None else child.find(floats)
            if found is not None and (best is None or found.order < best.order):
                best = found
        return best
