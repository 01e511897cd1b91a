"""Notices when a requested weight, or a value computed from it, crosses to or from another process.

Pickling a tracked Tensor raises. But a process pool pickles on a thread of its own, where no
transform is running, and a forked worker already has a copy of each weight. Either way the result
comes back as a constant, so the call that requests the weight is told, and warns when it ends.
"""

import os
import sys
from collections.abc import Collection, Iterable
from typing import Protocol

from autograd.core.frames import module_name, outwards
from autograd.core.origins import Origin


class Requester(Protocol):
    """A trace that differentiates by weights."""

    pending: str | None

    @property
    def weights(self) -> Collection[Origin]: ...


REQUESTING: set[Requester] = set()  # The open traces that have weights, in every thread.
_POOLS = frozenset({"multiprocessing", "loky"})
Receipt = tuple[int, tuple[int, ...]]  # A process id, and the addresses of the Origins there.


def pickling(origins: Collection[Origin]) -> Receipt:
    """Called for a value that was computed from `origins`. The result goes into the pickle."""
    addresses = tuple(map(id, origins))
    if REQUESTING and _inside_a_pool():
        _tell(addresses)
    return os.getpid(), addresses


def unpickling(receipt: Receipt) -> None:
    """Called for an unpickled value. If another process made it, warn the traces of its weights.

    A forked worker has its parent's addresses, so those in `receipt` name the same weights here.
    """
    process, addresses = receipt
    if process != os.getpid():
        _tell(addresses)


def _inside_a_pool() -> bool:
    modules = map(module_name, outwards(sys._getframe()))
    return any(not _POOLS.isdisjoint(module.split(".")) for module in modules)


def _tell(addresses: Iterable[int]) -> None:
    for trace in list(REQUESTING):
        for origin in [each for each in list(trace.weights) if id(each) in addresses]:
            trace.pending = (
                f"{origin} was used in another process while its gradient was being taken, so "
                "that part of the gradient is missing. Take the gradient inside the worker, or "
                "send autograd.stop_gradient(weight) if it is meant as a constant."
            )
