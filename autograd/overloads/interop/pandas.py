"""Arithmetic between Tensors and pandas's Series and DataFrames.

pandas cannot hold a Tensor, so the result is a Tensor that carries the labels. Where labels decide
which elements an operation takes, pandas itself is asked. It is given an object with the same
labels whose values are the elements' positions, and its answer is used as an index:

    r = w * df.x  # labels 3, 2, 1
    r[2]          # pandas gives Series([0, 1, 2], [3, 2, 1])[2] == 1, so this is element 1

What pandas refuses, such as `r[:, None]` or `r.reshape(-1, 1)`, has NumPy's meaning.
"""

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, decided
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops.array.indexing import getitem
from autograd.overloads.interop import labelled as _labelled

Axes = Sequence[Any]  # an Index for each axis

_ARITHMETIC = frozenset("add subtract multiply divide floor_divide remainder".split())
_REFUSALS = (TypeError, ValueError, IndexError, KeyError, AttributeError)
_NEEDING_A_NUMBER = "mean median min max var std".split()
_SKIPPING_NAN = [*_NEEDING_A_NUMBER, *"sum prod cumsum cumprod argmax argmin".split()]
_MOVING = "take repeat squeeze transpose shift head tail reindex drop reset_index".split()


class Labelled(Tensor):
    """A Tensor that stands for a Series or a DataFrame. It is a view of `values`."""

    __slots__ = ("axes", "values")
    axes: Axes
    values: Tensor

    __array_function__ = _labelled.array_function

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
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

    def __contains__(self, label: Any) -> bool:
        return label in self.axes[-1]

    def __getitem__(self, key: Any) -> Any:
        return _Indexer(self, None)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        _Indexer(self, None)[key] = value

    def dot(self, other: Any) -> Any:
        return self @ other

    def diff(self, periods: int = 1, axis: Any = 0) -> Any:
        return self - self.shift(periods, axis=axis)

    def clip(self, lower: Any = None, upper: Any = None, out: Any = None) -> Any:
        """A bound that is missing, or NaN, does not apply."""
        found: Any = self
        for bound, keep in ((lower, np.fmax), (upper, np.fmin)):
            if bound is not None:
                found = keep(found, _conformed(bound, self.axes))
        return _labelled_as(np.where(np.isnan(self.values), self.values, found), self.axes)


def _point_at(t: Labelled, values: Tensor, axes: Axes) -> Labelled:
    view = views.view(getitem, values, (...,))
    t.become(view)
    t.aliasing = view.aliasing
    t.values, t.axes = values, axes
    return t


def _labelled_as(values: Any, axes: Axes) -> Any:
    """`values` with these labels, if it has their shape."""
    if isinstance(values, tuple):
        return tuple(_labelled_as(each, axes) for each in values)
    if not axes or np.shape(values) != tuple(map(len, axes)):
        return values
    if isinstance(values, Tensor):
        return _point_at(object.__new__(Labelled), labels.bare(values), axes)
    pandas = sys.modules["pandas"]
    return (pandas.Series if len(axes) == 1 else pandas.DataFrame)(values, *axes)


def _is_labelled(x: Any) -> bool:
    return labels.adapter_for(type(x)) is _ADAPTER


def _numbered(x: Any, start: int = 0, step: int = 1) -> Any:
    """A pandas object like `x`, whose values count its elements."""
    return _labelled_as((start + step * np.arange(float(x.size))).reshape(x.shape), x.axes)


def _taken(values: Array, positions: Any) -> Any:
    """The elements of `values` at the `positions` that pandas gave, with NaN where it has none."""
    places = np.asarray(positions, float)
    missing = np.isnan(places)
    found = values.reshape(-1)[np.where(missing, 0, places).astype(np.intp)]
    found = np.where(missing, np.nan, found) if missing.any() else found
    return _labelled_as(found, getattr(positions, "axes", ()))


def _same_labels(a: Axes, b: Axes) -> bool:
    return len(a) == len(b) and all(x.equals(y) for x, y in zip(a, b, strict=True))


def _conformed(x: Any, axes: Axes) -> Any:
    """`x`, with its labels brought to the last of these `axes`."""
    if not _is_labelled(x) or _same_labels(x.axes, wanted := axes[-x.ndim :]):
        return x
    given = dict(zip(("index", "columns"), wanted, strict=False))
    return _taken(_ADAPTER.strip(x), _numbered(x).reindex(**given))


def _plain_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    return _labelled_as(decided(key), getattr(key, "axes", ())) if isinstance(key, Tensor) else key


class _Indexer:
    """Indexing of `t` itself, or through its `.loc` or `.iloc`."""

    def __init__(self, t: Labelled, accessor: str | None) -> None:
        self.t, self.accessor = t, accessor

    def _on(self, positions: Any) -> Any:
        return positions if self.accessor is None else getattr(positions, self.accessor)

    def _means_positions(self, key: Any) -> bool:
        """Whether a key that pandas has refused may be one of NumPy's."""
        return self.accessor is None and not isinstance(key, str)

    def __getitem__(self, key: Any) -> Any:
        try:
            positions = self._on(_numbered(self.t))[_plain_key(key)]
        except (*_REFUSALS, sys.modules["pandas"].errors.InvalidIndexError):
            if not self._means_positions(key):
                raise
            return self.t.values[key]
        return _taken(self.t.values, positions)

    def __setitem__(self, key: Any, value: Any) -> None:
        t, new = self.t, as_array(value)
        positions = _numbered(t)
        numbers = (t.size + np.arange(float(new.size))).reshape(new.shape)[()]
        if self.accessor is None and t.ndim == 2 and isinstance(key, tuple):
            t.values[key] = new  # pandas would add a column whose name is that tuple
            return
        self._on(positions)[_plain_key(key)] = _labelled_as(numbers, getattr(value, "axes", ()))
        found = _taken(np.concatenate([t.values.reshape(-1), new.reshape(-1)]), positions)
        _point_at(t, found.values, found.axes)


def _moving(name: str) -> Callable[..., Any]:
    def method(self: Labelled, *args: Any, **kwargs: Any) -> Any:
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


def _reducing(name: str) -> Callable[..., Any]:
    def method(self: Labelled, *args: Any, **kwargs: Any) -> Any:
        try:
            model = getattr(_numbered(self, 1, 0), name)(*args, **kwargs)
        except _REFUSALS:
            return getattr(np, name)(self.values, *args, **kwargs)
        options = {**dict(zip(("axis", "skipna", "ddof"), args, strict=False)), **kwargs}
        if options.get("min_count") or len(args) > 2 + (name in ("var", "std")):
            raise TypeError(f"{name} on a Tensor takes axis, skipna and ddof only")
        axis = None if not np.ndim(model) else int(options.get("axis") in (1, "columns"))
        x, extra = self.values, {"ddof": options.get("ddof", 1)} if name in ("var", "std") else {}
        skips = options.get("skipna", True) and is_inexact(x) and name in _SKIPPING_NAN
        if skips and name in _NEEDING_A_NUMBER:  # NumPy would warn of a line that has none
            empty = np.isnan(x).all(axis=axis, keepdims=True)
            found = getattr(np, f"nan{name}")(np.where(empty, 0, x), axis=axis, **extra)
            found = np.where(empty.reshape(found.shape), np.nan, found)[()]
        else:
            found = getattr(np, f"nan{name}" if skips else name)(x, axis=axis, **extra)
        if skips and name.startswith("cum"):
            found = np.where(np.isnan(x), np.nan, found)
        return _labelled_as(found, getattr(model, "axes", ()))

    return method


def _keeping_labels(name: str) -> Callable[..., Any]:
    def method(self: Labelled, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("deep", None)
        return _labelled_as(getattr(self.values, name)(*args, **kwargs), self.axes)

    return method


def _in_place(apply: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def update(self: Labelled, other: Any) -> Labelled:
        found = _conformed(apply(self, other), self.axes)
        return _point_at(self, found.values, self.axes)

    return update


for _name in _MOVING:
    setattr(Labelled, _name, _moving(_name))
for _name in (*_SKIPPING_NAN, "any", "all"):
    setattr(Labelled, _name, _reducing(_name))
for _name in ("copy", "clone", "astype", "round", "conj"):
    setattr(Labelled, _name, _keeping_labels(_name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Labelled, f"__i{_name}__", _in_place(getattr(operator, _name)))


class _Adapter:
    def recognises(self, kind: type) -> bool:
        return kind is Labelled or labels.derives_from(kind, "pandas", "Series", "DataFrame")

    def strip(self, x: Any) -> Any:
        if isinstance(x, Labelled):
            return x.values
        values = x.to_numpy()
        # Columns of several types, or of those that have a missing value, come as objects.
        return x.to_numpy(float, na_value=np.nan) if values.dtype.hasobject else values

    def label(self, values: Any, model: Any) -> Any:
        return _labelled_as(values, model.axes)

    def combine(self, fn: Callable[..., Any], name: str, operands: Sequence[Any]) -> Any:
        if name == "matmul":
            return self._product(fn, *operands)
        labelled = [x for x in operands if _is_labelled(x)]
        axes = max((x.axes for x in labelled), key=len, default=())
        if all(_same_labels(x.axes, axes[-x.ndim :]) for x in labelled):
            return _labelled_as(fn(*[self._values(x) for x in operands]), axes)
        aligned = list(operands)
        for k, x in enumerate(operands):
            if _is_labelled(x):
                # A sum aligns as any other operation does, and here only `x` adds anything to it.
                terms = [_numbered(y, 0, j == k) for j, y in enumerate(operands) if _is_labelled(y)]
                positions = functools.reduce(operator.add, terms)
                aligned[k] = self.strip(_taken(self.strip(x), positions))
        if name not in _ARITHMETIC and np.isnan(np.asarray(positions)).any():
            raise ValueError(f"the operands of {name} have different labels: align them first")
        return _labelled_as(fn(*aligned), positions.axes)

    def _values(self, x: Any) -> Any:
        return self.strip(x) if _is_labelled(x) else x

    def _product(self, fn: Callable[..., Any], a: Any, b: Any) -> Any:
        if _is_labelled(a) and _is_labelled(b) and set(a.axes[-1]) == set(b.axes[0]):
            b = _conformed(b, [a.axes[-1], *b.axes[1:]])
        found = fn(self._values(a), self._values(b))
        # What the labelled operands keep of their axes. A plain one's are numbered.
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
