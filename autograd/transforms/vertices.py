"""The vertices of a backward graph as `graph` shows it, and their text."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, TypeAlias

VertexKind: TypeAlias = Literal["leaf", "func", "hook", "graph", "fake", "root"]

LIMIT = 150  # In a graph with more vertices, those with the same name are shown as one.
COLOURS = {
    "leaf": "#d5ecd4",
    "func": "#e3ecf8",
    "hook": "#fdeccb",
    "graph": "#e7dcf5",
    "fake": "#f9d6d5",
    "root": "#e4e4e4",
}


@dataclasses.dataclass(eq=False)
class Vertex:
    """An input, one call of an op, or the output."""

    kind: VertexKind
    name: str
    types: list[str]  # The dtype and shape of each output.
    inputs: list["Vertex"] = dataclasses.field(default_factory=list, repr=False)
    saved: int = 0  # The bytes of its residuals.
    hooks: list[str] = dataclasses.field(default_factory=list)
    pruned: str | None = None  # Why no gradient reaches it, if none does.
    count: int = 1  # The number of vertices that it stands for in a summary.

    def title(self) -> str:
        return _printable(self.name) + (f" x {self.count:,}" if self.count > 1 else "")

    def notes(self) -> list[str]:
        hooks = [f"hooks: {abridged(self.hooks)}"] if self.hooks else []
        fake = ["no rule: backward raises"] if self.kind == "fake" and not self.pruned else []
        return hooks + fake + ([f"pruned: {self.pruned}"] if self.pruned else [])

    def label(self) -> list[str]:
        """The lines of text in its box."""
        saved = [f"saves {format_bytes(self.saved)}"] if self.saved else []
        lines = [f"{self.title()} [{self.kind}]", abridged(self.types), *saved, *self.notes()]
        return [line if len(line) <= 60 else line[:57] + "..." for line in lines if line]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def abridged(items: Sequence[str], most: int = 4) -> str:
    """The first few items, and a count of the rest."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return ", ".join([*map(_printable, items[:most]), *more])


def format_bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.1f} {' KMG'[power]}iB" if power else f"{count} B"


def grouped(vertices: Sequence[Vertex]) -> list[Vertex]:
    """A summary with one vertex for each name. If there are many leaves, they are merged too."""
    groups: dict[tuple[str, str, str | None], Vertex] = {}
    many = sum(v.kind == "leaf" for v in vertices) > LIMIT // 3
    group_of = {}
    for v in vertices:
        name = v.name
        if many and v.kind == "leaf":
            name = "weights" if name.startswith("weight") else "arguments"
        blank = Vertex(v.kind, name, [], pruned=v.pruned, count=0)
        group = group_of[v] = groups.setdefault((v.kind, name, v.pruned), blank)
        group.count, group.saved = group.count + 1, group.saved + v.saved
        group.types += v.types
        group.hooks += v.hooks
        group.inputs += [group_of[x] for x in v.inputs]
    for group in groups.values():
        group.types, group.hooks = list(dict.fromkeys(group.types)), [*dict.fromkeys(group.hooks)]
        group.inputs = list(dict.fromkeys(group.inputs))
    return list(groups.values())
