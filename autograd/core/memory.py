"""Keeps the memory of large arrays between the calls of a transform.

A gradient call frees its whole tape at the end. The C library then hands that memory back to the
system, and the next call takes a page fault for each page of it, which can triple its time. So
while a transform runs, NumPy allocates from the compiled core's pool, which keeps a bounded number
of freed blocks. NumPy chooses its allocator per context (NEP 49), so the rest of the process is
unaffected. The pool is used only once a transform has had large arrays.
"""

import contextvars
from typing import NamedTuple

from autograd._compiled import CORE


class Pool(NamedTuple):
    """Switches NumPy between two handlers, which is NEP 49's word for sets of memory functions."""

    allocator: contextvars.ContextVar[object]  # The variable in which NumPy finds its handler.
    default: object  # NumPy's own handler.
    handler: object  # The pool's handler.

    def enter(self) -> None:
        """Allocate from the pool in this context, unless the user has chosen an allocator."""
        if self.allocator.get() is self.default:
            self.allocator.set(self.handler)

    def leave(self, before: contextvars.Context) -> None:
        """Restore the allocator of `before`, a copy of the context that was taken at `enter`."""
        if self.allocator.get() is self.handler:
            self.allocator.set(before.get(self.allocator, self.default))


pool: Pool | None = None


def start_pool() -> None:
    global pool
    # NumPy does not export the variable that holds its handler. Setting the handler in an empty
    # context reveals it as that context's only key.
    scratch = contextvars.Context()
    scratch.run(CORE.use_default_memory)
    (allocator,) = scratch
    pool = Pool(allocator, *CORE.memory_handlers())
