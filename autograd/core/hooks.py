"""The list of hooks on one tensor, and the handle that takes one off again."""

from collections.abc import Callable
from typing import Any, Self

Hook = Callable[[Any], Any]
Hooks = dict[object, Hook]  # ordered, and removal is safe while a copy is being run


class HookHandle:
    """Returned by `register_hook`. Call `remove()`, or use it in a `with` statement."""

    __slots__ = ("_hooks", "_key")

    def __init__(self, hooks: Hooks, hook: Hook) -> None:
        self._hooks = hooks
        self._key = object()  # not the handle itself, which would make a reference cycle
        hooks[self._key] = hook

    def remove(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
