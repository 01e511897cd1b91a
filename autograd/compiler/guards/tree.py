"""Guards, and the tree that finds the first cache entry whose guards all hold.

Note [Guards]
-------------
A trace bakes in every value that the function read from anywhere but its array arguments. A guard
is a test that one such value is still the same. A program runs only while all of its guards hold.

    scale = 2.0                       program:  return multiply(%0, 2.0)
    def f(x):                ==>      guards:   f.__code__ is unchanged
        return x * scale                        scale == 2.0

After `scale = 3.0` the second guard fails, so `f` is traced again and gets a second entry. The
entries share their first guard and differ in the *key* of the second. The tree therefore tests the
first once, and uses the second as a switch:

    f.__code__ is unchanged -> scale -+- 2.0 -> the first entry
                                      +- 3.0 -> the second entry

`reach` finds the guards before the function runs. They are tested again right after the trace: one
that fails then shows a side effect, which no program would repeat. The guard can also `restore` the
old value, or `repair` the new one by taking the tracer's Tensors out of it.
"""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeAlias, TypeVar

from autograd.compiler.guards.codegen import Source

T = TypeVar("T")
Floats: TypeAlias = Sequence[float]  # A call's float arguments.
Convert: TypeAlias = Callable[[object], object]  # It takes the tracer's Tensors out of a value.
MISSING = object()  # The value of a variable, item or attribute that does not exist.


class Guard:
    """An expression that the function can read, and the `key` that it had before the trace."""

    identity: Hashable  # It is equal for guards that read the same expression.
    text: str  # The expression, for messages.
    key: Hashable  # It is equal for values that a program need not tell apart.
    nbytes = 0  # The size of the copies that it keeps.

    def probe(self, floats: Floats) -> Hashable:
        """The expression's key now. Only an `Answer` may run code of the user's for that."""
        raise NotImplementedError

    def remember(self) -> None:
        """Take the expression's present value as the one to test against."""
        self.key = self.probe(())

    def holds(self, floats: Floats) -> bool:
        return bool(self.probe(floats) == self.key)

    def shortcut(self, source: Source) -> str:
        """The source of a quick test that passes only if the guard holds. It may raise."""
        return "False"

    def repair(self, plain: Convert) -> None:
        """Replace the value that the traced call stored here by its counterpart without `jit`."""

    def restore(self) -> None:
        """Undo what the traced call did here."""

    def __str__(self) -> str:
        return f"{self.text} is unchanged"


class FloatArgument(Guard):
    """The value of a float argument that the program has as a constant."""

    def __init__(self, position: int, value: float, text: str) -> None:
        self.identity, self.text, self.key = (float, position), text, value.hex()
        self.position, self.value = position, value

    def probe(self, floats: Floats) -> Hashable:
        return floats[self.position].hex()

    def shortcut(self, source: Source) -> str:
        return source.fill("floats[{}] == {}", self.position, self.value) if self.value else "False"

    def __str__(self) -> str:
        return f"{self.text} == {self.value!r}"


def _conjunction(guards: Sequence[Guard]) -> Callable[[Floats], bool]:
    """One generated function that tests all of `guards`, by their shortcuts if it can."""
    source = Source()
    tests = [f"({g.shortcut(source)} or {source.name(g.holds)}(floats))" for g in guards]
    slowly = source.name(lambda floats: all(guard.holds(floats) for guard in guards))
    lines = [f"try: return {' and '.join(tests) or True}"]
    return source.function("floats", [*lines, f"except Exception: return {slowly}(floats)"])


class GuardTree(Generic[T]):
    """A trie of entries, keyed by their guards; see Note [Guards].

    A node has the guards that all its entries share, and then branches on an expression's key. A
    node never changes, so a reader needs no lock.
    """

    __slots__ = ("_hold", "branches", "entry", "order", "shared")

    def __init__(self, shared: Sequence[Guard], entry: T | None, order: int) -> None:
        self.shared, self.entry, self.order = shared, entry, order
        # By a guard's identity: the guard, and the subtree for each of its keys.
        self.branches: dict[Hashable, tuple[Guard, dict[Hashable, GuardTree[T]]]] = {}
        self._hold: Callable[[Floats], bool] | None = None

    def with_entry(self, guards: Sequence[Guard], entry: T, order: int) -> "GuardTree[T]":
        """A new tree that has `entry` too. Among matching entries, the lowest `order` wins."""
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
