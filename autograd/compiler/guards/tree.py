"""Guards, and the tree that finds the first entry whose guards all hold."""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from autograd.compiler.guards.codegen import Source

T = TypeVar("T")
Floats = Sequence[float]  # a call's float arguments
Convert = Callable[[Any], Any]
MISSING: Any = object()  # what a failed fetch gives


class Guard:
    """An expression that the function can read, and the `key` that it had before the trace."""

    identity: Hashable  # equal for guards that read the same thing
    text: str
    key: Hashable
    nbytes = 0  # of the copies that it keeps

    def probe(self, floats: Floats) -> Hashable:
        """The expression's key now. It runs none of the user's code."""
        raise NotImplementedError

    def remember(self) -> None:
        self.key = self.probe(())

    def holds(self, floats: Floats) -> bool:
        return bool(self.probe(floats) == self.key)

    def shortcut(self, source: Source) -> str:
        """A cheap test that can pass only if the guard holds. It may raise."""
        return "False"

    def repair(self, plain: Convert) -> None:
        """Replace what the traced call stored here by what an eager one would have."""

    def restore(self) -> None:
        """Undo what the traced call did here."""

    def __str__(self) -> str:
        return f"{self.text} is unchanged"


class FloatArgument(Guard):
    def __init__(self, place: int, value: float, text: str) -> None:
        self.identity, self.text, self.key = (float, place), text, value.hex()
        self.place, self.value = place, value

    def probe(self, floats: Floats) -> Hashable:
        return floats[self.place].hex()

    def shortcut(self, source: Source) -> str:
        return source.fill("floats[{}] == {}", self.place, self.value) if self.value else "False"

    def __str__(self) -> str:
        return f"{self.text} == {self.value!r}"


def _conjunction(guards: Sequence[Guard]) -> Callable[[Floats], bool]:
    source = Source()
    tests = [f"({g.shortcut(source)} or {source.name(g.holds)}(floats))" for g in guards]
    slowly = source.name(lambda floats: all(guard.holds(floats) for guard in guards))
    lines = [f"try: return {' and '.join(tests) or True}"]
    return source.function("floats", [*lines, f"except Exception: return {slowly}(floats)"])


class GuardTree(Generic[T]):
    """Entries share their common prefix, so each expression on the way is probed once.

    A node has the guards that all its entries share, and then branches by an expression's key. It
    never changes, so a reader needs no lock.
    """

    __slots__ = ("_hold", "branches", "entry", "order", "shared")

    def __init__(self, shared: Sequence[Guard], entry: T | None, order: int) -> None:
        self.shared, self.entry, self.order = shared, entry, order
        self.branches: dict[Hashable, tuple[Guard, dict[Hashable, GuardTree[T]]]] = {}
        self._hold: Callable[[Floats], bool] | None = None

    def with_entry(self, guards: Sequence[Guard], entry: T, order: int) -> "GuardTree[T]":
        same = 0
        for ours, theirs in zip(self.shared, guards, strict=False):
            if ours.identity != theirs.identity or ours.key != theirs.key:
                break
            same += 1
        if same == len(self.shared):
            node = copy.copy(self)
        else:
            fork, rest = (
                self.shared[same],
                GuardTree(self.shared[same + 1 :], self.entry, self.order),
            )
            rest.branches = self.branches
            node = GuardTree(self.shared[:same], None, 0)
            node.branches = {fork.identity: (fork, {fork.key: rest})}
        if same < len(guards):
            guard, later = guards[same], guards[same + 1 :]
            children = dict(node.branches.get(guard.identity, (guard, {}))[1])
            child = children.get(guard.key) or GuardTree(later, None, 0)
            children[guard.key] = child.with_entry(later, entry, order)
            node.branches = {**node.branches, guard.identity: (guard, children)}
        elif node.entry is None:
            node.entry, node.order = entry, order
        return node

    def find(self, floats: Floats) -> "GuardTree[T] | None":
        """The node of the matching entry with the lowest order."""
        if self.shared:
            hold = self._hold
            if hold is None:
                hold = self._hold = _conjunction(self.shared)
            if not hold(floats):
                return None
        if not self.branches:
            return self
        best = None if self.entry is None else self
        for guard, children in self.branches.values():
            child = children.get(guard.probe(floats))
            found = None if child is None else child.find(floats)
            if found is not None and (best is None or found.order < best.order):
                best = found
        return best
