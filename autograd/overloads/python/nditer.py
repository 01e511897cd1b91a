"""`np.nditer`, whose views of its operands must be read and written like any other view.

NumPy makes the iterator the base of each view, so the view's memory could not be found from it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core.errors import ConversionError
from autograd.core.types import NDArray
from autograd.engine.mutation import buffers
from autograd.overloads.python import subclasses
from autograd.source import members
from autograd.source.calls import callee
from autograd.source.routes import replaces

_BUFFERING = ("buffered", "grow_inner", "growinner", "delay_bufalloc")
_COPY = (
    "np.nditer cannot pass tracked values through a buffer or a copy. Convert its operands with "
    ".astype first, and leave out the flags 'buffered', 'copy' and 'updateifcopy'."
)


class _Link:
    """Presents the memory of `view`, and names the array that it is a view of."""

    def __init__(self, view: NDArray, base: NDArray) -> None:
        self.__array_interface__, self.view, self.base = view.__array_interface__, view, base


class _Iterator:
    """Stands for an `np.nditer`. Each view that it gives leads back to its operand."""

    __slots__ = ("_buffers", "_it")
    _it: Any
    _buffers: dict[int, NDArray]  # The views of its own buffers that it has given since it moved.

    def __init__(self, it: np.nditer) -> None:
        object.__setattr__(self, "_it", it)
        object.__setattr__(self, "_buffers", {})

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.nditer

    def _linked(self, view: NDArray, operand: NDArray) -> NDArray:
        if view.dtype.kind not in "fc":
            return view
        if np.may_share_memory(view, operand):
            return np.asarray(_Link(view, operand))
        self._buffers[id(view)] = view
        return view

    def _check_buffers(self) -> None:
        """NumPy copies a buffer to its operand itself, which would lose a tracked value in it."""
        is_lost = any(map(buffers.holds_tracked, self._buffers.values()))
        self._buffers.clear()
        if is_lost:
            raise ConversionError(_COPY)

    def _views(self, found: Any, key: Any = slice(None)) -> Any:
        operands = self._it.operands[key]
        if type(found) is tuple:
            return tuple(map(self._linked, found, operands))
        return self._linked(found, operands[0] if type(operands) is tuple else operands)

    def __getattr__(self, name: str) -> Any:
        if name in ("iternext", "reset", "close", "operands"):
            self._check_buffers()
        found = getattr(self._it, name)
        return self._views(found) if name in ("value", "itviews") else found

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._it, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._views(self._it[key], key)

    def __setitem__(self, key: Any, value: Any) -> None:
        pairs = zip(self[key], value, strict=True) if type(key) is slice else [(self[key], value)]
        for view, each in pairs:
            members.set_item(view, ..., each)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        self._check_buffers()
        return self._views(next(self._it))

    def __len__(self) -> int:
        return len(self._it)

    def __enter__(self) -> "_Iterator":
        self._it.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._it.__exit__(*error)
        if error[0] is None:
            self._check_buffers()

    def copy(self) -> "_Iterator":
        return _Iterator(self._it.copy())


@replaces(np.nditer)
def _nditer(op: Any, flags: Any = None, *args: Any, **kwargs: Any) -> _Iterator:
    given = op if type(op) in (list, tuple) else [op]
    operands = [x if x is None else subclasses.in_memory(callee(np.asanyarray)(x)) for x in given]
    tracked = [x is not None and buffers.holds_tracked(x) for x in operands]
    if not any(tracked):
        return _Iterator(np.nditer(operands, flags, *args, **kwargs))
    try:
        it = np.nditer(operands, [x for x in flags or () if x not in _BUFFERING], *args, **kwargs)
    except TypeError as error:
        if "buffering" not in str(error):
            raise
        raise ConversionError(_COPY) from None
    for x, used, is_tracked in zip(operands, it.operands, tracked, strict=True):
        if is_tracked and not np.may_share_memory(x, used):
            raise ConversionError(_COPY)
    return _Iterator(it)
