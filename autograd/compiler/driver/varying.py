"""Finds which lengths and integer arguments of a function vary, and so should be Sizes."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from autograd.compiler.guards.signature import Signature, is_input
from autograd.core import trees
from autograd.core.tensor import Tensor, current, origins_of
from autograd.engine.mutation import views
from autograd.kernels import backend

_MOST_REMEMBERED = 4096
MOST_MISFITS = 6  # After this many traces for sizes that fit no program, sizes stay constants.


class Outline(NamedTuple):
    """A call's signature in two parts: its integers, and all the rest."""

    key: Hashable
    numbers: tuple[int, ...]  # The arrays' lengths and the integer arguments, in order.
    is_length: tuple[bool, ...]


def _kind(x: Any) -> Hashable:
    """What a program depends on in an array, apart from its lengths."""
    is_tensor = isinstance(x, Tensor)
    steps = views.strides(x) if is_tensor else [step // x.itemsize for step in x.strides]
    order = sorted(range(x.ndim), key=lambda k: (-abs(steps[k]), k))
    # Whether a reshape gives a view depends on which axes continue each other in memory.
    inner = [*[abs(steps[k]) * x.shape[k] for k in order[1:]], 1]
    layout = tuple(
        [
            (k, steps[k] < 0, steps[k] == 0, abs(steps[k]) == n)
            for k, n in zip(order, inner, strict=True)
        ]
    )
    if is_tensor:
        return Tensor, x.dtype, layout, x.device, origins_of(current(x))
    return id(type(x)), x.dtype, layout, backend.device_of(x)


def _outline(call: Signature) -> Outline:
    leaves, structure = trees.flatten((call.args, tuple(call.kwargs.values())))
    kinds: list[Hashable] = []
    numbers: list[tuple[int, bool]] = []
    for k, x in enumerate(leaves):
        if type(x) is int:
            kinds.append((k, int))
            numbers.append((x, False))
        elif is_input(x) and x.ndim:
            kinds.append((k, _kind(x)))
            numbers += [(n, True) for n in x.shape]
        else:
            continue
        leaves[k] = None
    key = Signature(trees.unflatten(structure, leaves), {}).key, call.context, *call.kwargs, *kinds
    return Outline(key, tuple([n for n, _ in numbers]), tuple([flag for _, flag in numbers]))


class _Family:
    """The calls that have one outline.

    Attributes:
        earlier: The numbers of the first call that was compiled, and of the latest few.
        varying: The positions of the numbers that have had another.
        fixed: The positions of those that Python needs as numbers, and that so stay constants.
    """

    def __init__(self, numbers: tuple[int, ...]) -> None:
        self.earlier = [numbers]
        self.varying: set[int] = set()
        self.fixed: set[int] = set()


class General(NamedTuple):
    """A call with some of its numbers taken as Sizes."""

    key: Hashable
    positions: Sequence[int]
    sizes: tuple[int, ...]


class Varying:
    """The sizes with which a function has been compiled so far."""

    def __init__(self) -> None:
        self._families: dict[Hashable, _Family] = {}
        self._outlines: dict[Hashable, Outline] = {}  # By the key of a call.
        self._generals: dict[Hashable, General | None] = {}

    def outline(self, call: Signature) -> Outline:
        if (found := self._outlines.get(call.key)) is None:
            if len(self._outlines) >= _MOST_REMEMBERED:
                self._outlines, self._generals = {}, {}
            found = self._outlines[call.key] = _outline(call)
        return found

    def general(self, call: Signature) -> General | None:
        """`call` with a Size for each number that varies, or None if none does."""
        if not self._families:
            return None
        if call.key not in self._generals and not call.refusal():
            found = self._general(self.outline(call))
            self._generals[call.key] = found
        return self._generals.get(call.key)

    def _general(self, outline: Outline) -> General | None:
        key, numbers, is_length = outline
        if (family := self._families.get(key)) is None:
            return None
        changed = {k for k, n in enumerate(numbers) if n != family.earlier[0][k]}
        if not changed <= family.varying:
            family.varying |= changed
            self._generals = {}
        # An axis of length 1 broadcasts, and one of length 0 has no maximum.
        free = family.varying - family.fixed
        positions = [k for k in sorted(free) if numbers[k] > 1 or not is_length[k]]
        rest = tuple([None if k in positions else n for k, n in enumerate(numbers)])
        sizes = tuple([numbers[k] for k in positions])
        return General((General, key, rest), positions, sizes) if positions else None

    def is_familiar(self, call: Signature) -> bool:
        """Whether the function has been compiled for a call that differs only in its numbers."""
        outline = self.outline(call)
        family = self._families.get(outline.key)
        return family is not None and outline.numbers != family.earlier[0]

    def probes(self, call: Signature, general: General) -> dict[int, int]:
        """For each Size, its value in the earlier call in which the most of them differ."""
        key, numbers, _ = self.outline(call)

        def merit(other: tuple[int, ...]) -> tuple[int, int]:
            differing = [other[k] for k in general.positions if other[k] != numbers[k]]
            return len(differing), min(differing, default=0)

        best = max(self._families[key].earlier, key=merit)
        return {k: best[k] for k in general.positions}

    def compiled(self, call: Signature) -> None:
        """Note that `call` has been compiled."""
        key, numbers, _ = self.outline(call)
        if len(self._families) >= _MOST_REMEMBERED:
            self._families = {}
        family = self._families.setdefault(key, _Family(numbers))
        family.earlier[1:] = [*family.earlier[1:][-7:], numbers]
        self._generals = {}

    def fix(self, call: Signature, positions: Sequence[int] = ()) -> None:
        """From now on, take for constants the numbers at these positions, or else all of them."""
        key, numbers, _ = self.outline(call)
        family = self._families.setdefault(key, _Family(numbers))
        family.fixed.update(positions or range(len(numbers)))
        self._generals = {}
