"""The programs of one function, found by signature, then by guards, then by branch outcomes."""

import itertools
import threading
from collections.abc import Hashable, Sequence

from autograd.compiler.driver.calls import Path
from autograd.compiler.driver.sized import Sized
from autograd.compiler.guards.tree import Floats, Guard, GuardTree
from autograd.compiler.ir.program import Diverged

LIMIT = 128  # The most entries for one function.
MAX_PATHS = 64  # The most programs in one entry.
BYTES = 256 << 20  # The most memory for copies of captured arrays, and for constants.
_ALWAYS_KEPT = 4  # This many entries are kept, however large they are.


class Entry:
    """The programs that serve one signature for as long as `guards` hold.

    There is one of `paths` for each sequence of branch outcomes so far. A call that fits none is
    traced to make another, unless there is a `reason` to run it eagerly.
    """

    def __init__(self, key: Hashable, guards: Sequence[Guard], summary: dict[str, str]) -> None:
        self.key, self.guards, self.summary = key, guards, summary
        self.paths: list[Path] = []
        self.latest: Path | None = None  # The path that is tried first.
        self.reason: str | None = None
        self.floats: Sequence[int] = ()  # The positions of the float arguments that are inputs.
        self.alive: object = None  # It holds the objects whose ids are in the key and the guards.
        self.nbytes = sum(guard.nbytes for guard in guards)
        self.has_sizes = False  # Whether any of its programs has Sizes.
        self.misfits = 0  # The calls whose sizes have fitted none of those.
        self.used = 0  # The cache's clock at its latest use.

    def add(self, path: Path) -> None:
        self.paths, self.latest = [path, *self.paths], path
        self.has_sizes |= isinstance(path.runnable, Sized)
        self.nbytes += path.nbytes

    def path_after(self, failed: Path, divergence: Diverged) -> Path | None:
        """A path that agrees with `failed` before the divergence, and has the new outcome there."""
        start = (*failed.outcomes[: divergence.branch], divergence.outcome)
        return next((path for path in self.paths if path.outcomes[: len(start)] == start), None)


class Cache:
    """The entries of one function. The least recently used ones make room for new ones."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._trees: dict[Hashable, GuardTree[Entry]] = {}
        self._lock = threading.Lock()
        self._clock = itertools.count(1)

    def find(self, key: Hashable, floats: Floats) -> Entry | None:
        tree = self._trees.get(key)
        node = None if tree is None else tree.find(floats)
        if node is None or (entry := node.entry) is None:
            return None
        entry.used = next(self._clock)
        return entry

    def add(self, entry: Entry) -> None:
        with self._lock:
            entry.used = next(self._clock)
            entries = [*self.entries, entry]
            if len(entries) <= LIMIT and sum(each.nbytes for each in entries) <= BYTES:
                self.entries = entries
                _insert(self._trees, entry, len(entries))
                return
            # A quarter of the entries is dropped at once, because the trees must then be rebuilt.
            recent = sorted(entries, key=lambda each: -each.used)[: LIMIT * 3 // 4]
            totals = itertools.accumulate(each.nbytes for each in recent)
            kept = set(recent[: max(_ALWAYS_KEPT, sum(total <= BYTES for total in totals))])
            self.entries = [each for each in entries if each in kept]
            trees: dict[Hashable, GuardTree[Entry]] = {}
            for order, each in enumerate(self.entries):
                _insert(trees, each, order)
            self._trees = trees


def _insert(trees: dict[Hashable, GuardTree[Entry]], entry: Entry, order: int) -> None:
    tree = trees.get(entry.key) or GuardTree(entry.guards, None, 0)
    trees[entry.key] = tree.with_entry(entry.guards, entry, order)
