"""What a call's arguments say about which program it needs."""

import types
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from autograd.compiler.guards import ATOMS, key_of
from autograd.core import trees
from autograd.core.parameter import Parameter
from autograd.core.tensor import UNTRACKED, WEAK, Tensor, current
from autograd.engine import views
from autograd.kernels import backend

_NUMERIC = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefdgFDG")


class Signature:
    """key:     the structure, the arrays' types and layouts, and every other argument but floats.
    arrays:  the inputs that the program gets, in the order of `trees.flatten`.
    floats:  each is guarded by value, until it has changed and so becomes an input.
    objects: the arguments that count by identity, and whose attributes are guarded.
    refusal: why no program can serve this call.
    """

    __slots__ = ("arrays", "floats", "key", "objects", "plain", "refusal")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.arrays: list[Any] = []
        self.floats: list[float] = []
        self.objects: list[Any] = []
        self.refusal: str | None = None
        self.plain = True  # whether there is no Tensor among the arrays
        key: list[Hashable] = []
        self._add(args, key)
        if kwargs:
            self._add((kwargs,), key)
            key.append("keywords")
        self.key = tuple(key)

    def _add(self, items: Any, key: list[Hashable]) -> None:
        for x in items:
            kind: Any = type(x)
            if kind is np.ndarray and x.dtype in _NUMERIC:
                key.append((x.shape, x.dtype, x.strides))
                self.arrays.append(x)
            elif kind is list or kind is tuple:
                key.append((kind, len(x)))
                self._add(x, key)
            elif kind is float:
                key.append(float)
                self.floats.append(x)
            elif kind in ATOMS:
                key.append((kind, x))
            elif kind is dict:
                key.append((dict, key_of(tuple(x))))
                self.objects += [name for name in x if type(name) is not str]
                self._add(x.values(), key)
            else:
                self._add_other(x, key)

    def _add_other(self, x: Any, key: list[Hashable]) -> None:
        kind: type = type(x)
        if trees.is_container(kind):
            names, extra, children = trees.open_container(x)
            children = list(children)
            key.append((kind, len(children), key_of(names), key_of(extra)))
            self.objects += kind, names, extra
            self._add(children, key)
        elif is_input(x):
            key.append(self._tensor(x) if isinstance(x, Tensor) else _layout(x))
            self.arrays.append(x)
        elif isinstance(x, np.ndarray):
            self.refusal = f"an argument is a {kind.__name__} of {x.dtype}, and not a plain array"
        else:
            bound = kind is types.MethodType  # made anew at each mention
            key.append((id(x.__self__), id(x.__func__)) if bound else key_of(x))
            self.objects.append(x)

    def _tensor(self, x: Tensor) -> Hashable:
        self.plain = False
        if getattr(x, "_hooks", None):
            self.refusal = "an argument has hooks"
        now = current(x)
        origins = now._meta if now._trace is UNTRACKED else frozenset()
        layout = views.strides(now) if now.ndim > 1 else views.is_scalar(x)
        return Tensor, now.shape, now.dtype, layout, now.device, x._alias is WEAK, origins


def _layout(x: Any) -> Any:
    return type(x), x.shape, x.dtype, x.strides, backend.device_of(x)


def is_input(x: Any) -> bool:
    if isinstance(x, Tensor):
        return not isinstance(x, Parameter)  # a hidden input, like any other Parameter
    exact = type(x) is np.ndarray or isinstance(x, np.generic) or backend.on_device(x)
    return exact and x.dtype in _NUMERIC


def named_leaves(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for root, tree in (("args", args), ("kwargs", kwargs)):
        leaves, structure = trees.flatten(tree)
        yield from zip(trees.paths(structure, root), leaves, strict=True)


def summary(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, str]:
    """The signature in words, by argument."""
    found = {}
    for name, x in named_leaves(args, kwargs):
        if is_input(x):
            gaps = type(x) is np.ndarray and not x.flags.c_contiguous
            layout = f" with strides {x.strides}" if gaps else ""
            found[name] = f"{type(x).__name__} of {x.dtype} and shape {x.shape}{layout}"
        elif type(x) in ATOMS or type(x) is complex:
            found[name] = f"{x!r:.60}"
        else:
            found[name] = "a float" if type(x) is float else f"the {type(x).__name__} at {id(x):#x}"
    return found
