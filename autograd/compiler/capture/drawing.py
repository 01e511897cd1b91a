"""Keeps track of the random generators during a trace, so that no draw goes unrecorded."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from autograd.core.op import Op
from autograd.core.types import OpArgument, Outputs
from autograd.engine.randomness import (
    Generator,
    State,
    bits_of,
    restore,
    rewound,
    same_state,
    state_of,
)
from autograd.ops.draws import GIVEN, generator_of

States: TypeAlias = dict[int, tuple[Generator, State]]  # By the ids of their bit generators.


class Drawing:
    """The draws of one traced call.

    Attributes:
        sources: The generators that have been drawn from, as a `Draw` names them.
        is_stray: Whether a generator has been used by anything but a recorded draw.
        is_rehearsal: Whether each draw is to be taken back at once.
    """

    def __init__(self) -> None:
        self.sources: list[Any] = []
        self.is_stray = self.is_rehearsal = False
        self._states: States = {}
        self._given: Sequence[Generator] = ()

    def watch(self, states: Sequence[tuple[Generator, State]], given: Sequence[Generator]) -> None:
        """Start from these `states`, of all the generators that existed before the call."""
        self._states = {id(bits_of(each)): (each, state) for each, state in states}
        self._given = given

    def source_of(self, generator: Any) -> Any:
        """What a `Draw` calls `generator`. It is None for one that the function has made itself."""
        if id(bits_of(generator)) not in self._states:
            return None
        return self._given.index(generator) if generator in self._given else generator

    def check(self) -> None:
        """Notice a use of a generator since the last recorded draw."""
        if not all(same_state(old, state_of(g)) for g, old in self._states.values()):
            self.is_stray = True
            self._look_again()  # A later `rewind` must not take that use back.

    def _look_again(self) -> None:
        self._states = {k: (g, state_of(g)) for k, (g, _) in self._states.items()}

    def made(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """The result of a draw that is being recorded."""
        token = GIVEN.set(self._given or GIVEN.get())
        try:
            if self.is_rehearsal:
                with rewound(list(map(generator_of, args[0].sources))):
                    return op(*args)
            self.check()
            self.sources += [x for x in dict.fromkeys(args[0].sources) if x not in self.sources]
            try:
                return op(*args)
            finally:
                self._look_again()
        finally:
            GIVEN.reset(token)

    def mark(self) -> States:
        """The generators' present states, to which `rewind` can go back."""
        self.check()
        return self._states

    def rewind(self, states: States) -> None:
        """Take back all draws since the `mark`."""
        self._states = states
        for generator, state in states.values():
            restore(generator, state)

    def for_a_part(self) -> "Drawing":
        """A `Drawing` for a part of the call that is traced alone. Its draws are taken back."""
        part = Drawing()
        part._states, part._given, part.is_rehearsal = self._states, self._given, True
        return part
