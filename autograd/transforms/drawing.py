"""A backward graph as a table, as Graphviz text, and as a picture that needs no Graphviz."""

import dataclasses
import html
from collections.abc import Sequence

LIMIT = 150  # vertices; a larger graph is shown with one for all that have the same name
_COLOURS = {
    "leaf": "#d5ecd4",
    "func": "#e3ecf8",
    "hook": "#fdeccb",
    "graph": "#e7dcf5",
    "fake": "#f9d6d5",
    "root": "#e4e4e4",
}
_CHAR, _LINE, _PAD, _GAP = 7.3, 15, 8, 26  # pixels, for a monospace font of 12


@dataclasses.dataclass(eq=False)
class Vertex:
    kind: str
    name: str
    types: list[str]  # of its outputs
    inputs: list["Vertex"] = dataclasses.field(default_factory=list, repr=False)
    saved: int = 0  # bytes
    hooks: list[str] = dataclasses.field(default_factory=list)
    pruned: str | None = None  # why
    count: int = 1  # of the vertices that it stands for

    def title(self) -> str:
        return _printable(self.name) + (f" x {self.count:,}" if self.count > 1 else "")

    def notes(self) -> list[str]:
        hooks = [f"hooks: {_some(self.hooks)}"] if self.hooks else []
        fake = ["no rule: backward raises"] if self.kind == "fake" and not self.pruned else []
        return hooks + fake + ([f"pruned: {self.pruned}"] if self.pruned else [])

    def label(self) -> list[str]:
        saved = [f"saves {_size(self.saved)}"] if self.saved else []
        lines = [f"{self.title()} [{self.kind}]", _some(self.types), *saved, *self.notes()]
        return [line if len(line) <= 60 else line[:57] + "..." for line in lines if line]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _some(items: Sequence[str], most: int = 4) -> str:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return ", ".join([*map(_printable, items[:most]), *more])


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.1f} {' KMG'[power]}iB" if power else f"{count} B"


def _grouped(vertices: Sequence[Vertex]) -> list[Vertex]:
    """One vertex for each op, and for each leaf unless those are many too."""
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


class Graph:
    """`str()` is a table, `.dot()` is Graphviz text, and notebooks draw it."""

    def __init__(self, vertices: Sequence[Vertex], saved: int) -> None:
        nodes = [v for v in vertices if v.kind != "root"]
        pruned = sum(v.pruned is not None for v in nodes)
        self._summary = f"{len(nodes) - pruned:,} nodes, {pruned:,} pruned, {_size(saved)} saved"
        if len(vertices) > LIMIT:
            self._summary += "; summarised by name"
        self._vertices = _grouped(vertices) if len(vertices) > LIMIT else list(vertices)
        self._number = {v: k for k, v in enumerate(self._vertices)}

    def __repr__(self) -> str:
        rows = [["#", "kind", "name", "output", "inputs", "saved", "notes"]]
        for v, k in self._number.items():
            inputs = _some([str(self._number[x]) for x in v.inputs], 8)
            saved = _size(v.saved) if v.saved else ""
            rows.append([str(k), v.kind, v.title(), _some(v.types), inputs, saved])
            rows[-1].append("; ".join(v.notes()))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._summary])

    def dot(self) -> str:
        """The graph in Graphviz's language. An arrow points the way that the gradient goes."""
        lines = [
            "digraph backward {",
            f'  rankdir=BT; label="{self._summary}";',
            '  node [shape=box, fontname="monospace", fontsize=10];',
        ]
        for v, k in self._number.items():
            label = "\\n".join(
                line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
                for line in v.label()
            )
            style = "dashed" if v.pruned else f'filled, fillcolor="{_COLOURS[v.kind]}"'
            lines.append(f'  n{k} [label="{label}", style={style}];')
            for x in dict.fromkeys(v.inputs):
                dashed = " [style=dashed]" if v.pruned or x.pruned else ""
                lines.append(f"  n{k} -> n{self._number[x]}{dashed};")
        return "\n".join([*lines, "}"])

    def _repr_svg_(self) -> str:
        return _Picture(self._vertices).svg(self._summary)


@dataclasses.dataclass(eq=False)
class _Box:
    """A vertex's place in the picture, or that of an edge which passes through a row."""

    vertex: Vertex | None
    below: list["_Box"] = dataclasses.field(default_factory=list)
    x: float = 0  # of the middle
    top: float = 0
    width: float = 0
    height: float = 0


class _Picture:
    """Rows from the leaves down to the output, with each box above those that use it."""

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        row: dict[Vertex, int] = {}
        users: dict[Vertex, list[Vertex]] = {v: [] for v in vertices}
        loops = []  # only a summary has them
        for v in vertices:
            earlier = [x for x in dict.fromkeys(v.inputs) if x in row]
            loops += [(v, x) for x in v.inputs if x not in row and x is not v]
            row[v] = max([row[x] + 1 for x in earlier], default=0)
            for x in earlier:
                users[x].append(v)
        for v in reversed(vertices):
            row[v] = min([row[user] - 1 for user in users[v]], default=row[v])
        self.rows: list[list[_Box]] = [[] for _ in range(max(row.values()) + 1)]
        box = {v: _Box(v) for v in vertices}
        self.loops = [(box[v], box[x]) for v, x in loops]
        self.edges: list[list[_Box]] = []
        for v in vertices:
            lines = v.label()
            box[v].width = max(map(len, lines)) * _CHAR + 2 * _PAD
            box[v].height = len(lines) * _LINE + _PAD
            self.rows[row[v]].append(box[v])
            for user in users[v]:
                path = [box[v], *[_Box(None) for _ in range(row[v] + 1, row[user])], box[user]]
                for k, each in enumerate(path[:-1]):
                    each.below.append(path[k + 1])
                    self.rows[row[v] + k] += [each] if k else []
                self.edges.append(path[::-1])
        self._place()

    def _place(self) -> None:
        for row in reversed(self.rows):
            wanted = {b: sum(c.x for c in b.below) / len(b.below) for b in row if b.below}
            row.sort(key=lambda b: wanted.get(b, 1e9))
            end = min([x - b.width / 2 for b, x in wanted.items()], default=0)
            for b in row:
                b.x = max(end + b.width / 2, wanted.get(b, end))
                end = b.x + b.width / 2 + _GAP
            shift = sum(wanted[b] - b.x for b in wanted) / max(len(wanted), 1)
            for b in row:
                b.x += shift
        boxes = [b for row in self.rows for b in row]
        left = min(b.x - b.width / 2 for b in boxes) - _GAP
        self.height = float(_GAP // 2)
        for row in self.rows:
            tallest = max([b.height for b in row], default=0)
            for b in row:
                b.height = b.height or tallest
                b.x, b.top = b.x - left, self.height + (tallest - b.height) / 2
            self.height += tallest + _GAP
        self.width = max(b.x + b.width / 2 for b in boxes) + _GAP

    def _arrow(self, path: Sequence[_Box], downwards: bool = False) -> str:
        ends = [(b.top, b.top + b.height)[:: -1 if downwards else 1] for b in path]
        steps = [f"M{path[0].x:.0f},{ends[0][0]:.0f}"]
        for k, b in enumerate(path[1:]):
            x, middle = path[k].x, (ends[k][0] + ends[k + 1][1]) / 2
            steps.append(f"C{x:.0f},{middle:.0f} {b.x:.0f},{middle:.0f} {b.x:.0f},")
            steps[-1] += f"{ends[k + 1][1]:.0f}" + ("" if b.vertex else f" V{b.top:.0f}")
        pruned = any(b.vertex and b.vertex.pruned for b in path)
        colour, side = "#999" if pruned else "#444", -6 if downwards else 6
        dashes = ' stroke-dasharray="4 3"' if pruned else ""
        tip = f"M{path[-1].x:.0f},{ends[-1][1]:.0f} l-4,{side} h8 z"
        line = f'<path d="{" ".join(steps)}" fill="none" stroke="{colour}"{dashes}/>'
        return f'{line}<path d="{tip}" fill="{colour}"/>'

    def svg(self, caption: str) -> str:
        width, height = max(self.width, len(caption) * _CHAR + 2 * _GAP), self.height + _LINE
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">',
            f'<rect width="{width:.0f}" height="{height:.0f}" fill="white"/>',
            *[self._arrow(path) for path in self.edges],
            *[self._arrow(path, path[0].top < path[1].top) for path in self.loops],
        ]
        for b in (b for row in self.rows for b in row):
            if (v := b.vertex) is not None:
                style = f'fill="{_COLOURS[v.kind]}" stroke="#444"'
                style = 'fill="white" stroke="#999" stroke-dasharray="4 3"' if v.pruned else style
                parts.append(
                    f'<rect x="{b.x - b.width / 2:.0f}" y="{b.top:.0f}" width="{b.width:.0f}" '
                    f'height="{b.height:.0f}" rx="5" {style}/>'
                )
                parts += [
                    f'<text x="{b.x:.0f}" y="{b.top + (k + 1) * _LINE:.0f}" text-anchor="middle" '
                    f'fill="{"#666" if v.pruned else "#111"}">{html.escape(line)}</text>'
                    for k, line in enumerate(v.label())
                ]
        parts.append(f'<text x="{_GAP}" y="{self.height:.0f}" fill="#444">{caption}</text>')
        return "\n".join([*parts, "</svg>"])
