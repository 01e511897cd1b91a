"""Arithmetic between Tensors and pandas's Series and DataFrames.

pandas cannot hold a Tensor, so the result is a Tensor that carries the labels. Where labels decide
which elements an operation takes, pandas itself is asked. It is given an object with the same
labels whose values are the elements' positions, and its answer is used as an index:

    r = w * df.x  # The labels are 3, 2, 1.
    r[2]          # pandas gives Series([0, 1, 2], [3, 2, 1])[2] == 1, so this is element 1.

An operation that pandas refuses, such as `r[:, None]` or `r.reshape(-1, 1)`, has NumPy's meaning.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import labels
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, as_tensor, decided
from autograd.core.types import Array, Shape, Tree
from autograd.engine.mutation import views
from autograd.ops.array.indexing import getitem
from autograd.overloads.interop import labelled


class _Index(Protocol):
    """A pandas Index: the labels along one axis."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Hashable]: ...
    def __contains__(self, label: object) -> bool: ...
    def equals(self, other: _Index) -> bool: ...


AxisLabels: TypeAlias = Sequence[_Index]  # It has one Index for each axis.


class _HasLabels(Protocol):
    """A Series, a DataFrame or a `Labelled` Tensor."""

    @property
    def axes(self) -> AxisLabels: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def size(self) -> int: ...


# These ufuncs give NaN for a label that one operand lacks. The others refuse such operands.
_ARITHMETIC = frozenset("add subtract multiply divide floor_divide remainder".split())
# pandas raises these for a key or an argument that it does not take.
_REFUSALS = (TypeError, ValueError, IndexError, KeyError, AttributeError)
# These methods give NaN for a row or column that is all NaN, where NumPy would also warn.
_NEEDING_A_NUMBER = "mean median min max var std".split()
_SKIPPING_NAN = [*_NEEDING_A_NUMBER, *"sum prod cumsum cumprod argmax argmin".split()]
# These methods only select or rearrange elements.
_REARRANGING = "take repeat squeeze transpose shift head tail reindex drop reset_index".split()


class Labelled(Tensor):
    """A Tensor that stands for a Series or a DataFrame. It is a view of `values`."""

    __slots__ = ("axes", "values")
    axes: AxisLabels
    values: Tensor

    __array_function__ = labelled.array_function  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: Any) -> Any:
        if "out" in kwargs:
            kwargs["out"] = tuple(map(labels.bare, kwargs["out"]))
        if method == "__call__":
            return _ADAPTER.combine(functools.partial(ufunc, **kwargs), ufunc.__name__, inputs)
        return getattr(ufunc, method)(*map(labels.bare, inputs), **kwargs)

    def __neg__(self) -> Any:
        return np.negative(self)

    def __pos__(self) -> Any:
        return np.positive(self)

    def __invert__(self) -> Any:
        return np.invert(self)

    def __abs__(self) -> Any:
        return np.absolute(self)

    abs = __abs__
    index = property(lambda self: self.axes[0])
    T = property(lambda self: self.transpose())
    loc = property(lambda self: _Indexer(self, "loc"))
    iloc = property(lambda self: _Indexer(self, "iloc"))

    def to_numpy(self) -> Tensor:
        return self.values

    def __getattr__(self, name: str) -> Any:
        """A column of a DataFrame, or an element of a Series, by its label."""
        if not name.startswith("_") and name not in self.__slots__:
            if name == "columns" and self.ndim == 2:
                return self.axes[1]
            if name in self.axes[-1]:
                return self[name]
        raise AttributeError(
            f"a Tensor that stands for a pandas object has no {name!r}: take .to_numpy(), and use "
            "NumPy's functions on that"
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values if self.ndim == 1 else self.axes[1])

    def __contains__(self, label: object) -> bool:
        return label in self.axes[-1]

    def __getitem__(self, key: object) -> Any:
        return _Indexer(self, None)[key]

    def __setitem__(self, key: object, value: object) -> None:
        _Indexer(self, None)[key] = value

    def dot(self, other: ArrayLike) -> Array:  # type: ignore[override]
        return self @ other

    def diff(self, periods: int = 1, axis: int | str = 0) -> Array:
        return self - self.shift(periods, axis=axis)

    def clip(  # type: ignore[override]
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None, out: None = None
    ) -> Array:
        """As in pandas, a bound that is None, lacks the label or is NaN does not apply."""
        found: Array = self
        for bound, keep in ((lower, np.fmax), (upper, np.fmin)):
            if bound is not None:
                found = keep(found, _conformed(bound, self.axes))
        return _labelled_as(np.where(np.isnan(self.values), self.values, found), self.axes)


def _point_at(t: Labelled, values: Tensor, axes: AxisLabels) -> Labelled:
    """Make `t` a view of `values` with these labels."""
    view = as_tensor(views.view(getitem, values, (...,)))
    t.become(view)
    t.aliasing = view.aliasing
    t.values, t.axes = values, axes
    return t


def _labelled_as(values: Array | tuple[Array, ...], axes: AxisLabels) -> Any:
    """`values` with these labels, or as it is if it does not have their shape.

    A Tensor becomes a `Labelled`, and a plain array becomes a Series or a DataFrame.
    """
    if isinstance(values, tuple):
        return tuple(_labelled_as(each, axes) for each in values)
    if not axes or np.shape(values) != tuple(map(len, axes)):
        return values
    if isinstance(values, Tensor):
        return _point_at(object.__new__(Labelled), labels.bare(values), axes)
    pandas = sys.modules["pandas"]
    return (pandas.Series if len(axes) == 1 else pandas.DataFrame)(values, *axes)


def _is_labelled(x: object) -> bool:
    return labels.adapter_for(type(x)) is _ADAPTER


def _numbered(x: _HasLabels, start: int = 0, step: int = 1) -> Any:
    """A pandas object with the labels of `x`. By default, its values are their flat positions."""
    return _labelled_as((start + step * np.arange(float(x.size))).reshape(x.shape), x.axes)


def _taken(values: Array, positions: ArrayLike) -> Any:
    """The elements of `values` at the `positions` that pandas gave, with their labels.

    A position is NaN where pandas found no element, and the result is NaN there too.
    """
    flat_positions = np.asarray(positions, float)
    missing = np.isnan(flat_positions)
    found = values.reshape(-1)[np.where(missing, 0, flat_positions).astype(np.intp)]
    found = np.where(missing, np.nan, found) if missing.any() else found
    return _labelled_as(found, getattr(positions, "axes", ()))


def _same_labels(a: AxisLabels, b: AxisLabels) -> bool:
    return len(a) == len(b) and all(x.equals(y) for x, y in zip(a, b, strict=True))


def _conformed(x: Any, axes: AxisLabels) -> Any:
    """`x`, reindexed to the labels of the last of these `axes` if it is labelled."""
    if not _is_labelled(x) or _same_labels(x.axes, wanted := axes[-x.ndim :]):
        return x
    given = dict(zip(("index", "columns"), wanted, strict=False))
    return _taken(_ADAPTER.strip(x), _numbered(x).reindex(**given))


def _plain_key(key: Tree) -> Tree:
    """`key` with plain values in place of its Tensors, so that pandas can index with it."""
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    return _labelled_as(decided(key), getattr(key, "axes", ())) if isinstance(key, Tensor) else key


class _Indexer:
    """Indexes `t` as pandas would: directly, or through the `accessor` "loc" or "iloc"."""

    def __init__(self, t: Labelled, accessor: str | None) -> None:
        self.t, self.accessor = t, accessor

    def _accessor_of(self, positions: _HasLabels) -> Any:
        return positions if self.accessor is None else getattr(positions, self.accessor)

    def _may_be_numpy_key(self, key: object) -> bool:
        """Whether a key that pandas has refused may be one of NumPy's."""
        return self.accessor is None and not isinstance(key, str)

    def __getitem__(self, key: Any) -> Array:
        try:
            positions = self._accessor_of(_numbered(self.t))[_plain_key(key)]
        except (*_REFUSALS, sys.modules["pandas"].errors.InvalidIndexError):
            if not self._may_be_numpy_key(key):
                raise
            return self.t.values[key]
        return _taken(self.t.values, positions)

    def __setitem__(self, key: object, value: object) -> None:
        t, new = self.t, as_array(value)
        # The new elements are numbered after the old ones, and pandas assigns those numbers.
        positions = _numbered(t)
        numbers = (t.size + np.arange(float(new.size))).reshape(new.shape)[()]
        if self.accessor is None and t.ndim == 2 and isinstance(key, tuple):
            t.values[key] = new  # pandas would add a column whose name is that tuple.
            return
        numbers = _labelled_as(numbers, getattr(value, "axes", ()))
        self._accessor_of(positions)[_plain_key(key)] = numbers
        found = _taken(np.concatenate([t.values.reshape(-1), new.reshape(-1)]), positions)
        _point_at(t, found.values, found.axes)


def _rearranging(name: str) -> Callable[..., Array]:
    """A method that lets pandas rearrange the positions, and then takes those elements."""

    def method(self: Labelled, *args: object, **kwargs: object) -> Array:
        if "fill_value" in kwargs:
            raise TypeError(f"{name} on a Tensor takes no fill_value: use np.where on its result")
        try:
            positions = getattr(_numbered(self), name)(*_plain_key(args), **kwargs)
        except _REFUSALS:
            if not hasattr(Tensor, name):
                raise
            return getattr(self.values, name)(*args, **kwargs)
        if name == "reset_index" and positions.size != self.size:
            raise TypeError("reset_index on a Tensor cannot keep the labels: pass drop=True")
        return _taken(self.values, positions)

    return method


def _reducing(name: str) -> Callable[..., Array]:
    """A reduction or scan with pandas's defaults: it skips NaN, and `ddof` is 1."""

    def method(self: Labelled, *args: object, **kwargs: object) -> Array:
        try:  # On an object of ones, pandas checks the arguments and gives the result's labels.
            model = getattr(_numbered(self, 1, 0), name)(*args, **kwargs)
        except _REFUSALS:
            return getattr(np, name)(self.values, *args, **kwargs)
        options = {**dict(zip(("axis", "skipna", "ddof"), args, strict=False)), **kwargs}
        if options.get("min_count") or len(args) > 2 + (name in ("var", "std")):
            raise TypeError(f"{name} on a Tensor takes axis, skipna and ddof only")
        axis = None if not np.ndim(model) else int(options.get("axis") in (1, "columns"))
        x, extra = self.values, {"ddof": options.get("ddof", 1)} if name in ("var", "std") else {}
        skips = options.get("skipna", True) and is_inexact(x) and name in _SKIPPING_NAN
        if skips and name in _NEEDING_A_NUMBER:
            empty = np.isnan(x).all(axis=axis, keepdims=True)
            found = getattr(np, f"nan{name}")(np.where(empty, 0, x), axis=axis, **extra)
            found = np.where(empty.reshape(found.shape), np.nan, found)[()]
        else:
            found = getattr(np, f"nan{name}" if skips else name)(x, axis=axis, **extra)
        if skips and name.startswith("cum"):
            found = np.where(np.isnan(x), np.nan, found)
        return _labelled_as(found, getattr(model, "axes", ()))

    return method


def _keeping_labels(name: str) -> Callable[..., Array]:
    """A Tensor's own method, whose result gets the same labels."""

    def method(self: Labelled, *args: object, **kwargs: object) -> Array:
        kwargs.pop("deep", None)
        return _labelled_as(getattr(self.values, name)(*args, **kwargs), self.axes)

    return method


def _in_place(apply: Callable[[Labelled, object], object]) -> Callable[..., Labelled]:
    """An operator such as `+=`. As in pandas, the left operand keeps its own labels."""

    def update(self: Labelled, other: object) -> Labelled:
        found = _conformed(apply(self, other), self.axes)
        return _point_at(self, found.values, self.axes)

    return update


for _name in _REARRANGING:
    setattr(Labelled, _name, _rearranging(_name))
for _name in (*_SKIPPING_NAN, "any", "all"):
    setattr(Labelled, _name, _reducing(_name))
for _name in ("copy", "clone", "astype", "round", "conj"):
    setattr(Labelled, _name, _keeping_labels(_name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Labelled, f"__i{_name}__", _in_place(getattr(operator, _name)))


class _Adapter:
    """The `labels.Adapter` for pandas."""

    def recognises(self, kind: type) -> bool:
        return kind is Labelled or labels.derives_from(kind, "pandas", "Series", "DataFrame")

    def strip(self, x: Any) -> Array:
        if isinstance(x, Labelled):
            return x.values
        values = x.to_numpy()
        # pandas gives objects for columns of mixed dtypes, and for nullable ones with gaps.
        return x.to_numpy(float, na_value=np.nan) if values.dtype.hasobject else values

    def label(self, values: Array, model: _HasLabels) -> Array:
        return _labelled_as(values, model.axes)

    def combine(self, fn: Callable[..., Array], name: str, operands: Sequence[Any]) -> Array:
        if name == "matmul":
            return self._product(fn, *operands)
        with_labels = [x for x in operands if _is_labelled(x)]
        axes = max((x.axes for x in with_labels), key=len, default=())
        if all(_same_labels(x.axes, axes[-x.ndim :]) for x in with_labels):
            return _labelled_as(fn(*[self._values(x) for x in operands]), axes)
        aligned = list(operands)
        for k, x in enumerate(operands):
            if _is_labelled(x):
                # pandas aligns a sum as it aligns any operation. Only the term of `x` is not zero,
                # so the sum holds the aligned positions of the elements of `x`.
                terms = [_numbered(y, 0, j == k) for j, y in enumerate(operands) if _is_labelled(y)]
                positions = functools.reduce(operator.add, terms)
                aligned[k] = self.strip(_taken(self.strip(x), positions))
        if name not in _ARITHMETIC and np.isnan(np.asarray(positions)).any():
            raise ValueError(f"the operands of {name} have different labels: align them first")
        return _labelled_as(fn(*aligned), positions.axes)

    def _values(self, x: object) -> object:
        return self.strip(x) if _is_labelled(x) else x

    def _product(self, fn: Callable[..., Array], a: Any, b: Any) -> Array:
        """`a @ b`. The summed axes are aligned first, if they have the same set of labels."""
        if _is_labelled(a) and _is_labelled(b) and set(a.axes[-1]) == set(b.axes[0]):
            b = _conformed(b, [a.axes[-1], *b.axes[1:]])
        found = fn(self._values(a), self._values(b))
        # The axes that are not summed keep their labels. Those of a plain operand are numbered.
        kept = [
            x.axes[part] if _is_labelled(x) else None
            for x, part in ((a, slice(-1)), (b, slice(1, None)))
        ]
        if not any(kept):
            return found
        numbers = [sys.modules["pandas"].RangeIndex(n) for n in found.shape]
        rows, columns = kept[0] or [], kept[1] or []
        return _labelled_as(
            found, [*rows, *numbers[len(rows) : found.ndim - len(columns)], *columns]
        )


_ADAPTER = _Adapter()
labels.ADAPTERS.append(_ADAPTER)
