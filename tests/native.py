"""For tests that mean nothing unless native code has run."""

import contextlib
import os

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.lower import executors
from autograd.kernels.cpu import native


@contextlib.contextmanager
def in_native_code(calls, executor=native.Native):
    """Fail unless native code runs `calls` programs to their end within the block.

    `jit` declines native code for a program that would gain nothing. Here it must take it anyway.
    """
    original, finished = executor.__call__, []

    def counted(self, *args):
        outputs = original(self, *args)
        finished.append(self)
        return outputs

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executor, "__call__", counted)
        patch.setattr(executors, "gains_from_kernels", lambda *args: True)
        yield
    assert len(finished) == calls


def natively(fn, *xs):
    """`jit(fn)(*xs)`, by native code that never calls NumPy."""
    compiled = ag.jit(fn)
    with np.errstate(all="ignore"), in_native_code(calls=1):
        found = compiled(*xs)
        assert ", 0 calls to NumPy" in (text := compiled.explain(*xs)), text
    return found


def assert_raises_natively(error, compiled, *xs):
    """Native code itself must raise, although `jit` then runs the function to raise again."""
    original, raised = native.Native.__call__, []

    def watched(self, *args):
        with pytest.raises(error) as caught:
            original(self, *args)
        raised.append(caught.value)
        raise caught.value

    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr(native.Native, "__call__", watched)
        compiled(*xs)
    assert len(raised) == 1


def awkward(dtype):
    """The values of a real `dtype` that are most likely to be mishandled."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        about = np.iinfo(dtype)
        return np.array([0, 1, 2, 7, about.max, about.min, about.min + 1], dtype)
    about = np.finfo(dtype)
    sizes = [0, about.smallest_subnormal * 3, about.tiny, 1e-9, 0.5, 1, 2.5, 80, about.max, np.inf]
    return np.array([*sizes, *[-x for x in sizes[1:]], -0.0, np.nan], dtype)


def when_fuzzing(*values):
    """A test's parameters that take too long to compile for any run but `make test-fuzz`."""
    is_quick = "NATIVE_EXAMPLES" not in os.environ
    return pytest.param(*values, marks=pytest.mark.skipif(is_quick, reason="run `make test-fuzz`"))
