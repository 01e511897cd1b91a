"""Runs a function once under the tracer, and makes a `Path` of that run if it is safe to replay."""

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from autograd.compiler.capture.lookups import with_checked_indices
from autograd.compiler.capture.results import Results
from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.capture.unwrapping import Unwrapper
from autograd.compiler.driver.calls import (
    ALIASED_IDENTITY,
    ALIASED_MEMORY,
    ALIASED_WRITE,
    Path,
    shares_memory,
)
from autograd.compiler.driver.running import Runnable
from autograd.compiler.driver.sized import Sized
from autograd.compiler.guards.reach import Reach
from autograd.compiler.guards.signature import Signature, is_input
from autograd.compiler.guards.state import Attribute, Contents, Items, Names, Slot, slots_of
from autograd.compiler.guards.tree import Convert, Guard
from autograd.compiler.guards.witness import Witness
from autograd.compiler.ir.program import LoopStopped, Program
from autograd.compiler.staging.entry import Stager
from autograd.core import trees
from autograd.core.parameter import write
from autograd.core.tensor import ACTIVE, Tensor, as_constant, current, origins_of
from autograd.core.types import Array, Shape, Tree
from autograd.engine.mutation import views
from autograd.engine.randomness import Generator, restore, same_state, state_of
from autograd.kernels import backend
from autograd.source.following import follow
from autograd.source.loops import STAGERS
from autograd.source.witnesses import WITNESSES


class Capture:
    """One traced run of a function.

    Until `finish`, the run has changed no argument and no Parameter, unless plain code was given an
    argument's memory.

    Attributes:
        path: The compiled form, or None.
        reason: Why there is no compiled form.
        changed: The guards that the function itself broke.
        misled: Why the run may not show what the function does. The function gets a new Tensor for
            each array among its arguments, and a copy of each container. It therefore cannot see
            that two of them are one object, or that one is also a global. Such a run is undone.
    """

    def __init__(
        self,
        reach: Reach,
        call: Signature,
        floats: Sequence[int],
        memory_limit: int,
        too_long: Callable[[str], None],
        probes: Mapping[int, int] = {},
    ) -> None:
        """`probes` has a probe for each of the call's lengths and integers that is to be a Size."""
        self.probes, self.is_patient = probes, False
        self.reach, self.call, self.floats = reach, call, floats
        self.tracer = Tracer()
        self.tracer.captured = dict(reach.tensors)
        self.witness = Witness(reach, self.tracer.give_up)
        self.stager = Stager(memory_limit, self.tracer, too_long)
        self.path: Path | None = None
        self.reason: str | None = None
        self.misled: str | None = None
        self.changed: list[Guard] = []
        self.drawn: list[tuple[Generator, object]] = []  # The generators used, and their states.
        self._result: Tree = None
        self._arguments: list[Tensor] = []
        self._containers: list[_Container] = []
        self._edited: list[_Container] = []

    def run(self, fn: Callable[..., Tree]) -> None:
        """Call `fn` under the tracer, and set the attributes."""
        call = self.call
        states = [(each, state_of(each)) for each in self.reach.generators]
        self.tracer.drawing.watch(states, call.generators)
        everything = range(len(call.arrays))
        overlaps = shares_memory(call.arrays, everything, self._captured())
        # With copies, the run can be undone whatever it does.
        self.tracer.copies_inputs |= overlaps
        with self.tracer:
            self._arguments, integers = self._inputs()
            numbers: list[float | Tensor] = list(call.floats)
            for k in self.floats:
                numbers[k] = self.tracer.number(call.floats[k])
            given = call.args, tuple(call.kwargs.values())
            args, values = self._substituted(
                given, iter(self._arguments), iter(numbers), iter(integers)
            )
            kwargs = dict(zip(call.kwargs, values, strict=True))
            STAGERS[self.tracer], WITNESSES[self.tracer] = self.stager, self.witness
            try:
                self._result = follow(fn, args, kwargs)
                if not all(holds() for holds in self.tracer.assumptions):
                    raise LoopStopped("it writes to an array to which a loop has given two names")
            finally:
                del STAGERS[self.tracer], WITNESSES[self.tracer]
                self.tracer.drawing.check()
                self.drawn = [(g, old) for g, old in states if not same_state(old, state_of(g))]
                self.changed = [guard for guard in self.reach.guards if not guard.holds(())]
                self._edited = [each for each in self._containers if each.was_edited()]
                self.misled = self._misled(overlaps)
            self.reason = self.misled or self._effect() or self.tracer.failure
            if self.reason is None:
                self.path = self._path()
                self.reason = self.tracer.failure
        for guard in self.witness.answers if self.path is not None else ():
            self.reach.add(guard)

    def _captured(self) -> list[Array]:
        return [*self.reach.arrays, *self.reach.tensors.values()]

    def _misled(self, overlaps: bool) -> str | None:
        call, reach = self.call, self.reach
        if overlaps:
            if reach.compares_memory:
                return ALIASED_MEMORY
            written = [k for k, _ in self._written()]
            if shares_memory(call.arrays, written, self._captured()):
                return ALIASED_WRITE
            if self.tracer.leaked or any(type(guard) is Contents for guard in self.changed):
                return "it may write to an array that shares memory with an argument"
        reachable = set(map(id, reach.alive))
        if not reachable.isdisjoint(map(id, call.generators)):
            return "it gets one random generator both as an argument and in another way"
        if not call.repeats(reachable):
            return None
        if reach.compares_identities:
            return ALIASED_IDENTITY
        counts = collections.Counter(map(id, call.mutable))
        shared = {key for key, count in counts.items() if count > 1 or key in reachable}
        edited = [each.original for each in self._edited]
        edited += [getattr(guard, "owner", None) for guard in self.changed]
        if not shared.isdisjoint(map(id, edited)):
            return "it changes a container among its arguments"
        return None

    @property
    def is_repeatable(self) -> bool:
        """Whether the run left no mark, so that running the function again does no harm."""
        return not (self._has_effects or self.tracer.leaked)

    @property
    def _has_effects(self) -> bool:
        """Draws that a program can repeat are no effect, since `rewind` takes them back."""
        return bool(self.tracer.drawing.is_stray or self.changed or self._edited)

    @property
    def has_lost_effects(self) -> bool:
        """Whether the run may have had a side effect once that a loop has in each iteration."""
        return bool(self.stager.stagings and self._has_effects)

    @property
    def is_lazy(self) -> bool:
        """Whether the result is an iterator, which would later use the tracer's Tensors."""
        return isinstance(self._result, Iterator)

    def _inputs(self) -> tuple[list[Tensor], list[object]]:
        """What the function gets for the call's arrays, and for its integers."""
        arrays: list[Tensor] = []
        integers: list[object] = []
        positions = itertools.count()

        def number(n: int, is_length: bool) -> Any:
            probe = self.probes.get(next(positions))
            return n if probe is None else self.tracer.with_sizes().input(n, probe, is_length)

        for x in trees.flatten((self.call.args, tuple(self.call.kwargs.values())))[0]:
            if type(x) is int:
                integers.append(number(x, False))
            elif is_input(x):
                arrays.append(self._input(x, tuple([number(n, True) for n in x.shape])))
        return arrays, integers

    def _input(self, x: Array, shape: Shape) -> Tensor:
        if not isinstance(x, Tensor):
            return views.laid_out_as(self.tracer.input(x, None, shape), x)
        now = current(x)
        t = self.tracer.input(as_constant(now, None), origins_of(now), shape)
        t.is_weak = x.is_weak
        return views.laid_out_as(t, x)

    def _substituted(self, tree: Tree, *sources: Iterator[object]) -> Tree:
        """`tree` with the next of the first source for each array, and so for floats and ints."""
        kind: type = type(tree)
        if not trees.is_container(kind):
            arrays, floats, integers = sources
            source = floats if kind is float else integers if kind is int else None
            return next(source) if source else next(arrays) if is_input(tree) else tree
        keys, extra, children = trees.open_container(tree)
        # The containers must be in the order of `Signature.mutable`: each before its children.
        old, position = list(children), len(self._containers)
        new = [self._substituted(child, *sources) for child in old]
        same = all(a is b for a, b in zip(old, new, strict=True))
        copy = tree if same else trees.close_container(kind, keys, extra, new)
        if tree is not None and not isinstance(tree, tuple):
            self._containers.insert(position, _Container(tree, copy))
        return copy

    def _effect(self) -> str | None:
        """The side effect that a program could not repeat, if the run had one."""
        if self.tracer.drawing.is_stray:
            return "it draws random numbers in a way that a program cannot"
        if self.changed:
            return f"it changes {self.changed[0].text}"
        if self._edited:
            return "it changes a container among its arguments"
        written = [parameter for parameter, _ in self.tracer.written.values()]
        for parameter in (*self.tracer.read_parameters, *written):
            if id(parameter) not in self.reach.parameters:
                return f"it makes {parameter.weight_origin}, or gets it from where no guard can see"
        return None

    def _written(self) -> list[tuple[int, Tensor]]:
        return [(k, t) for k, t in enumerate(self._arguments) if t.write_count]

    def _results(self) -> Results:
        copies = [each.copy for each in self._containers]
        return Results(self.tracer, self._arguments, copies, self.reach.alive)

    def _path(self) -> Path | None:
        tracer = self.tracer
        results = self._results()
        build = results.builder(self._result)
        arguments = [(k, results.output(t)) for k, t in self._written()]
        parameters = [(each, results.output(new)) for each, new in tracer.written.values()]
        if tracer.failure is not None:
            return None
        numbers = list(tracer.numbers.values())
        nodes = with_checked_indices(tracer.nodes, results.outputs)
        program = Program([*tracer.inputs, *[x for _, x in numbers]], nodes, results.outputs)
        return Path(
            Runnable(program, self.is_patient)
            if tracer.sizing is None
            else Sized(program, tracer.sizing, [size for size, _ in numbers], self.is_patient),
            tuple(tracer.outcomes),
            build,
            self.floats,
            tracer.read_parameters,
            arguments,
            parameters,
            self._captured(),
            frozenset(map(id, self.reach.alive)),
            tracer.has_hooks,
            self.reach.compares_identities,
            self.reach.compares_memory,
            tracer.drawing.sources,
            tracer.nbytes,
            list(map(str, self.stager.outcomes.values())),
        )

    def finish(self, error: BaseException | None = None) -> Tree:
        """Make the run's writes and return its result, with no program.

        If the function raised `error`, the Tensors that the error holds are unwrapped too.
        """
        tracer, plain = self.tracer, Unwrapper(self._results(), self.call)
        tracer.closed = False  # Reopening the tracer lets stale views be brought up to date.
        try:
            result = plain(self._result)
            plain(error)
            for guard in self.changed:
                guard.repair(plain)
            for container in self._edited:
                container.copy_back(plain)
        finally:
            tracer.closed = True
        for k, t in self._written():
            views.assign(self.call.arrays[k], current(t))
        for parameter, new in tracer.written.values():
            value = as_constant(current(new), None)
            own = value if isinstance(value, Tensor) else backend.copy(value)
            write(parameter, own, ACTIVE.get())
        self.release()
        return result

    def release(self) -> None:
        """Let go of the traced values, which can be as large as all that the function updates."""
        # Its Tensors point back at the tracer, which is a reference cycle.
        self.tracer.written = {}
        self._result, self._arguments, self._containers = None, [], []

    def undo(self) -> None:
        """Put back whatever the run changed. This is the alternative to `finish`."""
        for guard in (*self.changed, *[g for each in self._edited for g in each.guards]):
            guard.restore()
        self.rewind()
        self.release()

    def rewind(self) -> None:
        """Take back the run's draws, so that they can be made again."""
        for generator, state in self.drawn:
            restore(generator, state)


class _Container:
    """A list, dict or dataclass among the arguments, and the copy that the function gets."""

    def __init__(self, original: Tree, copy: Tree) -> None:
        self.original, self.copy = original, copy
        self.guards: list[Guard] = [Slot(copy, name) for name in slots_of(type(copy))]
        if isinstance(copy, list | dict):
            self.guards.append(Items(copy))
        if hasattr(copy, "__dict__") and vars(copy) is not copy:
            self.guards += [Names(copy, None, ""), *[Attribute(copy, name) for name in vars(copy)]]
        for guard in self.guards:
            guard.remember()

    def was_edited(self) -> bool:
        return not all(guard.holds(()) for guard in self.guards)

    def copy_back(self, plain: Convert) -> None:
        """Give the original the changes that the function made to the copy."""
        for guard in self.guards:
            guard.repair(plain)
        if self.copy is self.original:
            return
        if isinstance(self.copy, list):
            self.original[:] = self.copy
        elif isinstance(self.copy, dict):
            self.original.clear()
            self.original.update(self.copy)
        for name in slots_of(type(self.copy)):
            Slot(self.original, name).set(Slot(self.copy, name).value)
        getattr(self.original, "__dict__", {}).update(getattr(self.copy, "__dict__", {}))
