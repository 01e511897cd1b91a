"""The modules whose members have names that are known only at run time."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeAlias, overload

from autograd._training.members import Entries, assigned
from autograd.nn._module import Module
from autograd.source.following import call_back

Layer: TypeAlias = Callable[..., Any]


class Keyed(Module):
    """A module that keeps its members in a dict, and shows them as attributes.

    `jit` guards each item of a dict. If the code used `getattr` instead, `jit` would have to guard
    every attribute of the whole model.
    """

    _entries = Entries()  # This empty one serves until an instance has been given its own.

    def __getattr__(self, name: str) -> Any:
        if name in self._entries:
            return self._entries[name]
        return object.__getattribute__(self, name)  # This raises Python's own error.

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._entries:
            self._entries[name] = assigned(self, name, value)
        else:
            super().__setattr__(name, value)


def _checked(layer: Layer) -> Layer:
    if not callable(layer) or isinstance(layer, type):
        raise TypeError(
            f"a Sequential holds layers or functions, but got {layer!r:.60}: pass each one as an "
            "argument, as in Sequential(Linear(2, 3), ReLU()) or Sequential(*layers)"
        )
    return layer


class Sequential(Keyed):
    """Calls each layer on the result of the one before. It can be indexed, sliced and iterated.

    Args:
        *layers: Modules or functions, which are named "0", "1" and so on. One dict of them gives
            each its key as a name and as an attribute.

    Example:
        >>> model = Sequential(Linear(3, 4), ReLU(), Linear(4, 2, bias=False))
        >>> list(model.state_dict())
        ['0.weight', '0.bias', '2.weight']
    """

    def __init__(self, *layers: Layer | Mapping[str, Layer]) -> None:
        given: Any = layers
        is_named = len(layers) == 1 and isinstance(layers[0], Mapping)
        pairs = given[0].items() if is_named else enumerate(given)
        self._entries = Entries({str(name): _checked(layer) for name, layer in pairs})

    def forward(self, x: Any) -> Any:
        for layer in self._entries.values():
            x = call_back(layer, x)
        return x

    def append(self, layer: Layer) -> Self:
        """Add a layer at the end.

        Args:
            layer: A module or a function.

        Returns:
            This module.
        """
        position = len(self)
        while str(position) in self._entries:  # A slice keeps the names that its layers had.
            position += 1
        self._add(str(position), _checked(layer))
        return self

    def _add(self, name: str, layer: Layer) -> None:
        with contextlib.suppress(AttributeError):
            object.__delattr__(self, name)  # A plain attribute of that name would hide the layer.
        # The dict is replaced, since a subclass may still have the one that all instances share.
        self._entries = Entries({**self._entries, name: layer})

    def __setattr__(self, name: str, value: object) -> None:
        """A module that is assigned to a new name becomes the last layer, as in PyTorch."""
        if isinstance(value, Module):
            self._add(name, value)
        else:
            super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries.values())

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Sequential": ...
    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._entries[self._name_at(index)]
        part = object.__new__(Sequential)
        part._entries = Entries(list(self._entries.items())[index])
        return part

    def __setitem__(self, index: int, layer: Layer) -> None:
        self._entries[self._name_at(index)] = _checked(layer)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no layer {index} in a Sequential of {len(self)}")
        return list(self._entries)[index]
