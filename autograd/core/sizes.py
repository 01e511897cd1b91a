"""Integers that differ between the calls of a compiled function.

Note [Sizes]
------------
Once a length or an integer argument has had two values, `jit` traces the function with a `Size` in
its place. `x.shape[0]` is then a Size too, and so is `x.shape[0] - 1`. A Size behaves as its
present value does, and its table notes what the program needs to serve other values:

    n - 1           a formula, which gives a new Size
    n > 10          a condition, which must have the same outcome in each call that is served
    range(n)        Python needs the number itself, so the Size is *pinned* to its value
    x / n           the number becomes an input of the program

The number of elements that a mask selects is a Size in the same way. No code can get the value
without pinning it. Code that knows nothing of Sizes is therefore right, and only less general.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, final

import numpy as np

ShapesT = TypeVar("ShapesT", bound=tuple[Any, ...])


class Table(Protocol):
    """Keeps the Sizes of one traced call. Once that has ended, they are as good as plain ints."""

    def computed(self, fn: Callable[..., Any], *args: Any) -> Any:
        """`fn(*args)`. An int is given as a Size, and a float as a weak Tensor."""

    def required(self, fn: Callable[..., Any], *args: Any) -> bool:
        """`fn(*args)`, which becomes a condition."""

    def pinned(self, size: Size) -> int: ...

    def for_layout(self, size: Size) -> int:
        """Its value, for a use that is the same for any length above 1."""

    def as_tensor(self, size: Size) -> Any:
        """A weak Tensor with its value."""

    def applied(self, op: Any, args: Sequence[Any]) -> Any:
        """Record an op that has Sizes among its arguments, and no Tensor."""


TABLES: set[Table] = set()  # Those that are open, in any thread.


def _arithmetic(fn: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, tuple | list | str):
            return NotImplemented  # Python then repeats the sequence, by way of `__index__`.
        is_number = type(other) in (Size, int, float, bool)
        own = self if is_number else self.table.as_tensor(self)
        args = (other, own) if is_reflected else (own, other)
        return self.table.computed(fn, *args) if is_number else fn(*args)

    return method


def _comparison(fn: Callable[[Any, Any], Any]) -> Any:
    def method(self: Size, other: Any) -> Any:
        if type(other) in (Size, int, float, bool):
            return self.table.required(fn, self, other)
        if isinstance(other, np.integer | np.floating):
            return np.bool_(self.table.required(fn, self, other))
        if other is None or other is ... or isinstance(other, str | slice | tuple | list):
            return NotImplemented
        return fn(self.table.as_tensor(self) if hasattr(other, "dtype") else int(self), other)

    return method


@final
class Size:
    """See Note [Sizes].

    Attributes:
        value: Its value in this call.
        probe: Its value in another call. A length that is the same in both is taken for a constant.
        number: Its position in the table.
        sources: The positions of the Sizes that it is computed from, and that have no formula.
    """

    __slots__ = ("number", "probe", "sources", "table", "value")
    __class__ = int  # type: ignore[assignment]  # This is for `isinstance`.

    def __init__(self, table: Table, number: int, value: Any, probe: Any) -> None:
        self.table, self.number, self.value, self.probe = table, number, value, probe
        self.sources = frozenset([number])

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, True)
    __and__, __rand__ = _arithmetic(operator.and_), _arithmetic(operator.and_, True)
    __or__, __ror__ = _arithmetic(operator.or_), _arithmetic(operator.or_, True)
    __xor__, __rxor__ = _arithmetic(operator.xor), _arithmetic(operator.xor, True)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift), _arithmetic(operator.lshift, True)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift), _arithmetic(operator.rshift, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self.table.computed(operator.neg, self)

    def __abs__(self) -> Any:
        return self.table.computed(abs, self)

    def __invert__(self) -> Any:
        return self.table.computed(operator.invert, self)

    def __pos__(self) -> Size:
        return self

    def __round__(self, *digits: Any) -> Any:
        return self.table.computed(round, self, *digits)

    __floor__ = __ceil__ = __trunc__ = __copy__ = __pos__

    def __deepcopy__(self, memo: object) -> Size:
        return self

    def __bool__(self) -> bool:
        return self.table.required(bool, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_call = method == "__call__"
        given = [x.table.as_tensor(x) if type(x) is Size and is_call else x for x in inputs]
        return getattr(ufunc, method)(*(given if is_call else substituted(given, int)), **kwargs)

    # All the rest pins it.

    def __index__(self) -> int:
        return self.table.pinned(self)

    __int__ = __index__

    def __float__(self) -> float:
        return float(int(self))

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, spec: str) -> str:
        return format(int(self), spec)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return int, (int(self),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(int(self), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}")
        return getattr(int(self), name)


def is_size(x: object) -> TypeGuard[int]:
    """Whether `x`, which passes for an int, is a Size."""
    return type(x) is Size


def sizes_in(x: Any) -> Iterator[Size]:
    """The Sizes in `x`, which may be a nest of tuples, lists and slices."""
    kind = type(x)
    if kind is Size:
        yield x
    elif kind is tuple or kind is list or kind is slice:
        for item in (x.start, x.stop, x.step) if kind is slice else x:
            if type(item) is not int:
                yield from sizes_in(item)


def first_size(x: object) -> Size | None:
    return next(sizes_in(x), None) if TABLES else None


def substituted(x: Any, value_of: Callable[[Size], Any]) -> Any:
    """`x` with `value_of` each of its Sizes in that one's place."""
    kind = type(x)
    if kind is Size:
        return value_of(x)
    if kind is tuple or kind is list:
        return kind([item if type(item) is int else substituted(item, value_of) for item in x])
    return slice(*substituted((x.start, x.stop, x.step), value_of)) if kind is slice else x


def index(x: Any) -> int:
    """`operator.index`, which leaves a Size as it is."""
    return x if type(x) is Size else operator.index(x)  # type: ignore[return-value]


def for_layout(shape: ShapesT) -> ShapesT:
    """The present lengths, to work out a memory layout. That is alike for all lengths above 1."""
    if not TABLES:
        return shape
    return substituted(shape, lambda n: n.table.for_layout(n))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """`np.broadcast_shapes`, which pins no Size unless the shapes do not fit."""
    if first_size(shapes) is None:
        return np.broadcast_shapes(*shapes)
    found = []
    for lengths in itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1):
        longer = [n for n in lengths if n != 1]
        if any(n != longer[0] for n in longer):
            return np.broadcast_shapes(*shapes)
        found.append(longer[0] if longer else 1)
    return tuple(found[::-1])
