"""For tests that mean nothing unless native code has run."""

import contextlib

import pytest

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
