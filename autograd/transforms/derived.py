"""Finds the attributes that a container's constructor computed from its fields.

A transform replaces the fields of a dataclass by Tensors, and does not run its constructor again.
An attribute from `__post_init__` would then be a silent constant:

    def __post_init__(self):
        self.scale = np.exp(self.log_scale)  # `log_scale` gets no gradient through this

So the constructor is run twice on plain values, once per class, with the fields a little apart.
The attributes that differ are derived, and the function is warned if it uses one of them.
"""

import contextlib
import contextvars
import dataclasses
import functools
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.origins import Origin
from autograd.core.tensor import UNTRACKED, Tensor, Trace, current, doubt, raw, wrap
from autograd.engine.randomness import Draws
from autograd.kernels import backend

_NUDGES = (1e-3, 1e-9)  # the second is for a constructor that checks its fields
_DEPTH = 4  # of objects within an attribute
_derived: weakref.WeakKeyDictionary[type, dict[str, bool]] = weakref.WeakKeyDictionary()


def mark_derived(structure: trees.Structure, given: Any, rebuilt: Any, trace: Trace) -> None:
    """Make each use of a derived attribute in `rebuilt`, the function's copy of `given`, warn."""
    if structure is None or rebuilt is given:
        return
    if not (structure.extra or any(structure.children) or dataclasses.is_dataclass(given)):
        return
    for name in _derived_names(given, structure):
        _mark(rebuilt, name, trace, is_field=name in (structure.keys or ()))
    children = (trees.open_container(each)[2] for each in (given, rebuilt))
    for child, old, new in zip(structure.children, *children, strict=True):
        if child is not None:
            mark_derived(child, old, new, trace)


def _derived_names(tree: Any, node: trees.Node) -> list[str]:
    kind = type(tree)
    names = [name for name, value in node.extra or () if any(True for _ in _floats(value))]
    if dataclasses.is_dataclass(tree):
        if not hasattr(kind, "__post_init__") and kind.__dataclass_params__.init:
            return []
        names += [f.name for f in dataclasses.fields(tree) if not f.init and hasattr(tree, f.name)]
    known = _derived.setdefault(kind, {}) if names else {}
    if new := [name for name in names if name not in known]:
        known.update(contextvars.Context().run(_probe, tree, new))
    return [name for name in names if known[name]]


def _probe(tree: Any, names: list[str]) -> dict[str, bool]:
    draws = Draws(tree)
    for nudge in _NUDGES:
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            made = []
            for by in (0.0, nudge):
                with draws.again():
                    made.append(_constructed(tree, by))
            return {name: _differ(*[getattr(each, name, None) for each in made]) for name in names}
    # Nothing could be learnt. The constructors of other containers may take anything at all.
    return dict.fromkeys(names, dataclasses.is_dataclass(tree))


def _constructed(tree: Any, nudge: float) -> Any:
    """A new `tree` from its own constructor, with each floating leaf moved by `nudge`."""

    def moved(x: Any) -> Any:
        x = raw(x)
        if not _is_floating(x):
            return x
        step = nudge and max(nudge, 8 * float(np.finfo(getattr(x, "dtype", float)).eps))
        return x + (abs(x) + 1) * step

    keys, _, children = trees.open_container(tree)
    values = [trees.map_leaves(moved, child) for child in children]
    if keys is None:
        return type(tree)(*values) if isinstance(tree, tuple) else type(tree)(values)
    named = dict(zip(keys, values, strict=True))
    if isinstance(tree, dict):
        return type(tree)(**named)
    return type(tree)(**{f.name: named[f.name] for f in dataclasses.fields(tree) if f.init})


def _is_floating(x: Any) -> bool:
    is_array = isinstance(x, Tensor) or backend.is_array(x)
    return x.dtype.kind in "fc" if is_array else isinstance(x, float | complex)


def _floats(x: Any, depth: int = _DEPTH) -> Iterator[Any]:
    """The floating values in `x`, also within its attributes and closures."""
    for leaf in trees.flatten(x)[0]:
        if _is_floating(leaf):
            yield raw(leaf)
        elif depth and not isinstance(leaf, type | types.ModuleType | Tensor):
            yield from _floats(_parts(leaf), depth - 1)


def _parts(x: Any) -> list[Any]:
    if isinstance(x, functools.partial):
        return [x.args, x.keywords]
    if isinstance(x, types.FunctionType):
        return [x.__defaults__, [cell.cell_contents for cell in x.__closure__ or ()]]
    return [getattr(x, "__self__", None), getattr(x, "__dict__", None)]


def _differ(a: Any, b: Any) -> bool:
    xs, ys = list(_floats(a)), list(_floats(b))
    equal = functools.partial(np.array_equal, equal_nan=True)
    return len(xs) != len(ys) or not all(map(equal, xs, ys))


def _mark(tree: Any, name: str, trace: Trace, is_field: bool) -> None:
    message = (
        f"{type(tree).__name__}.{name} was computed from other fields when the object was made, so "
        f"it does not follow them here. Make {name} a property or a "
        "functools.cached_property."
    )
    origin = Origin(name)
    trace.doubts[origin] = message

    def marked(x: Any) -> Any:
        if is_field:  # it has a gradient of its own, or a batch axis
            if isinstance(x, Tensor) and trace.differentiates:
                x.register_hook(lambda g: doubt(message))
            return x
        if isinstance(x, Tensor):
            if (now := current(x)).traced_by is UNTRACKED:
                return wrap(now.primal, UNTRACKED, now.trace_note | {origin})
            doubt(message)  # a Tensor of an outer trace cannot be marked
            return x
        if not _is_floating(x):
            return _Tripwire(x, message) if any(True for _ in _floats(x)) else x
        is_number = not backend.is_array(x)
        t = wrap(np.asarray(x)[()] if is_number else x, UNTRACKED, frozenset({origin}))
        t.is_weak = is_number
        return t

    object.__setattr__(tree, name, trees.replace(marked, getattr(tree, name)))


class _Tripwire:
    """Stands for a derived object that is no array, such as a closure, and warns at its use."""

    def __init__(self, target: Any, message: str) -> None:
        self._target, self._message = target, message

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            doubt(self._message)
        return getattr(self._target, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        doubt(self._message)
        return self._target(*args, **kwargs)
