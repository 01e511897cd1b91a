"""Sorts a call's arguments into the program's inputs, and a key that selects the program."""

import types
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any, TypeGuard

import numpy as np

from autograd.compiler.ir.constants import ATOMS, key_of
from autograd.core import labels, trees
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor, current, origins_of
from autograd.core.types import Array, NDArray, Tree
from autograd.engine.mutation import views
from autograd.kernels import backend

_NUMERIC = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefdgFDG")
_SCALARS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdgFDG")
_STRINGS = frozenset({str})
_ndarray = np.ndarray


class _Refusal(str):
    """The part of a key that says why no program can serve an argument."""


class Signature:
    """The arguments of one call.

    Attributes:
        key: The structure of the arguments, the arrays' types and layouts, and every other argument
            except the floats.
        arrays: The arrays, which are inputs of the program, in the order of `trees.flatten`.
        mutable: The lists, dicts and dataclasses, each before its children.
        floats: The floats. Each is guarded by value until it changes, and then becomes an input.
        objects: The arguments that count by identity, and whose attributes are guarded.
        generators: The random generators, any of which can take the place of another.
        plain: Whether there is no Tensor among the arrays.
        context: What else the key holds, apart from the arguments.
        sizes: The lengths and integers that its program takes as Sizes.
    """

    context: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    generators: tuple[np.random.Generator | np.random.RandomState, ...] = ()

    def __init__(self, args: tuple[Tree, ...], kwargs: dict[str, Tree]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.arrays: list[Array] = []
        self.floats: list[float] = []
        self.objects: list[object] = []
        self.mutable: list[object] = []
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

    def _add(self, items: Iterable[Tree], key: list[Hashable]) -> None:
        """Add `items` to the signature. Every call runs this, so the common types are inline."""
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

    def _add_other(self, x: Tree, key: list[Hashable]) -> None:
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
        elif kind is np.random.Generator or kind is np.random.RandomState:
            self.generators += (x,)
            key.append((kind, self.generators.index(x)))
        elif isinstance(x, np.ndarray):
            key.append(_Refusal(f"an argument is a {kind.__name__}, and not a plain array"))
        else:
            # A bound method is a new object at each lookup, so its two parts identify it.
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

        layout = views.strides(x) if now.ndim else views.is_scalar(x)
        return Tensor, now.shape, now.dtype, layout, now.device, x.is_weak, origins_of(now)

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
        """The classes of the containers among the arguments, whose methods may be called."""
        heads = [part[0] for part in self.key if type(part) is tuple and len(part) == 4]
        return [kind for kind in heads if isinstance(kind, type)]

    def leaves(self) -> Iterator[tuple[str, object]]:
        """The name and the value of each leaf of the arguments."""
        for root, tree in (("args", self.args), ("kwargs", self.kwargs)):
            leaves, structure = trees.flatten(tree)
            yield from zip(trees.paths(structure, root), leaves, strict=True)

    def summary(self) -> dict[str, str]:
        """The signature in words, by argument."""
        return {name: _words(x) for name, x in self.leaves()}


def _words(x: object) -> str:
    if is_input(x):
        gaps = type(x) is np.ndarray and not x.flags.c_contiguous
        layout = f" with strides {x.strides}" if gaps else ""
        return f"{type(x).__name__} of {x.dtype.type.__name__} and shape {x.shape}{layout}"
    if type(x) in ATOMS or type(x) is complex:
        return f"{x!r:.60}"
    if type(x) in (float, np.random.Generator, np.random.RandomState):
        return f"a {type(x).__name__}"
    return f"the {type(x).__name__} at {id(x):#x}"


def _layout(x: NDArray) -> tuple[object, ...]:
    return type(x), x.shape, x.dtype, x.strides, backend.device_of(x)


def is_input(x: object) -> TypeGuard[Array]:
    """Whether the argument `x` becomes an input of the program."""
    if isinstance(x, Tensor):
        return not isinstance(x, Parameter)  # A Parameter becomes an input when it is read.
    exact = backend.is_buffer(x) or type(x) in _SCALARS
    return exact and getattr(x, "dtype", None) in _NUMERIC


def is_plain_container(x: object) -> bool:
    """Whether a tuple, list or dict has no state but its items, and can be rebuilt."""
    state = getattr(x, "__dict__", None)
    # `self.__dict__ = self` is the usual recipe for a dict with dotted access.
    if state is x or hasattr(x, "_make"):
        return True
    constructors = type(x).__init__, type(x).__new__
    return not state and not any(isinstance(each, types.FunctionType) for each in constructors)
