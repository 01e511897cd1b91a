"""Ctrl-C may come at any moment. It stays a KeyboardInterrupt, and leaves nothing switched on."""

import contextvars
import gc
import inspect
import itertools
import subprocess
import sys

import numpy as np
import pytest

import autograd as ag
from autograd import optim
from autograd.core.processes import REQUESTING
from autograd.core.tensor import ACTIVE

X = np.array([0.5, 2.0])
W = ag.Parameter(X)


def loss(x):
    y = x * W
    y[0] = y[1]
    return np.sum(y * y)


@ag.primitive
def double(x):
    return 2 * x


double.bprop(lambda x, out, g: 2 * g)


def debugged():
    with ag.debug_nans():
        return ag.grad(loss)(X)


WARM, STEP = ag.jit(ag.grad(loss)), optim.AdamW([ag.Parameter(X)])
CALLS = {
    "grad": lambda: ag.grad(loss, 0, W)(X),
    "vjp": lambda: ag.vjp(loss, X)[1](1.0),
    "jvp": lambda: ag.jvp(loss, (X,), (X,)),
    "vmap": lambda: ag.vmap(loss)(np.eye(2)),
    "hessian": lambda: ag.hessian(loss)(X),
    "jacfwd": lambda: ag.jacfwd(loss)(X),
    "recompute": lambda: ag.grad(ag.recompute(loss))(X),
    "primitive": lambda: ag.grad(lambda x: double(x).sum())(X),
    "first jit": lambda: ag.jit(ag.grad(loss))(X),
    "warm jit": lambda: WARM(X),
    "grad of jit": lambda: ag.grad(ag.jit(loss))(X),
    "debug_nans": debugged,
    "optimiser": lambda: STEP.step([X]),
}


def interrupted(call, count):
    """Interrupt at the `count`th start or end of a function. Returns whether there was one."""

    def profile(frame, event, arg):
        nonlocal count
        # Python itself drops an exception in a generator that is being closed.
        if event in ("call", "c_return") and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            count -= 1
            if count == 0:
                raise KeyboardInterrupt

    before = np.geterr(), np.geterrcall()
    try:
        gc.disable()  # Python also drops an exception in a callback of the collector.
        sys.setprofile(profile)
        call()
        sys.setprofile(None)
    except KeyboardInterrupt:
        pass
    else:
        assert count > 0, "the interrupt was swallowed"
    finally:
        gc.enable()
    assert ACTIVE.get() is None and not REQUESTING and (np.geterr(), np.geterrcall()) == before
    return count == 0


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_interrupt_anywhere_leaves_no_mark(call):
    expected = repr(call())
    counts = itertools.accumulate(itertools.count(), lambda count, _: count + 1 + count // 150)
    for count in itertools.islice(counts, 1, None):
        if not contextvars.copy_context().run(interrupted, call, count):
            break
    assert count > 10 and repr(call()) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_importing_does_not_make_the_process_keep_freed_memory():
    script = """
import numpy as np, autograd
def resident(): return int(open('/proc/self/statm').read().split()[1]) // 256
before, large, small = resident(), [], []
for _ in range(20):
    large.append(np.ones(2_000_000))
    small.append(np.ones(20_000))
del large
print(resident() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 80
