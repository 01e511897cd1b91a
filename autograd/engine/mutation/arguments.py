"""Moves a transform off a large argument, when followed code writes to it through another name.

    grad(energy)(atoms.positions)       # `energy(x)` begins with `atoms.positions[:] = x`.

A small argument has been copied. A large one is on loan, and any Tensor of the call may be a view
of it. Only the collector knows them all, and asking it is slow. So the array is remembered, and
later calls copy it at once.
"""

import gc
import weakref
from collections.abc import Callable

from autograd.core.tensor import Tensor
from autograd.core.types import NDArray
from autograd.engine.mutation.loans import Loan
from autograd.kernels import backend

_WRITTEN = weakref.WeakValueDictionary[int, NDArray]()  # By id, the owners of such arguments.


def has_been_written(x: NDArray) -> bool:
    return bool(_WRITTEN) and id(backend.owner_of(x)) in _WRITTEN


def call_in(loan: Loan) -> Callable[[object], object]:
    """Give a copy to each tracked Tensor that lies in the memory of the argument on `loan`.

    Returns a function that gives such a copy for any other array there, and leaves the rest alone.
    """
    owner = backend.owner_of(loan.array)
    _WRITTEN[id(owner)] = owner
    copies: dict[int, tuple[NDArray, NDArray]] = {}

    def moved(x: object) -> object:
        if not backend.is_buffer(x) or backend.owner_of(x) is not owner:
            return x
        if id(x) not in copies:
            copies[id(x)] = x, backend.compact_copy(x)
        return copies[id(x)][1]

    for t in [x for x in gc.get_objects() if type(x) is Tensor]:
        trace = getattr(t, "traced_by", None)  # Another thread may still be making `t`.
        if trace is not None and (trace.differentiates or trace.batched):
            if (new := moved(old := getattr(t, "primal", None))) is not old:
                t.primal = new  # type: ignore[assignment]
    loan.is_open = False
    return moved
