import ast
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# A layer imports only itself and those before it. Whatever is not listed is a client, and last.
LAYERS = ["kernels", "core", "ops", "engine", "compiler", "transforms", "numpy", "scipy"]
INTERNAL = LAYERS[:6]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "autograd" else ("autograd", *parts))


SOURCES = {
    module_name(path): path
    for folder in ("autograd", "kernels")
    for path in sorted(ROOT.glob(f"{folder}/**/*.py"))
    if path != ROOT / "autograd" / "kernels.py"  # it only points at the folder
}


def rank(name):
    layer = [*name.split("."), ""][1]
    return LAYERS.index(layer) if layer in LAYERS else len(LAYERS)


def imports(name, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = name.split(".")[: -node.level] if node.level else []
            base += [node.module] if node.module else []
            yield from (".".join([*base, alias.name]) for alias in node.names)


def wrong_way(name, source):
    ours = [target for target in imports(name, source) if target.split(".")[0] == "autograd"]
    return [target for target in ours if rank(target) > rank(name)]


def test_imports_point_one_way():
    found = {name: wrong_way(name, path.read_text()) for name, path in SOURCES.items()}
    assert {name: targets for name, targets in found.items() if targets} == {}


@pytest.mark.parametrize(
    "line", ["import autograd", "from autograd import engine", "def f(): from ..engine import tape"]
)
def test_an_import_the_wrong_way_would_be_seen(line):
    assert wrong_way("autograd.ops.shape", line)


def test_public_modules_say_what_they_export():
    names = [name.removesuffix(".__init__") for name in SOURCES]
    public = [name for name in names if rank(name) >= len(INTERNAL) and "._" not in name]
    assert {"autograd", "autograd.testing"} <= set(public)
    for name in public:
        module = importlib.import_module(name)
        assert "__all__" in vars(module), name
        assert [each for each in module.__all__ if not hasattr(module, each)] == [], name
