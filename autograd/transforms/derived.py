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
import weakref
from typing import Any, TypeGuard

import numpy as np

from autograd.core import objects, trees
from autograd.core.origins import Origin
from autograd.core.plain import is_inexact
from autograd.core.tensor import UNTRACKED, Tensor, Trace, current, doubt, origins_of, raw, wrap
from autograd.core.types import Array, Tree
from autograd.engine.randomness import Draws
from autograd.kernels import backend

_NUDGES = (1e-3, 1e-9)  # The smaller step is for a constructor that checks its fields.
_derived: weakref.WeakKeyDictionary[type, dict[str, bool]] = weakref.WeakKeyDictionary()


def mark_derived(structure: trees.Structure, given: Tree, rebuilt: Tree, trace: Trace) -> None:
    """Make each use of a derived attribute in `rebuilt`, the function's copy of `given`, warn."""
    if structure is None or rebuilt is given:
        return
    is_record = structure.keys is not None and dataclasses.is_dataclass(given)
    if not (structure.extra or any(structure.children) or is_record):
        return
    for name in _derived_names(given, structure):
        _mark(rebuilt, name, trace, is_field=name in (structure.keys or ()))
    children = (trees.open_container(each)[2] for each in (given, rebuilt))
    for child, old, new in zip(structure.children, *children, strict=True):
        if child is not None:
            mark_derived(child, old, new, trace)


def _derived_names(tree: Tree, node: trees.Node) -> list[str]:
    kind = type(tree)
    names = [name for name, value in node.extra or () if _floats(value)]
    if dataclasses.is_dataclass(tree):
        if not hasattr(kind, "__post_init__") and kind.__dataclass_params__.init:
            return []
        names += [f.name for f in dataclasses.fields(tree) if not f.init and hasattr(tree, f.name)]
    known = _derived.setdefault(kind, {}) if names else {}
    if new := [name for name in names if name not in known]:
        known.update(contextvars.Context().run(_probe, tree, new))
    return [name for name in names if known[name]]


def _probe(tree: Tree, names: list[str]) -> dict[str, bool]:
    """For each attribute in `names`, whether it changes when the fields of `tree` do."""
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


def _constructed(tree: Tree, nudge: float) -> Tree:
    """A new `tree` from its own constructor, with each floating leaf moved by `nudge`."""

    def moved(x: Tree) -> Tree:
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


def _is_floating(x: object) -> TypeGuard[Array]:
    if isinstance(x, Tensor) or backend.is_array(x):
        return is_inexact(x)
    return isinstance(x, float | complex)


def _floats(x: object) -> list[Array]:
    """The floating values in `x`, also within its attributes and closures."""
    return [raw(each) for each in objects.walk([x], _parts) if _is_floating(each)]


def _parts(x: object) -> list[object]:
    kind: type = type(x)
    if trees.is_container(kind):
        return trees.flatten(x)[0]
    return [] if backend.is_array(x) else objects.held_by(x)


def _differ(a: object, b: object) -> bool:
    xs, ys = _floats(a), _floats(b)
    equal = functools.partial(np.array_equal, equal_nan=True)
    return len(xs) != len(ys) or not all(map(equal, xs, ys))


def _mark(tree: Tree, name: str, trace: Trace, is_field: bool) -> None:
    """Replace the attribute `name` of `tree` by a stand-in that warns when it is used."""
    message = (
        f"{type(tree).__name__}.{name} was computed from other fields when the object was made, so "
        f"it does not follow them here. Make {name} a property or a "
        "functools.cached_property."
    )
    origin = Origin(name)
    trace.doubts[origin] = message

    def marked(x: Tree) -> Tree:
        if is_field:  # A field has a gradient of its own, or a batch axis.
            if isinstance(x, Tensor) and trace.differentiates:
                x.register_hook(lambda g: doubt(message))
            return x
        if isinstance(x, Tensor):
            if (now := current(x)).traced_by is UNTRACKED:
                return wrap(now.primal, UNTRACKED, origins_of(now) | {origin})
            doubt(message)  # A Tensor of an outer trace cannot be marked.
            return x
        if not _is_floating(x):
            return _Tripwire(x, message) if _floats(x) else x
        is_number = not backend.is_array(x)
        t = wrap(np.asarray(x)[()] if is_number else x, UNTRACKED, frozenset({origin}))
        t.is_weak = is_number
        return t

    object.__setattr__(tree, name, trees.replace(marked, getattr(tree, name)))


class _Tripwire:
    """Stands for a derived object that is no array, such as a closure, and warns at its use."""

    def __init__(self, target: Any, message: str) -> None:
        self._target, self._message = target, message

    def __getattr__(self, name: str) -> object:
        if not name.startswith("__"):
            doubt(self._message)
        return getattr(self._target, name)

    def __call__(self, *args: object, **kwargs: object) -> object:
        doubt(self._message)
        return self._target(*args, **kwargs)
