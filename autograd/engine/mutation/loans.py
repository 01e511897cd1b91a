"""Lets a tape save a large plain array without copying it, until followed code writes to it.

The tape *borrows* the array. Before a write to the same memory, the loan is called in: the tape
makes its copy then. So a constant that never changes, such as a matrix of data, is never copied.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable

from autograd.core.types import NDArray
from autograd.kernels import backend

# By the id of the array that owns the memory. A loan leaves this table when its tape drops it.
LOANS: dict[int, dict[int, weakref.ref[Loan]]] = {}


class Loan:
    """One saved array. `call_in(loan)` must make the borrower independent of its memory.

    Code that is not followed may write to the array unseen. `sample` serves to notice that.
    """

    __slots__ = ("__weakref__", "array", "call_in", "is_open", "sample")

    def __init__(self, array: NDArray, call_in: Callable[[Loan], object]) -> None:
        self.array, self.call_in, self.sample = array, call_in, backend.mark(array)
        self.is_open = True
        owner, key = id(backend.owner_of(array)), id(self)
        LOANS.setdefault(owner, {})[key] = weakref.ref(self, lambda _: _forget(owner, key))


def _forget(owner: int, key: int) -> None:
    loans = LOANS.get(owner, {})
    loans.pop(key, None)
    if not loans:
        LOANS.pop(owner, None)


def before_write(x: NDArray) -> None:
    """Call in the loans of the memory that `x` lies in."""
    owner = id(backend.owner_of(x))
    for key, reference in list(LOANS.get(owner, {}).items()):
        loan = reference()
        if loan is not None and backend.overlap(loan.array, x):
            loan.call_in(loan)
            _forget(owner, key)
