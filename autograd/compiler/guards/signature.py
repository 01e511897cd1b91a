"""What a call's arguments say about which program it needs."""

import types
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np

from autograd.compiler.ir.constants import ATOMS, key_of
from autograd.core import labels, trees
from autograd.core.parameter import Parameter
from autograd.core.tensor import UNTRACKED, Tensor, current
from autograd.engine.mutation import views
from autograd.kernels import backend

_NUMERIC = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefdgFDG")
_SCALARS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdgFDG")
_STRINGS = frozenset({str})
_ndarray = np.ndarray


class _Refusal(str):
    """In a key, for an argument that no program can serve."""


class Signature:
    """key:     the structure, the arrays' types and layouts, and every other argument but floats.
    arrays:  the inputs that the program gets, in the order of `trees.flatten`.
    mutable: the lists, dicts and dataclasses, in the order in which they are met.
    floats:  each is guarded by value, until it has changed and so becomes an input.
    objects: what counts by identity, and has its attributes guarded.
    plain:   whether there is no Tensor among the arrays.
    """

    __slots__ = ("args", "arrays", "floats", "key", "kwargs", "mutable", "objects", "plain")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.arrays: list[Any] = []
        self.floats: list[float] = []
        self.objects: list[Any] = []
        self.mutable: list[Any] = []
        self.plain = True
        key: list[Hashable] = []
        try:
            self._add(args, key)
            if kwargs:
                key += "keywords", *kwargs, None
                self._add(kwargs.values(), key)
        except RecursionError:
            key = [_Refusal("an argument contains itself")]
        self.key = tuple(key)

    def _add(self, items: Any, key: list[Hashable]) -> None:
        for x in items:
            kind: Any = type(x)
            if kind is _ndarray:
                key += x.shape, x.dtype, x.strides
                self.arrays.append(x)
            elif kind is list or kind is tuple:
                key += kind, len(x)
                if kind is list:
                    self.mutable.append(x)
                if x:
                    self._add(x, key)
            elif kind is float:
                key.append(float)
                self.floats.append(x)
            elif kind in ATOMS:
                key += kind, x
            elif kind is dict and _STRINGS.issuperset(map(type, x)):
                key += dict, *x, None
                self.mutable.append(x)
                self._add(x.values(), key)
            elif kind in _SCALARS:
                key.append(kind)
                self.arrays.append(x)
            else:
                self._add_other(x, key)

    def _add_other(self, x: Any, key: list[Hashable]) -> None:
        kind: type = type(x)
        if trees.is_container(kind):
            if isinstance(x, tuple | list | dict) and not is_plain_container(x):
                key.append(_Refusal(f"an argument is a {kind.__name__}, which cannot be copied"))
                return
            names, extra, children = trees.open_container(x)
            children = list(children)
            key.append((kind, len(children), key_of(names), key_of(extra)))
            self.objects += names, extra
            if not isinstance(x, tuple):
                self.mutable.append(x)
            self._add(children, key)
        elif is_input(x):
            key.append(self._tensor(x) if isinstance(x, Tensor) else _layout(x))
            self.arrays.append(x)
        elif isinstance(x, np.ndarray):
            key.append(_Refusal(f"an argument is a {kind.__name__}, and not a plain array"))
        else:
            # A bound method is made anew at each mention.
            bound = kind is types.MethodType or "__func__" in getattr(kind, "_reachable", ())
            key.append((id(x.__self__), id(x.__func__)) if bound else key_of(x))
            self.objects.append(x)

    def _tensor(self, x: Tensor) -> Hashable:
        self.plain = False
        if labels.bare(x) is not x:
            return _Refusal("an argument stands for a pandas object")
        if getattr(x, "leaf_hooks", None):
            return _Refusal("an argument has hooks")
        now = current(x)
        origins = now.trace_note if now.traced_by is UNTRACKED else frozenset()
        layout = views.strides(x) if now.ndim else views.is_scalar(x)
        return Tensor, now.shape, now.dtype, layout, now.device, x.is_weak, origins

    def refusal(self) -> str | None:
        """Why no program can serve this call. Only a miss needs to ask."""
        for x in self.arrays:
            if x.dtype not in _NUMERIC:
                return f"an argument is an array of {x.dtype}, and not of plain numbers"
        return next((part for part in self.key if type(part) is _Refusal), None)

    def repeats(self, captured: Collection[int]) -> bool:
        """Whether an array or a container is passed twice, or has its id among `captured`."""
        given = {id(x) for x in (*self.arrays, *self.mutable)}
        return len(given) < len(self.arrays) + len(self.mutable) or not given.isdisjoint(captured)

    def container_classes(self) -> list[type]:
        """Whose methods the function may call."""
        heads = [part[0] for part in self.key if type(part) is tuple and len(part) == 4]
        return [kind for kind in heads if isinstance(kind, type)]

    def leaves(self) -> Iterator[tuple[str, Any]]:
        """Each leaf of the arguments, after its name."""
        for root, tree in (("args", self.args), ("kwargs", self.kwargs)):
            leaves, structure = trees.flatten(tree)
            yield from zip(trees.paths(structure, root), leaves, strict=True)

    def summary(self) -> dict[str, str]:
        """The signature in words, by argument."""
        return {name: _words(x) for name, x in self.leaves()}


def _words(x: Any) -> str:
    if is_input(x):
        gaps = type(x) is np.ndarray and not x.flags.c_contiguous
        layout = f" with strides {x.strides}" if gaps else ""
        return f"{type(x).__name__} of {x.dtype.type.__name__} and shape {x.shape}{layout}"
    if type(x) in ATOMS or type(x) is complex:
        return f"{x!r:.60}"
    return "a float" if type(x) is float else f"the {type(x).__name__} at {id(x):#x}"


def _layout(x: Any) -> Any:
    return type(x), x.shape, x.dtype, x.strides, backend.device_of(x)


def is_input(x: Any) -> bool:
    if isinstance(x, Tensor):
        return not isinstance(x, Parameter)  # a hidden input, like any other Parameter
    exact = type(x) is np.ndarray or type(x) in _SCALARS or backend.on_device(x)
    return exact and x.dtype in _NUMERIC


def is_plain_container(x: Any) -> bool:
    """Whether a tuple, list or dict is nothing but its items, so that they can make it again."""
    state = getattr(x, "__dict__", None)
    if state is x or hasattr(x, "_make"):  # the first is the usual recipe for dotted access
        return True
    constructors = type(x).__init__, type(x).__new__
    return not state and not any(isinstance(each, types.FunctionType) for each in constructors)
