"""The result of `graph`, which shows itself as a table, as Graphviz text or as a picture."""

from collections.abc import Sequence

from autograd.transforms.picture import Picture
from autograd.transforms.vertices import COLOURS, LIMIT, Vertex, abridged, format_bytes, grouped


class Graph:
    """A backward graph. `str()` is a table, `.dot()` is Graphviz text, and notebooks draw it."""

    def __init__(self, vertices: Sequence[Vertex], saved_bytes: int) -> None:
        nodes = [v for v in vertices if v.kind != "root"]
        pruned = sum(v.pruned is not None for v in nodes)
        size = format_bytes(saved_bytes)
        self._summary = f"{len(nodes) - pruned:,} nodes, {pruned:,} pruned, {size} saved"
        if len(vertices) > LIMIT:
            self._summary += "; summarised by name"
        self._vertices = grouped(vertices) if len(vertices) > LIMIT else list(vertices)
        self._number = {v: k for k, v in enumerate(self._vertices)}

    def __repr__(self) -> str:
        rows = [["#", "kind", "name", "output", "inputs", "saved", "notes"]]
        for v, k in self._number.items():
            inputs = abridged([str(self._number[x]) for x in v.inputs], 8)
            saved = format_bytes(v.saved) if v.saved else ""
            rows.append([str(k), v.kind, v.title(), abridged(v.types), inputs, saved])
            rows[-1].append("; ".join(v.notes()))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._summary])

    def dot(self) -> str:
        """Write the graph in Graphviz's language.

        Returns:
            The text of a `digraph`, whose arrows point the way that the gradient goes.
        """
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
            style = "dashed" if v.pruned else f'filled, fillcolor="{COLOURS[v.kind]}"'
            lines.append(f'  n{k} [label="{label}", style={style}];')
            for x in dict.fromkeys(v.inputs):
                dashed = " [style=dashed]" if v.pruned or x.pruned else ""
                lines.append(f"  n{k} -> n{self._number[x]}{dashed};")
        return "\n".join([*lines, "}"])

    def _repr_svg_(self) -> str:
        return Picture(self._vertices).svg(self._summary)
