"""Holds a function on the GPU to the same function on the host, which the other suites verify.

Operands are on the last device and the first is the current one, so that work done on the wrong
one shows. Waits for the device are counted only on the stand-in.
"""

import contextlib
import sys
import warnings

import cupy
import numpy as np
import pytest

import autograd as ag
from autograd.core import trees
from tests import checks

STANDIN = sys.modules.get("tests.gpu.standin_array")
DEVICE = cupy.cuda.runtime.getDeviceCount() - 1
GPU = f"cuda:{DEVICE}"
standin_only = pytest.mark.skipif(STANDIN is None, reason="it looks inside the stand-in")
two_devices = pytest.mark.skipif(DEVICE == 0, reason="it needs two GPUs")


def gpu(x, device=DEVICE):
    """`x` with each array on the GPU, with strides of the same kind."""

    def move(a):
        if not isinstance(a, np.ndarray | np.generic):
            return a
        with cupy.cuda.Device(device):
            if a.flags.forc:
                return cupy.array(a)
            wide = cupy.zeros([2 * n for n in a.shape], a.dtype, "F")
            wide = wide[(slice(None, None, -2),) * a.ndim]
            wide[...] = cupy.array(a)
            return wide

    return trees.map_leaves(move, x)


def host(tree):
    """The leaves, each array of which must be on the operands' GPU."""
    leaves = [x.data if isinstance(x, ag.Tensor) else x for x in trees.flatten(tree)[0]]
    for x in leaves:
        assert not isinstance(x, np.ndarray), "a result is on the host"
        assert not isinstance(x, cupy.ndarray) or x.device.id == DEVICE, "a result has moved"
    return [x.get() if isinstance(x, cupy.ndarray) else x for x in leaves]


def assert_same(found, expected, rtol=None):
    checks.assert_same(host(found), expected, rtol)


@contextlib.contextmanager
def at_most(**limits):
    """Limits on the "waits", "uploads" and "launches" inside. None is no limit."""
    before = STANDIN and STANDIN.COUNTS.copy()
    yield
    assert cupy.cuda.Device().id == 0, "the current device has changed"
    for name, limit in limits.items() if STANDIN else ():
        assert limit is None or STANDIN.COUNTS[name] - before[name] <= limit, f"too many {name}"


def _uses(fn, xs, order, batches):
    """Each way to use `fn`, as a function of its arguments, tangents, seeds and masks."""
    floating = checks.floating_outputs(fn)

    def value(xs, *_):
        return fn(*[ag.Tensor(x).clone() for x in xs])

    def first(xs, vs, us, masks):
        return ag.jvp(floating, xs, vs), ag.vjp(floating, *xs)[1](us)

    def masked(xs, vs, us, masks):
        def selected(*at):
            return [np.where(m, y, 0) for m, y in zip(masks, floating(*at), strict=True)]

        return ag.vjp(selected, *xs)[1](us)

    def second(xs, vs, us, masks):
        def pulled(*at):
            return list(ag.vjp(floating, *at)[1](us))

        return ag.jvp(pulled, xs, vs)[1], ag.vjp(pulled, *xs)[1](vs)

    def batched(xs, *rest):
        stacks = [np.stack([ag.Tensor(x), ag.Tensor(x) * 0.97]).data for x in xs]
        return ag.vmap(lambda *at: first(at, *rest))(*stacks)

    if not floating(*checks.copies(xs)):
        return [value]
    return [value, first, masked, *[second] * (order > 1), *[batched] * batches], first


def check_on_gpu(fn, xs, order=2, batches=True, waits=False, rtol=None, kinks=False):
    """Values, both modes, masks, vmap and jit. Unless it `waits`, none may wait for the device.

    With `kinks`, a second derivative may wait, to learn whether it has landed on one.
    """
    rng = np.random.default_rng(0)
    us = checks.like(rng, checks.floating_outputs(fn)(*checks.copies(xs)))
    given = list(xs), checks.like(rng, xs), us, [np.asarray(rng.random(u.shape) < 0.5) for u in us]
    uses = _uses(fn, xs, order, batches)
    uses, compiled = uses if us else (uses, uses[0])
    limit = None if waits else 0
    for use in uses:
        arguments, expected = gpu(given), use(*given)
        with at_most(waits=None if kinks and use.__name__ == "second" else limit):
            found = use(*arguments)
        assert_same(found, expected, rtol)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly")
        fast, arguments = ag.jit(compiled), gpu(given)
        fast(*arguments)
        fast(*arguments)
        with at_most(waits=limit):
            found = fast(*arguments)
    assert_same(found, compiled(*given), rtol)
    assert_same(arguments, given, rtol=1e-300)
