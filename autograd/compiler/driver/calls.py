"""Repeats a traced call from its program: gathers the inputs, and applies the writes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from autograd.compiler.capture.tracing import float_input
from autograd.compiler.driver.running import Runnable
from autograd.compiler.driver.sized import Sized
from autograd.compiler.guards.signature import Signature
from autograd.compiler.ir.program import Outcome
from autograd.core.parameter import Parameter, holds_its_array_alone, read, write
from autograd.core.tensor import ACTIVE, Tensor, enclosing, raw
from autograd.core.types import Array, Tree
from autograd.engine.mutation import views
from autograd.engine.randomness import Generator, restore, state_of
from autograd.kernels import backend
from autograd.ops import draws

ALIASED_WRITE = "it writes to an argument that shares memory with another array"
ALIASED_IDENTITY = "it uses `is`, and gets one array by two ways, or one container"
ALIASED_MEMORY = "it can ask whether arrays share memory, and some do"


@dataclass(eq=False, slots=True)
class Path:
    """The function's compiled form for one sequence of branch outcomes."""

    runnable: Runnable | Sized
    outcomes: tuple[Outcome, ...]
    build: Callable[[Signature, Sequence[Array]], Tree]  # It makes the result from the outputs.
    floats: Sequence[int]  # The float arguments that are inputs. They follow the arrays.
    parameters: Sequence[Parameter]  # The Parameters that are inputs. They come last.
    # Each write is an array argument or a Parameter, and the position of the output that becomes
    # its new value.
    argument_writes: Sequence[tuple[int, int]]
    parameter_writes: Sequence[tuple[Parameter, int]]
    captured: Sequence[Array]  # The arrays that the function can reach without its arguments.
    reachable: Collection[int]  # The ids of all the objects that it can reach in that way.
    has_hooks: bool  # Whether it has hooks for an outer derivative, which the program leaves out.
    # Whether it uses `is`. It was traced as if every argument were a distinct object.
    compares_identities: bool
    compares_memory: bool  # Whether it asks if arrays overlap. It was traced as if none did.
    # The generators that it draws from. An int is the position of one among the arguments.
    generators: Sequence[Generator | int]
    nbytes: int  # The size of the program's constants.
    loops: Sequence[str]  # What has become of each loop of the function, in words.
    may_refuse: bool = field(init=False)  # Whether `obstacle` can ever find one.
    # Each Parameter that may be updated in place, with the positions of its output and its input.
    updates: list[tuple[Parameter, tuple[int, int]]] = field(init=False)

    def __post_init__(self) -> None:
        self.may_refuse = bool(
            self.argument_writes
            or self.has_hooks
            or self.compares_identities
            or self.compares_memory
        )
        first = len(self.runnable.traced.inputs) - len(self.parameters)
        input_of = {id(p): k for k, p in enumerate(self.parameters, first)}
        writes = () if self.argument_writes else self.parameter_writes
        self.updates = [(p, (j, input_of[id(p)])) for p, j in writes if id(p) in input_of]

    def inputs(self, call: Signature) -> list[Array]:
        """The program's inputs for `call`."""
        inputs = call.arrays + [float_input(call.floats[k]) for k in self.floats]
        if (active := ACTIVE.get()) is not None:
            return inputs + [read(p, active) for p in self.parameters]
        return inputs + [read(p, None).primal for p in self.parameters]

    def compute(self, call: Signature) -> list[Array]:
        """The program's outputs. After an error nothing has changed, so it can be retried."""
        if not self.generators:
            return self._outputs(call)
        used = [call.generators[x] if isinstance(x, int) else x for x in self.generators]
        states, token = list(map(state_of, used)), draws.GIVEN.set(call.generators)
        try:
            return self._outputs(call)
        except Exception:
            for generator, state in zip(used, states, strict=True):
                restore(generator, state)
            raise
        finally:
            draws.GIVEN.reset(token)

    def _outputs(self, call: Signature) -> list[Array]:
        if isinstance(self.runnable, Sized):
            return self.runnable(self.inputs(call), call.sizes)
        if not call.plain or (self.parameters and ACTIVE.get() is not None):
            return self.runnable(self.inputs(call))
        if not (self.parameters or self.floats):
            return self.runnable.executor(call.arrays)(call.arrays)
        donated = [pair for p, pair in self.updates if holds_its_array_alone(p)]
        inputs = self.inputs(call)
        return self.runnable.executor(inputs)(inputs, donated)

    def commit(self, call: Signature, outputs: Sequence[Array]) -> Tree:
        """Make the function's writes, and return its result."""
        for k, j in self.argument_writes:
            views.assign(call.arrays[k], outputs[j])
        for parameter, j in self.parameter_writes:
            write(parameter, outputs[j], ACTIVE.get())
        return self.build(call, outputs)

    def obstacle(self, call: Signature) -> str | None:
        """Why the program cannot serve this particular call, or None if it can."""
        if self.has_hooks and _is_differentiated(call):
            return "it has hooks for a derivative that is taken outside of it"
        if self.argument_writes:
            others = [*self.captured, *[p.primal for p in self.parameters]]
            if shares_memory(call.arrays, [k for k, _ in self.argument_writes], others):
                return ALIASED_WRITE
        if self.compares_identities and call.repeats(self.reachable):
            return ALIASED_IDENTITY
        if self.compares_memory:
            if shares_memory(call.arrays, range(len(call.arrays)), self.captured):
                return ALIASED_MEMORY
        return None


def shares_memory(
    arrays: Sequence[Array], positions: Iterable[int], others: Sequence[Array]
) -> bool:
    """Whether one of `arrays` at `positions` overlaps another of them, or one of `others`."""
    roots = [raw(views.root_of(x)) if isinstance(x, Tensor) else x for x in (*arrays, *others)]
    # Arrays that own their memory share it only by being the same, which is quick to see.
    owners = all(backend.on_host(x) and x.base is None for x in roots)
    if owners and len(set(map(id, roots))) == len(roots):
        return False
    return any(
        j != k and backend.overlap(roots[k], other)
        for k in positions
        for j, other in enumerate(roots)
    )


def _is_differentiated(call: Signature) -> bool:
    traces = list(enclosing(ACTIVE.get()))
    # In a worker thread the arguments may be tracked, although no trace is active.
    for x in call.arrays:
        while isinstance(x, Tensor):
            traces += enclosing(x.traced_by)
            x = x.primal
    return any(trace.differentiates for trace in traces)
