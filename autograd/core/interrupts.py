"""Puts the context back as it was when Ctrl-C cuts a transform short.

An interrupt can land between any two bytecodes, such as after a `with` statement has entered its
context and before its block is protected. No `finally` further in can be relied on, then. So each
public entry point takes a snapshot of the context, and restores it from outside.
"""

import contextvars
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import ParamSpec, Protocol, TypeVar

import numpy as np

from autograd.core import memory
from autograd.core.tensor import ACTIVE

R = TypeVar("R")


class Debugger(Protocol):
    """What `debug_nans` puts around each outermost transform."""

    def run(
        self,
        kind: str,
        fn: Callable[..., R],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        has_aux: bool = False,
    ) -> R: ...


DEBUGGER: contextvars.ContextVar[Debugger | None] = contextvars.ContextVar(
    "autograd_debugger", default=None
)
P = ParamSpec("P")
INTERRUPTS = (KeyboardInterrupt, SystemExit)  # These are what signal handlers raise.


def restore(before: contextvars.Context) -> None:
    """Close the traces that have been opened since the snapshot, and reset NumPy's `errstate`."""
    outer, trace = before.get(ACTIVE), ACTIVE.get()
    while trace is not None and trace is not outer and trace.nan_watch is not trace:
        trace.close()
        trace = trace.outer
    ACTIVE.set(outer)
    DEBUGGER.set(before.get(DEBUGGER))
    np.seterr(**before.run(np.geterr))
    np.seterrcall(before.run(np.geterrcall))


def interruptible(fn: Callable[P, R]) -> Callable[P, R]:
    """Declare a public entry point. While it runs, NumPy allocates from `memory.pool`."""

    @functools.wraps(fn)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        before, pool = contextvars.copy_context(), memory.pool
        try:
            if pool is not None:
                pool.enter()
            return fn(*args, **kwargs)
        except INTERRUPTS:
            restore(before)
            raise
        finally:
            if pool is not None:
                pool.leave(before)

    return call
