"""Where the source of a function comes from, and what happens when it is missing or wrong."""

import ast
import linecache
import math
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import autograd as ag
from tests.source.language import check_gradient, followed, load

PROGRAM = """\
import math
import autograd as ag
def f(x):
    return math.sin(x)

print("slope", ag.grad(f)(0.0))
"""


def test_a_notebook_cell(monkeypatch):
    text = (
        "import math\nclass A:\n  def g(self, v): return math.sin(v)\nf = lambda x: A().g(x[0])\n"
    )
    entry = len(text), None, text.splitlines(keepends=True), "<cell 1>"
    monkeypatch.setitem(linecache.cache, "<cell 1>", entry)
    namespace = {"__name__": "__main__"}
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), "<cell 1>", "exec"), namespace)
    check_gradient(namespace["f"])


def test_a_timed_notebook_cell():
    text = "import math\ndef f(x):\n    return math.sin(x[0])\n"
    cell = f"get_ipython().run_cell_magic('time', '', {text!r})"
    history = [cell, cell.replace("sin", "cos")]
    namespace = {"__name__": "__main__", "_ih": history}
    exec(compile(text, "<timed exec>", "exec"), namespace)
    check_gradient(namespace["f"])


def test_generated_code_that_keeps_its_text():
    text, namespace = "def f(x):\n    return math.sin(x[0])\n", {"math": math}
    exec(text, namespace)
    namespace["f"]._code = text
    check_gradient(namespace["f"])


def python(*args, **options):
    env = os.environ | {"PYTHONPATH": str(Path(ag.__file__).parents[1])}
    return subprocess.run(
        [sys.executable, *args], text=True, capture_output=True, env=env, **options
    )


def test_a_command():
    assert "slope 1.0" in python("-c", PROGRAM, "an argument").stdout


@pytest.mark.skipif(sys.version_info < (3, 13), reason="the older prompt keeps no source")
def test_the_interactive_prompt():
    assert "slope 1.0" in python("-i", input=PROGRAM).stdout


def test_code_without_source_works_until_it_converts():
    assert ag.grad(eval("lambda x: x * x"))(3.0) == 6
    with pytest.raises(TypeError, match="no source"):
        ag.grad(eval("lambda x: math.sin(x)"))(3.0)


EDITED = """\
import math
def f(values):
    total = 0
    for v in values[1:]:
        total += v
        if v == 3:
            continue
        total *= 2
    assert total > 0
    return total, [total]
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("*= 2", "*= 3"),
        ("[1:]", "[:1]"),
        ("        total *=", "    total *="),
        ("continue", "break"),
        ("total > 0", "total < 0"),
        ("[total]", "(total,)"),
        ("import math\n", "\n\n"),
        ("def f", "def ("),
    ],
)
def test_an_edit_after_import_is_not_run(tmp_path, old, new):
    path = tmp_path / "edited.py"
    f = load(path, EDITED).f
    path.write_text(EDITED.replace(old, new))
    assert followed(lambda: f([1, 2, 3, 4])) == f([1, 2, 3, 4])


def test_a_module_that_is_edited_and_loaded_again(tmp_path):
    for name, slope in ("sin", math.cos(1)), ("expm1", math.e):
        f = load(tmp_path / "again.py", f"import math\nf = lambda x: math.{name}(x)\n").f
        assert ag.grad(f)(1.0) == pytest.approx(slope)


def test_the_compilers_warnings_are_not_repeated(tmp_path):
    with pytest.warns((SyntaxWarning, DeprecationWarning)):
        text = "import math\ndef f(x):\n  return math.sin(x[0]) + (len('\\d') is 2)\n"
        f = load(tmp_path / "noisy.py", text).f
    filters = list(warnings.filters)
    check_gradient(f)
    assert warnings.filters == filters


def test_a_warning_that_was_shown_is_not_shown_again():
    def warn():
        warnings.warn("once", stacklevel=1)

    with warnings.catch_warnings(record=True, action="default") as heard:
        warn()
        followed(lambda: 1)
        warn()
    assert len(heard) == 1
