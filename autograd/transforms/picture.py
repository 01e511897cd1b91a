"""Lays a backward graph out in rows and draws it as SVG, so that no Graphviz is needed."""

import dataclasses
import html
from collections.abc import Sequence

from autograd.transforms.vertices import COLOURS, Vertex

# In pixels, for a monospace font of size 12: a character's width, a line's height, the padding
# within a box, and the gap between boxes.
_CHAR, _LINE, _PAD, _GAP = 7.3, 15, 8, 26


@dataclasses.dataclass(eq=False)
class _Box:
    """The rectangle of a vertex or, if `vertex` is None, of an edge that passes through a row."""

    vertex: Vertex | None
    below: list["_Box"] = dataclasses.field(default_factory=list)
    x: float = 0  # The horizontal position of its middle.
    top: float = 0
    width: float = 0
    height: float = 0


class Picture:
    """Rows from the leaves down to the output, with each box above those that use it."""

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        row: dict[Vertex, int] = {}
        users: dict[Vertex, list[Vertex]] = {v: [] for v in vertices}
        loops = []  # Edges that lead back up. Only a summary has any.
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
        self._lay_out()

    def _lay_out(self) -> None:
        """Put each box as near as it fits to the middle of its users, and stack the rows."""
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
        """The SVG of a curve through the boxes of `path`, with a tip at the last."""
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
                style = f'fill="{COLOURS[v.kind]}" stroke="#444"'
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
