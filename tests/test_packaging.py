import importlib.metadata
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
SETUPTOOLS = tuple(map(int, importlib.metadata.version("setuptools").split(".")[:2]))
PROBE = """
import sys, numpy as np, autograd as ag, autograd.kernels.backend as backend
assert ag.grad(np.sin)(0.0) == 1
assert not {"kernels", "scipy", "cupy"} & set(sys.modules)
print(ag.__file__, backend.__file__, sep="\\n")
"""


def imported_files(cwd, *paths):
    """Where the package and its kernels come from, in a Python that has no editable install."""
    path = os.pathsep.join(map(str, [*paths, Path(np.__file__).parent.parent]))
    env = {**os.environ, "PYTHONPATH": path}
    out = subprocess.check_output([sys.executable, "-S", "-c", PROBE], cwd=cwd, env=env, text=True)
    return [Path(line).resolve() for line in out.splitlines()]


def test_the_bare_checkout():
    expected = [ROOT / "autograd" / "__init__.py", ROOT / "kernels" / "backend" / "__init__.py"]
    assert imported_files(ROOT) == [path.resolve() for path in expected]


@pytest.mark.skipif(SETUPTOOLS < (70, 1), reason="building a wheel needs setuptools 70.1")
@pytest.mark.slow
def test_a_wheel_that_is_built_without_a_compiler(tmp_path):
    """`tests/installs.py` checks the installs that do compile the core, which take a minute."""
    source, site = tmp_path / "source", tmp_path.resolve() / "site"
    for folder in ("autograd", "kernels"):
        ignore = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignore)
    expected = {
        Path("autograd", path.relative_to(source).as_posix().removeprefix("autograd/")).as_posix()
        for path in source.rglob("*")
        if path.is_file() and (path.parent.name != "_compiled" or path.suffix == ".py")
    }
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(command, env={**os.environ, "CC": "no-such-compiler"}, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("autograd-2.0.0+tape-*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)
    installed = [
        site / "autograd" / "__init__.py",
        site / "autograd" / "kernels" / "backend" / "__init__.py",
    ]
    assert imported_files(tmp_path, site) == installed
    assert all(path.is_relative_to(source.resolve()) for path in imported_files(source, site))
