"""The programs of one function, found by signature, then by guards, then by branch outcomes."""

import itertools
import threading
from collections.abc import Hashable, Sequence
from typing import Any

from autograd.compiler.calls import Path
from autograd.compiler.guards import Guard, GuardTree

LIMIT = 128  # entries
MAX_PATHS = 64  # in one entry


class Entry:
    """What to do while `guards` hold: run one of `paths`, or run eagerly for `reason`."""

    def __init__(self, key: Hashable, guards: Sequence[Guard], summary: dict[str, str]) -> None:
        self.key, self.guards, self.summary = key, guards, summary
        self.paths: list[Path] = []  # the one that ran last comes first
        self.reason: str | None = None
        self.floats: Sequence[int] = ()  # the float arguments that are inputs
        self.alive: Any = None  # whatever the key and the guards know by its id
        self.captured: Sequence[Any] = ()
        self.used = 0

    def path_after(self, failed: Path, place: int, outcome: Any) -> Path | None:
        """A path that agrees with `failed` up to its branch at `place`, and has `outcome` there."""
        start = (*failed.outcomes[:place], outcome)
        return next((path for path in self.paths if path.outcomes[: place + 1] == start), None)


class Cache:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._trees: dict[Hashable, GuardTree[Entry]] = {}
        self._lock = threading.Lock()
        self._clock = itertools.count(1)

    def find(self, key: Hashable, floats: Sequence[float]) -> Entry | None:
        tree = self._trees.get(key)
        node = None if tree is None else tree.find(floats)
        if node is None or node.entry is None:
            return None
        node.entry.used = next(self._clock)
        return node.entry

    def add(self, entry: Entry) -> None:
        with self._lock:
            entry.used = next(self._clock)
            self.entries = [*self.entries, entry]
            if len(self.entries) <= LIMIT:
                self._insert(self._trees, entry, len(self.entries))
                return
            # A quarter at once, since the trees are then built anew.
            stale = sorted(self.entries, key=lambda each: each.used)[: LIMIT // 4]
            self.entries = [each for each in self.entries if each not in stale]
            trees: dict[Hashable, GuardTree[Entry]] = {}
            for order, each in enumerate(self.entries):
                self._insert(trees, each, order)
            self._trees = trees

    @staticmethod
    def _insert(trees: dict[Hashable, GuardTree[Entry]], entry: Entry, order: int) -> None:
        trees.setdefault(entry.key, GuardTree()).insert(entry.guards, entry, order)
