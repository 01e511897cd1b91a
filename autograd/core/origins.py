"""Records which weights a constant was computed from.

Outside any transform, `y = w * 2` is a constant. If a function then uses `y` while the gradient of
`w` is being taken, part of that gradient would be lost. So `y` carries the set `{w's Origin}`, and
the transform refuses it.
"""

from collections.abc import Callable
from typing import TypeAlias


class Origin:
    """Stands for one Parameter in whatever was computed from it, without keeping it alive."""

    __slots__ = ("name", "parameter", "replaced")

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.parameter: Callable[[], object] | None = None  # A weak reference to the Parameter.
        # The attribute of an `nn.Module` that held the Parameter, if it now holds something else.
        self.replaced: str | None = None

    def __str__(self) -> str:
        return "an unnamed weight" if self.name is None else f"the weight {self.name!r}"


class Remark(Origin):
    """Travels with a value as its Origins do, but stands for no Parameter.

    `engine.survivors` uses it to mark a value that has outlived its transform. All Remarks are
    equal, so a value carries one at most, however many went into it.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Remark)

    def __hash__(self) -> int:
        return 0


Origins: TypeAlias = frozenset[Origin]
NO_ORIGINS: Origins = frozenset()
REMARK = Remark(None)  # `REMARK in origins` finds any Remark.
