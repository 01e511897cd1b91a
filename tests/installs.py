"""Installs the last commit as users do, each time in a new environment, and looks for the core."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROBE = """
import numpy as np, autograd as ag
assert np.allclose(ag.grad(lambda x: np.sin(x[0]) * x[1])(np.array([0.0, 2.0])), [2, 0])
print(ag.has_compiled_core())
"""


def run(*command, cwd, **variables):
    return subprocess.check_output(command, cwd=cwd, env=os.environ | variables, text=True)


def has_core(folder, requirement, **variables):
    folder.mkdir()
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    python = folder / "env" / "bin" / "python"
    run(
        python, "-m", "pip", "install", "-q", "--no-cache-dir", requirement, cwd=folder, **variables
    )
    return run(python, "-c", PROBE, cwd=folder).strip() == "True"


with tempfile.TemporaryDirectory() as name:
    scratch, url = Path(name), f"git+{ROOT.as_uri()}"
    run("git", "clone", "--quiet", ROOT, "clone", cwd=scratch)
    run(sys.executable, "-m", "build", "-o", "dist", "clone", cwd=scratch)  # It goes by an sdist.
    assert has_core(scratch / "wheel", next(scratch.glob("dist/*.whl")), CC="no-such-compiler")
    assert has_core(scratch / "git", url)
    assert not has_core(scratch / "bare", url, CC="no-such-compiler")
print("A wheel and a git URL get the compiled core, and an install with no compiler works.")
