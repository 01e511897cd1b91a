import ast
import graphlib
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# In each package, a part imports only itself and the parts before it. At the top level, whatever
# is not listed is a client of the layers, and comes last. Below it, such a module is left to the
# test for cycles.
ORDER = {
    "autograd": """kernels _compiled core ops engine source compiler transforms overloads numpy
        scipy""",
    "autograd.kernels": "backend linalg plan cpu cuda",
    "autograd.ops": "families shape elementwise array reduce linalg signal",
    "autograd.engine": "mutation batching differentiating reverse forward custom_rules nans",
    "autograd.compiler": "ir passes guards capture loops autodiff lower scans staging driver",
}
INTERNAL = ORDER["autograd"].split()[:9]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "autograd" else ("autograd", *parts))


SOURCES = {
    module_name(path): path
    for folder in ("autograd", "kernels")
    for path in sorted(ROOT.glob(f"{folder}/**/*.py"))
    if path != ROOT / "autograd" / "kernels.py"  # It only points at the folder.
}
MODULES = {name.removesuffix(".__init__") for name in SOURCES}


def imports(name, source):
    """Our modules that `source` imports, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            targets = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = name.split(".")[: -node.level] if node.level else []
            base += [node.module] if node.module else []
            targets = [".".join([*base, alias.name]) for alias in node.names]
        else:
            continue
        for target in targets:
            while target and target not in MODULES:
                target = target.rpartition(".")[0]
            if target:
                yield target


def rank(name, package):
    parts = ORDER[package].split()
    part = name.removeprefix(package + ".").split(".")[0]
    if part in parts:
        return parts.index(part)
    return len(parts) if package == "autograd" else None


def wrong_way(name, source):
    found = set()
    for target in imports(name, source):
        for package in ORDER:
            if name.startswith(package + ".") and (target + ".").startswith(package + "."):
                own, other = rank(name, package), rank(target, package)
                if own is not None and other is not None and other > own:
                    found.add(target)
    return found


def cycle_in(sources):
    graph = {
        name.removesuffix(".__init__"): set(imports(name, text)) for name, text in sources.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_imports_point_one_way():
    found = {name: wrong_way(name, path.read_text()) for name, path in SOURCES.items()}
    assert {name: targets for name, targets in found.items() if targets} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import autograd",
        "from autograd import engine",
        "def f(): from ..engine import batching",
        "from autograd.ops.linalg.matmul import matmul",
    ],
)
def test_an_import_the_wrong_way_would_be_seen(line):
    assert wrong_way("autograd.ops.shape", line)


def test_modules_form_no_cycle():
    assert cycle_in({name: path.read_text() for name, path in SOURCES.items()}) is None


def test_a_cycle_would_be_seen():
    sources = {name: path.read_text() for name, path in SOURCES.items()}
    sources["autograd.core.op"] += "\nif TYPE_CHECKING: from autograd.core.tensor import Tensor"
    assert "autograd.core.op" in cycle_in(sources)


def test_every_module_says_what_it_is_for():
    assert [
        n for n, path in SOURCES.items() if not ast.get_docstring(ast.parse(path.read_text()))
    ] == []


def test_folders_of_tests_mirror_the_source():
    across_the_source = {"compat", "gpu", "releases"}
    folders = {
        path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")
    }
    names = {
        ".".join(("autograd", *f.parts)) for f in folders if f.parts[0] not in across_the_source
    }
    assert names - MODULES == set()


def test_public_modules_say_what_they_export():
    public = [name for name in MODULES if "._" not in name]
    public = [name for name in public if [*name.split("."), ""][1] not in INTERNAL]
    assert {"autograd", "autograd.testing"} <= set(public)
    for name in public:
        module = importlib.import_module(name)
        assert "__all__" in vars(module), name
        assert [each for each in module.__all__ if not hasattr(module, each)] == [], name
