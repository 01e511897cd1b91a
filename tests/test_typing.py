"""What a user's strict mypy sees of the installed package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
INTERNAL = {"compiler", "core", "engine", "hips", "kernels", "ops", "overloads", "transforms"}
# Strict mypy reports an unused `type: ignore`, so each of them here is an expected error.
PROGRAM = """
from collections.abc import Callable
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import autograd as ag
import autograd.numpy as anp
from autograd import elementwise_grad, make_vjp
from autograd.builtins import dict as hips_dict
from autograd.extend import defjvp, defvjp, primitive
from autograd.misc import flatten, optimizers
from autograd.misc.fixed_points import fixed_point
from autograd.misc.flatten import flatten_func
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vjps import unbroadcast_f

Vector = NDArray[np.float64]
x: Vector = np.ones(3)
w = ag.Parameter(x, name="w")


def f(v: Vector, power: int = 2) -> float:
    return 1.0


def with_aux(v: Vector) -> tuple[float, str]:
    return 1.0, "note"


# Tensors.
assert_type(w * 2, ag.Tensor)
assert_type(w.sum(), ag.Tensor)
assert_type(ag.stop_gradient(w * 2), ag.Tensor)
assert_type(ArrayBox(x), ag.Tensor)
w.backward()  # type: ignore[attr-defined]

# Transforms keep the function's parameters, and its result where that is unchanged.
assert_type(ag.jit(f)(x, power=3), float)
assert_type(ag.recompute(f)(x), float)
assert_type(ag.primitive(f)(x), float)
assert_type(ag.value_and_grad(f, [w])(x), tuple[float, Any])
assert_type(ag.jit(ag.value_and_grad(f))(x), tuple[float, Any])
assert_type(ag.value_and_grad(with_aux, has_aux=True)(x)[0], tuple[float, str])
assert_type(ag.vjp(f, x)[0], float)
assert_type(ag.jvp(f, (x, 2), (x, None))[0], float)
assert_type(ag.graph(f, x, weights=w).dot(), str)
assert_type(ag.hook_backward(print)(x), Vector)
assert_type(ag.hook_backward(print)(x, 1.0), tuple[Vector, float])
out, pull, aux = ag.vjp(with_aux, x, has_aux=True)
ag.grad(f, (0,), {"w": w})(x, power=3)
ag.grad(f, "all", sens_param=True)(x, sens=2.0)
with ag.debug_nans():
    pull(1.0)

ag.jit(f)("x")  # type: ignore[arg-type]
ag.grad(f)("x")  # type: ignore[arg-type]
ag.grad(f)(x, exponent=3)  # type: ignore[call-arg]
ag.grad(f, 0.5)  # type: ignore[call-overload]
ag.value_and_grad(f)()  # type: ignore[call-arg]
ag.vmap(f)("x")  # type: ignore[arg-type]
ag.jacfwd(f)("x")  # type: ignore[arg-type]
ag.jacrev(f)("x")  # type: ignore[arg-type]
ag.jacobian(f)("x")  # type: ignore[arg-type]
ag.hessian(f)("x")  # type: ignore[arg-type]
ag.recompute(f)("x")  # type: ignore[arg-type]
ag.primitive(f)("x")  # type: ignore[arg-type]
ag.vjp(f, "x")  # type: ignore[arg-type]
ag.jvp(f, ("x",), (x,))  # type: ignore[arg-type]
ag.graph(f, "x")  # type: ignore[arg-type]
ag.gard  # type: ignore[attr-defined]

# Lambdas and NumPy's ufuncs are accepted too.
ag.grad(lambda v: v * v)(1.0)
ag.grad(np.sin)(1.0)
ag.grad(np.sin)(x)
ag.grad(lambda v: np.sum(v))(x)
ag.vmap(np.add)(x, x)
ag.jit(np.tanh)(x)
ag.value_and_grad(np.tanh)(x)
ag.jacobian(np.tanh)(x)
elementwise_grad(np.tanh)(x)
ag.vjp(np.sin, x)
ag.jvp(np.sin, (x,), (x,))
ag.jvp(ag.grad(f), [x], [x])


class Model:
    @ag.jit
    def compiled(self, v: Vector) -> float:
        return 1.0

    @ag.primitive
    def opaque(self, v: Vector) -> float:
        return 1.0


assert_type(Model().compiled(x), float)
assert_type(Model().opaque(x), float)

# HIPS's names.
cube = primitive(f)
defvjp(cube, lambda ans, v: unbroadcast_f(v, lambda g: g), None)
defjvp(cube, "same", None)
assert_type(make_vjp(cube)(x)[1], float)
assert_type(ag.tracer.isbox(x), bool)
assert_type(hips_dict(a=1), dict[str, int])
ag.test_util.check_grads(cube)(x)
flatten({"a": x})[1](ag.misc.flatten(x)[0])
optimizers.adam(lambda v, i: v, x, num_iters=3)
elementwise_grad(f)("x")  # type: ignore[arg-type]
ag.elementwise_grad(f)("x")  # type: ignore[arg-type]
"""
# It is apart, because importing a submodule would make it an attribute of its package.
NUMPY_NAMES = """
from typing import assert_type

import numpy as np

import autograd as ag
import autograd.numpy as anp
from autograd.numpy import linalg, make_diagonal, sin
from autograd.numpy.random import default_rng

x = np.ones(3)
assert_type(anp.zeros(3).shape, tuple[int])
assert_type(anp.random.default_rng(0), np.random.Generator)
assert_type(default_rng(0), np.random.Generator)
sin(anp.sin(x)), linalg.solve(anp.eye(3), x), anp.linalg.solve(anp.eye(3), x), anp.fft.fft(x)
make_diagonal(x, axis1=-1, axis2=-2)
ag.numpy.sin, ag.numpy.linalg.solve, ag.numpy.random.rand
anp.sine  # type: ignore[attr-defined]
anp.linalg.solve(x)  # type: ignore[call-overload]
"""
BARE_IMPORT = """
import autograd as ag

ag.nn.Linear, ag.optim.AdamW, ag.testing.check_grads, ag.distributed.mean_gradients
ag.numpy.linalg, ag.numpy.random, ag.numpy.numpy_vjps.unbroadcast_f
ag.builtins.isinstance, ag.differential_operators.deriv, ag.extend.defvjp, ag.tracer.getval
ag.misc.flatten([1.0]), ag.misc.optimizers.sgd, ag.misc.fixed_points.fixed_point
"""


def public_modules():
    for path in sorted(ROOT.glob("autograd/**/*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if parts[1] not in INTERNAL and "._" not in name:
            yield name


@pytest.mark.slow
def test_a_users_program(tmp_path):
    # This is the wheel's layout, as tests/test_packaging.py checks.
    site, project = tmp_path / "site", tmp_path / "project"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "autograd", site / "autograd", ignore=ignore)
    shutil.copytree(ROOT / "kernels", site / "autograd" / "kernels", ignore=ignore)
    project.mkdir()
    modules = list(public_modules())
    assert {"autograd.misc.flatten", "autograd.numpy.random", "autograd.optim"} <= set(modules)
    (project / "modules.py").write_text("".join(f"import {name}\n" for name in modules))
    (project / "program.py").write_text(PROGRAM)
    if np.lib.NumpyVersion(np.__version__) >= "2.2.0":  # Older stubs give `import *` no names.
        (project / "numpy_names.py").write_text(NUMPY_NAMES)
    (project / "bare.py").write_text(BARE_IMPORT)
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "."]
    command.append(f"--cache-dir={os.devnull}")
    env = {**os.environ, "PYTHONPATH": str(site)}
    result = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_an_editable_install_is_found_too(tmp_path):
    """`make test` has made such an install."""
    (tmp_path / "program.py").write_text("import autograd as ag\nag.jit(abs)()\n")
    env = {name: x for name, x in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "mypy", f"--cache-dir={os.devnull}", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "[call-arg]" in result.stdout, result.stdout + result.stderr
