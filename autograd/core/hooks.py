"""The list of hooks on one tensor, and the handle that takes one off again."""

from collections.abc import Callable
from typing import Self, TypeAlias

from numpy.typing import ArrayLike

from autograd.core.types import Array

Hook: TypeAlias = Callable[[Array], ArrayLike | None]
Hooks: TypeAlias = dict[object, Hook]  # In the order of their registration.


class HookHandle:
    """Returned by `register_hook`. Call `remove()`, or use it in a `with` statement."""

    __slots__ = ("_hooks", "_key")

    def __init__(self, hooks: Hooks, hook: Hook) -> None:
        self._hooks = hooks
        self._key = object()  # With the handle itself as the key, there would be a reference cycle.
        hooks[self._key] = hook

    def remove(self) -> None:
        """Take the hook off. Calling it again does nothing."""
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
