import re
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd as ag

X = np.ones((8, 3))


def rows(graph):
    """The table's rows, each as a dict by column."""
    header, *lines, _ = str(graph).splitlines()
    starts = [(m[0], m.start()) for m in re.finditer(r"\S+", header)]
    ends = [start for _, start in starts[1:]] + [None]
    columns = list(zip(starts, ends, strict=True))
    return [{name: line[a:b].strip() for (name, a), b in columns} for line in lines]


def by_name(graph):
    return {row["name"]: row for row in rows(graph)}


def test_kinds_shapes_and_edges():
    cube = ag.primitive(np.cbrt)
    cube.bprop(lambda x, out, dout: pytest.fail("there is no backward pass"))
    compiled = ag.jit(lambda x: np.sin(x) * 2)
    found = by_name(ag.graph(lambda x: ag.primitive(np.exp)(cube(compiled(x).T)), X))
    kinds = {"args[0]": "leaf", "jit": "graph", "transpose": "func", "cbrt": "hook", "exp": "fake"}
    assert {name: row["kind"] for name, row in found.items()} == {**kinds, "output": "root"}
    assert [row["inputs"] for row in found.values()] == ["", "0", "1", "2", "3", "4"]
    assert found["transpose"]["output"] == "float64 (3, 8)"


def test_saved_bytes_count_a_shared_array_once():
    graph = ag.graph(lambda x: np.sin(np.exp(x + 1)), X)
    found = by_name(graph)
    assert [found[name]["saved"] for name in ("add", "exp", "sin")] == ["", "192 B", "192 B"]
    assert str(graph).endswith("4 nodes, 0 pruned, 192 B saved")
    deep = ag.recompute(lambda x: np.sin(np.sin(np.sin(x))))
    assert str(ag.graph(deep, X)).endswith(" 192 B saved")


def test_weights_hooks_and_pruning():
    w, other, unused = (ag.Parameter(np.ones(3), name=name) for name in ("w", "other", "unused"))
    frozen = ag.Parameter(np.ones(3), name="frozen", requires_grad=False)

    def clip(g):
        pytest.fail("no hook fires")

    def loss(x):
        (y := x @ w).register_hook(clip)
        np.tanh(y)
        return y.sum() * np.exp(other).max() * float(frozen[0])

    w.register_hook(clip)
    found = by_name(ag.graph(loss, X, weights=[w, unused, frozen]))
    pruned = {name for name, row in found.items() if "pruned" in row["notes"]}
    assert pruned == {"weight other", "weight unused", "weight frozen", "exp", "max", "tanh"}
    assert {name for name, row in found.items() if "clip" in row["notes"]} == {"weight w", "matmul"}


def test_arguments_are_named_by_their_path():
    found = by_name(ag.graph(lambda p, n: p["a"] * p["b"][0] * n, {"a": 1.0, "b": [X]}, 3))
    assert {"args[0]['a']", "args[0]['b'][0]"} <= set(found) and "args[1]" not in found
    assert list(by_name(ag.graph(np.sin, ag.Parameter(X)))) == ["args[0]", "sin", "output"]


def test_names_are_escaped():
    name = 'a"]; <b> & \\\n\0'
    w = ag.Parameter(1.0, name=name)
    graph = ag.graph(lambda: w * 2, weights=w)
    assert len(rows(graph)) == 3
    labels = re.findall(r'^  n\d \[label="((?:[^"\\]|\\.)*)", style=[^\]]*\];$', graph.dot(), re.M)
    assert len(labels) == 3 and 'a\\"]; <b> &amp; \\\\' in labels[0]
    texts = [each.text for each in ElementTree.fromstring(graph._repr_svg_()).iter()]
    assert 'weight a"]; <b> & \\\\n\\x00 [leaf]' in texts


def test_a_huge_graph_is_summarised():
    weights = [ag.Parameter(1.0, name=f"w{k}") for k in range(2000)]

    def deep(x):
        for w in weights:
            x = np.sin(x * w)
        return x

    graph = ag.graph(deep, 1.0, weights=weights)
    assert {"sin x 2,000", "weights x 2,000"} <= set(by_name(graph)) and "6,001 nodes" in str(graph)
    assert len(graph.dot()) < 2000 and len(ElementTree.fromstring(graph._repr_svg_())) < 60


def test_boxes_in_the_picture_do_not_overlap():
    graph = ag.graph(lambda x, y: np.linalg.norm(np.cross(x, y)) + np.std(x @ y.T), X, X + 1)
    root = ElementTree.fromstring(graph._repr_svg_())
    boxes = [[float(e.get(k)) for k in ("x", "y", "width", "height")] for e in root if e.get("rx")]
    assert len(boxes) == len(rows(graph))
    for k, (x, y, width, height) in enumerate(boxes):
        assert 0 <= x <= float(root.get("width")) - width
        for a, b, w, h in boxes[:k]:
            assert x + width <= a or a + w <= x or y + height <= b or b + h <= y
