"""Runs a program on whatever it is given: plain arrays, or Tensors of running transforms."""

import functools
import time
from collections.abc import Callable, Sequence

from autograd.compiler.autodiff import graph
from autograd.compiler.ir.inlining import inline
from autograd.compiler.ir.program import Program
from autograd.compiler.lower.executors import executor_for
from autograd.compiler.lower.replaying import replayed
from autograd.compiler.passes.pipeline import optimise
from autograd.compiler.passes.redundancy import remove_dead_code
from autograd.core.tensor import ACTIVE, UNTRACKED, Tensor, as_constant, current, report_remark
from autograd.core.types import Array, NDArray
from autograd.engine.reverse.tape import Tape
from autograd.kernels import cpu, plan
from autograd.ops.elementwise.tilts import outer_tilt

_COMPILING = 0.25  # This is about how many seconds the C compiler takes for a program.


class _Waiting:
    """Runs an executor, and calls `is_due` once that has taken as long as compiling would."""

    def __init__(self, executor: plan.Executor, is_due: Callable[[], None]) -> None:
        self._executor, self._is_due, self._seconds = executor, is_due, 0.0
        self.describe = executor.describe

    def __call__(self, inputs: Sequence[NDArray], donated: plan.Donated = ()) -> list[NDArray]:
        start = time.perf_counter()
        outputs = self._executor(inputs, donated)
        self._seconds += time.perf_counter() - start
        if self._seconds > _COMPILING:
            self._is_due()
        return outputs


class Runnable:
    """A program as it was traced, and its compiled forms, each made when it is first needed.

    On plain arrays it runs its executor. Under a tape it runs as a forward and a backward program.
    Under any other transform its ops are applied one by one.

    A program for one more size of the arguments `is_patient`. It uses the kernels that are there
    already. If some are missing, it is replayed until that has cost as much as compiling would.
    """

    def __init__(self, program: Program, is_patient: bool = False) -> None:
        self._is_patient = is_patient
        self.traced = remove_dead_code(program)
        self._kinks = {node.op for node in self.traced.nodes if node.op.kink is not None}
        self._executor: plan.Executor | None = None
        self._splits: dict[graph.Pattern, graph.Split | None] = {}

    @functools.cached_property
    def optimised(self) -> Program:
        return optimise(self.traced)

    def executor(self, arrays: Sequence[NDArray]) -> plan.Executor:
        if self._executor is None:
            try:
                self._executor = executor_for(self.optimised, arrays, not self._is_patient)
            except cpu.native.NotCompiled:
                self._executor = _Waiting(replayed(self.optimised), self._stop_waiting)
        return self._executor

    def _stop_waiting(self) -> None:
        self._is_patient, self._executor = False, None

    def describe(self, arrays: Sequence[NDArray]) -> str:
        """A summary of the kernels. No executor is kept, as a real call's arrays may differ."""
        return (self._executor or executor_for(self.optimised, arrays)).describe()

    def _must_show_kinks(self, tape: Tape) -> bool:
        """Whether this is part of a second derivative, which must see each kink for itself."""
        return outer_tilt in self._kinks or (tape.is_nested and bool(self._kinks))

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        given = [current(x) if isinstance(x, Tensor) else x for x in inputs]
        traces = [x.traced_by for x in given if isinstance(x, Tensor)]
        trace = max(traces, key=lambda each: each.level, default=UNTRACKED)
        if trace is UNTRACKED:
            given = [as_constant(x, ACTIVE.get()) if isinstance(x, Tensor) else x for x in given]
            return self.executor(given)(given)
        for x in given:
            if isinstance(x, Tensor) and x.traced_by is UNTRACKED:
                report_remark(UNTRACKED.note_of(x), None)
        given = [
            as_constant(x, trace) if isinstance(x, Tensor) and x.traced_by is not trace else x
            for x in given
        ]
        if isinstance(trace, Tape) and not self._must_show_kinks(trace):
            key = graph.pattern(trace, given)
            if key not in self._splits:
                alike = functools.partial(Runnable, is_patient=self._is_patient)
                self._splits[key] = graph.split(self.optimised, key, given, alike)
            if (found := self._splits[key]) is not None:
                return found.record(trace, given)
        return inline(self.traced, given)
