import ast
import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import autograd as ag
from tests.pages import BLOCK, PAGES, ROOT, run_blocks
from tests.test_layout import SOURCES

NEEDS_NETWORK = {"finetune.py"}  # it has tests of its own
WITH_COMPILED_LOOPS = {"README.md", "loops.md", "speed.md"}  # Unrolling them would take longer.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name in WITH_COMPILED_LOOPS:
        monkeypatch.setenv("AUTOGRAD_NATIVE", "1")
    plt.switch_backend("agg")
    run_blocks(page)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [n for n, path in SOURCES.items() if ">>>" in path.read_text()])
def test_the_examples_in_docstrings_run(name):
    """The docstrings come from the source, since at run time some have SciPy's appended."""
    module = importlib.import_module(name.removesuffix(".__init__"))
    public = {each: getattr(m, each) for m in (ag, ag.nn) for each in m.__all__}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for node in ast.walk(ast.parse(SOURCES[name].read_text())):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            names = {**vars(module), **public, "np": np, "ag": ag, "autograd": ag}
            text = ast.get_docstring(node) or ""
            runner.run(doctest.DocTestParser().get_doctest(text, names, name, None, 0))
    assert runner.tries and not runner.failures


def check_digits(out):
    assert float(re.search(r"held-out accuracy: ([\d.]+)%", out)[1]) >= 96


def check_minimize(out):
    assert "successfully" in out and float(out.split()[-1]) < 1e-5


def check_simulation(out):
    pairs = re.findall(r"fitted ([\d.]+), true ([\d.]+)", out)
    assert len(pairs) == 2 and Path("simulation.png").stat().st_size > 10_000
    assert all(float(a) == pytest.approx(float(b), rel=0.05) for a, b in pairs)


def check_aquifer(out):
    assert float(re.search(r"true field: ([\d.]+)", out)[1]) > 0.95
    assert Path("aquifer.png").stat().st_size > 10_000


CHECKS = {
    "aquifer.py": check_aquifer,
    "digits.py": check_digits,
    "simulation.py": check_simulation,
    "minimize.py": check_minimize,
}
EXAMPLES = sorted({path.name for path in ROOT.glob("examples/*.py")} - NEEDS_NETWORK)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", [name])
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    out = capsys.readouterr().out
    assert out
    if name in CHECKS:
        CHECKS[name](out)


@pytest.mark.parametrize("module", ["", ".testing", ".nn", ".optim", ".distributed"])
def test_the_reference_lists_every_public_name(module):
    listed = set(re.findall(r"`(\w+)[`(]", (ROOT / "docs" / "reference.md").read_text()))
    assert set(importlib.import_module(f"autograd{module}").__all__) <= listed
