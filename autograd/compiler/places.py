"""The places where Python keeps a value: an item, an attribute, a slot or a closure cell."""

from collections.abc import Callable, Hashable
from typing import Any

from autograd.compiler.guards import MISSING, key_of


class Place:
    """`owner[key]`. Reading it runs none of the user's code, and a failed fetch gives MISSING."""

    def __init__(self, owner: Any, key: Any) -> None:
        self.owner, self.key = owner, key

    def get(self) -> Any:
        try:
            return self.owner[self.key]
        except (LookupError, TypeError):
            return MISSING

    def set(self, value: Any) -> None:
        self.owner[self.key] = value

    def probe(self) -> Callable[[Any], Hashable]:
        get, first = self.get, self.get()
        key = key_of(first)
        return lambda _: key if (now := get()) is first else key_of(now)

    def repair(self, plain: Callable[[Any], Any]) -> None:
        old = self.get()
        if (new := plain(old)) is not old:
            self.set(new)


class Attribute(Place):
    """An entry in the owner's own `__dict__`."""

    def get(self) -> Any:
        return self.owner.__dict__.get(self.key, MISSING)

    def set(self, value: Any) -> None:
        (setattr if isinstance(self.owner, type) else object.__setattr__)(
            self.owner, self.key, value
        )


class Slot(Attribute):
    """A slot, or a cell's contents."""

    def get(self) -> Any:
        try:
            return object.__getattribute__(self.owner, self.key)
        except (AttributeError, ValueError):
            return MISSING
