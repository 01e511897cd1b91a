"""Tells `jit` what followed code really calls and reads, for as long as it traces a function."""

from typing import Any, Protocol

from autograd.core.tensor import ACTIVE, Trace, enclosing


class Witness(Protocol):
    def called(self, f: Any) -> None:
        """Followed code is about to call `f`."""

    def used(self, x: object, name: str) -> None:
        """It is about to read or assign the attribute `name` of `x`."""

    def asked(self, cache: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """It is about to call a function that has an `lru_cache`."""


# The witness of each tracer that is running, in any thread. While this is empty, hooks skip them.
WITNESSES: dict[Trace, Witness] = {}


def present() -> list[Witness]:
    """The witnesses of the running code."""
    return [WITNESSES[trace] for trace in enclosing(ACTIVE.get()) if trace in WITNESSES]


def note_call(f: object) -> None:
    for each in present():
        each.called(f)


def note_use(x: object, name: str) -> None:
    for each in present():
        each.used(x, name)
