import concurrent.futures
import multiprocessing
import os

import pytest

import autograd as ag
from autograd._compiled import CORE
from autograd.engine.forward.tangents import Forward
from autograd.engine.reverse.nodes import FuncBackwardNode
from autograd.engine.reverse.tape import Tape


@pytest.fixture(scope="module", autouse=True)
def _core():
    """These tests fail if the core has not been built, unless it has been switched off."""
    if os.environ.get("AUTOGRAD_COMPILED_CORE") == "0":
        pytest.skip("the compiled core is switched off")
    assert ag.has_compiled_core()
    CORE.use_threads(3)
    yield
    CORE.use_threads(0)


@pytest.fixture(scope="session")
def reference():
    """`reference(fn, *args)` makes the call in a process that has no compiled core."""
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AUTOGRAD_COMPILED_CORE", "0")
            assert not pool.submit(ag.has_compiled_core).result()
        yield lambda fn, *args: pool.submit(fn, *args).result()


@pytest.fixture
def python_steps(monkeypatch):
    """A list that gets an item whenever Python records an op, pushes a tangent or runs a node."""
    steps = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: steps.append(name) or original(*args))

    count(Tape, "record_op")
    count(Forward, "process_smooth")
    count(FuncBackwardNode, "backward")
    return steps
