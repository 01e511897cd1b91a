"""What a Tensor reports about its memory: its flags, its base, and its overlap with others."""

from collections.abc import Callable

import numpy as np

from autograd.core.overloading import Implementation, implements
from autograd.core.tensor import Tensor, plain_value
from autograd.engine.mutation import views
from autograd.ops.shape import reshape
from autograd.overloads.array.gathering import known
from autograd.overloads.array.shapes import is_contiguous

_BY_LETTER = {"C": "contiguous", "F": "fortran", "W": "writeable", "O": "owndata", "A": "aligned"}


class Flags:
    """`t.flags`: the flags that the array would have in NumPy. Setting one has no effect."""

    __slots__ = ("_t",)
    aligned = True
    writebackifcopy = False
    c_contiguous = contiguous = property(lambda self: is_contiguous(self._t, "C"))
    f_contiguous = fortran = property(lambda self: is_contiguous(self._t, "F"))
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    owndata = property(lambda self: self._t.base is None)
    writeable = property(lambda self: views.is_writable(self._t), lambda self, _: None)

    def __init__(self, t: Tensor) -> None:
        self._t = t

    def __getitem__(self, name: str) -> bool:
        if not name.isupper() or not hasattr(self, attribute := _BY_LETTER.get(name, name.lower())):
            raise KeyError("Unknown flag")
        return getattr(self, attribute)


def base(t: Tensor) -> Tensor | None:
    """`t.base`: the Tensor that `t` is a view of, or None."""
    root = views.root_of(t)
    return None if root is t else root


def _sharing(function: Implementation, exact: bool) -> Callable[..., bool]:
    """The overload of `np.shares_memory` if `exact`, and otherwise of `np.may_share_memory`."""

    def shares(a: object, b: object, /, max_work: int | None = None) -> bool:
        if isinstance(a, list | tuple) or isinstance(b, list | tuple):
            return False  # NumPy would make a new array of it.
        if not isinstance(a, Tensor) or not isinstance(b, Tensor):
            plain = [plain_value(x) for x in (a, b)]
            return function(*plain, max_work)
        # Two Tensors share memory if a write to one would show in the other.
        if views.root_of(a) is not views.root_of(b) or not (a.size and b.size):
            return False
        if not exact or a is b:
            return True
        # The real and the imaginary parts of an element have one position, but do not overlap.
        parts = {s.op for x in (a, b) for s in views.lineage(x) if s.op.elementwise}
        positions = [known(reshape(views.positions(x), (-1,))) for x in (a, b)]
        return len(parts) < 2 and bool(np.isin(*positions).any())

    return shares


implements(np.shares_memory)(_sharing(np.shares_memory, exact=True))
implements(np.may_share_memory)(_sharing(np.may_share_memory, exact=False))
