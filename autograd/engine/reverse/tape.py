"""Reverse mode's trace: it runs each op, and records a node that can differentiate it later.

This is the reference path, which handles every op. The compiled core takes the common cases.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import overload

import numpy as np

from autograd._compiled import Mode
from autograd.core.devices import gpu_among
from autograd.core.dispatch import STATIC
from autograd.core.errors import no_rule
from autograd.core.frames import user_location
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.op import Op
from autograd.core.plain import is_inexact
from autograd.core.rules import OUT
from autograd.core.tensor import Tensor, wrap
from autograd.core.types import Array, ArrayType, NDArray, OpArgument, Outputs
from autograd.engine.differentiating import Differentiating, without_derivative
from autograd.engine.mutation import arguments
from autograd.engine.mutation.loans import Loan
from autograd.engine.reverse.callbacks import callback_node
from autograd.engine.reverse.nodes import FakeBackwardNode, FuncBackwardNode
from autograd.engine.reverse.variables import (
    LEAF,
    BackwardNode,
    FuncVariable,
    GradMeta,
    Inputs,
    Variables,
    new_variables,
)
from autograd.engine.survivors import Input
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem

COPY_LIMIT = 64 * 1024  # In bytes. Above this size, a copy costs as much as the op.
_NEARBY = 64  # The most variables that `Tape._needs_masks` looks at.


def is_small(x: NDArray) -> bool:
    """Whether the tape copies `x` when it saves it; see `Tape.protect`."""
    return bool(x.nbytes <= COPY_LIMIT or backend.footprint(x) <= COPY_LIMIT)


class Tape(Differentiating[GradMeta]):
    """The record of one `grad` call.

    Only the requested arguments and weights become leaves, and only ops on a tracked Tensor are
    recorded. So work that no requested gradient depends on never reaches the tape.
    """

    on_gpu = False  # Whether any of its values is on a GPU.
    gives_masks = False  # Whether its leaves' gradients go on to the rules of another tape.

    def __init__(self) -> None:
        super().__init__()
        self.variables, self.mode = new_variables(), Mode.TAPE
        self.hooks: dict[GradMeta, list[Hooks]] = {}
        # The variables that `recompute` adds. Every backward pass runs their nodes, even though no
        # gradient reaches them.
        self.checkpoints: list[GradMeta] = []
        self.uncopied: list[Loan] = []  # The saved plain arrays that were too large to copy.

    # Recording.

    def leaf(self, value: Array, hooks: Hooks | None = None) -> Tensor:
        """A tracked Tensor for an input whose gradient is requested."""
        if backend.gpu_in_use():
            self._notice_gpus([value])
        variable = FuncVariable(LEAF, value.shape, value.dtype)
        self.variables.append(variable)
        if hooks is not None:
            self.hooks[variable] = [hooks]
        if not backend.is_buffer(value) or is_small(value):
            value = self.protect(value)
        elif arguments.has_been_written(value):
            value = backend.compact_copy(value)
        else:
            self.uncopied.append(Loan(value, functools.partial(_copy_argument, self.variables)))
        return self.wrap(value, variable)

    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """Run `op` on the primals and record it. The base class has already dealt with kinks."""
        primals = [x.primal if isinstance(x, Tensor) and x.traced_by is self else x for x in args]
        if op.opaque and not op.constant:
            return self.record(*callback_node(self.protect, args, primals, self._inputs(op, args)))
        if op.for_tape is not None:
            inputs = self._inputs(op, args)
            op.for_tape(primals, [k for k, _ in inputs], self._needs_masks(inputs))
        if op.factoring is not None and (found := op.factoring(*primals)) is not None:
            return self.record_op(op, args, [*primals, found[1]], found[0])
        has_outer_tensors = Tensor in map(type, primals)
        out = op.call(*primals) if has_outer_tensors else op.forward(*primals)
        return self.record_op(op, args, primals, out)

    def record_op(
        self, op: Op, args: Sequence[OpArgument], primals: Sequence[OpArgument], out: Outputs
    ) -> Outputs:
        """Record that `op` has computed `out` from the `primals` of `args`. Returns it, tracked.

        The `primals` may be followed by the op's factors, which are saved too.
        """
        if op.constant or (not isinstance(out, tuple) and out.dtype.kind not in "fc"):
            return without_derivative(out)
        inputs = self._inputs(op, args)
        if not inputs:
            return without_derivative(out)
        reads: frozenset[int] = frozenset()
        for k, _ in inputs:
            rule = op.rule_for(k)
            if rule is None or rule.is_unknown:
                return self.record(_fake_node(op, inputs), out)
            reads = reads | rule.reads if reads else rule.reads
        # The arrays that a rule reads are saved. Of the others, only the shape and dtype are.
        residuals = [out if OUT in reads else None, *primals]
        last = len(op.params) - 1  # A variadic op's last parameter stands for all that remain.
        for k, x in enumerate(args):
            is_read = (k if k < last else last) in reads
            if primals[k] is not x:  # It is tracked, so its primal never changes.
                if not is_read:
                    residuals[k + 1] = x.trace_note  # A GradMeta is an ArrayType.
            elif type(x) not in STATIC and (type(x) is Tensor or backend.is_array(x)):
                residuals[k + 1] = self.protect(x) if is_read else ArrayType(x.shape, x.dtype)
        return self.record(FuncBackwardNode(op, residuals, inputs), out)

    def _inputs(self, op: Op, args: Sequence[OpArgument]) -> Inputs:
        """The operands that this tape tracks, and that `op` has a derivative for."""
        inputs = []
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x.traced_by is self and op.rule_for(k) is not None:
                inputs.append((k, self.note_of(x)))
        return inputs

    def _needs_masks(self, inputs: Inputs) -> bool:
        """Whether the gradients of `inputs` may reach a rule that turns a zero into a NaN."""
        queue = [meta.variable for _, meta in inputs]
        for count, variable in enumerate(queue):
            if (node := variable.node) is not LEAF:
                if count > _NEARBY or not isinstance(node, FuncBackwardNode):
                    return True
                if not node.op.exact and node.op is not getitem:
                    return True
                queue += [meta.variable for _, meta in node.inputs]
        return self.gives_masks

    @overload
    def record(self, node: BackwardNode, out: Array) -> Tensor: ...
    @overload
    def record(self, node: BackwardNode, out: tuple[Array, ...]) -> tuple[Array, ...]: ...
    def record(self, node: BackwardNode, out: Outputs) -> Outputs:
        """Put `node` on the tape. Returns its output, or its tuple of outputs, tracked."""
        if backend.gpu_in_use():
            self._notice_gpus(out if isinstance(out, tuple) else [out])
        if not isinstance(out, tuple):
            variable = FuncVariable(node, out.shape, out.dtype)
            self.variables.append(variable)
            return wrap(out, self, variable)
        variable = FuncVariable(node, (len(out),))
        self.variables.append(variable)
        results = list(out)
        for k, y in enumerate(out):
            if is_inexact(y):
                meta = GradMeta(variable, k, y.shape, y.dtype)
                self.variables.append(meta)
                results[k] = self.wrap(y, meta)
        return tuple(results)

    def _notice_gpus(self, values: Sequence[Array]) -> None:
        if gpu_among(values) is not None:
            self.on_gpu, self.mode = True, Mode.REFERENCE

    def are_one(self, x: Tensor, y: Tensor) -> bool:
        """Reading one element twice gives two variables, which are one value all the same."""
        a, b = (self.note_of(t).node for t in (x, y))
        if isinstance(a, FuncBackwardNode) and isinstance(b, FuncBackwardNode):
            if a.op is b.op is getitem and len(a.saved) == len(b.saved) == 3:
                return a.inputs == b.inputs and a.saved[2] == b.saved[2]
        return super().are_one(x, y)

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        hooks: Hooks = {}
        self.hooks.setdefault(self.note_of(t), []).append(hooks)
        return HookHandle(hooks, hook)

    # Saving plain arrays, which their owner may write to before the backward pass reads them.

    def protect(self, x: Array, replaceable: bool = True) -> Array:
        """`x` as a residual. A small plain array is copied, and a large one is borrowed.

        It is `replaceable` if only the next node will hold it. Then it is copied before followed
        code writes to it. Otherwise that write is refused.
        """
        if type(x) is np.ndarray and x.nbytes <= COPY_LIMIT:
            return x.copy() if x.ndim < 2 else x.copy("K")
        if not backend.is_buffer(x):
            return x
        if is_small(x):
            return backend.compact_copy(x)
        copy_later = functools.partial(_copy_residual, self.variables, len(self.variables))
        self.uncopied.append(Loan(x, copy_later if replaceable else _refuse_write))
        return x

    def check_uncopied(self) -> None:
        """Raise if a large saved array no longer matches the sample that `protect` took."""
        samples = [(loan.array, loan.sample) for loan in self.uncopied if loan.is_open]
        for x in backend.changed(samples):
            raise RuntimeError(
                f"an array of shape {x.shape} was changed in place, by code that is not followed, "
                "after an op had saved it for the backward pass. Arrays above 64 KiB are not "
                "copied: pass array.copy(), or leave it unchanged until backward ends."
            )

    # Dependencies.

    def ancestors(self, outputs: Inputs) -> set[GradMeta]:
        """The variables of `outputs`, all that they were computed from, and the checkpoints."""
        return self.variables.ancestors(
            {meta.variable for _, meta in outputs}.union(self.checkpoints)
        )

    def mark_sources(self, leaves: Sequence[GradMeta | None]) -> None:
        """Store on each variable a bit mask of the `leaves` that it depends on.

        `inputs_of` needs this for a Tensor that outlives the call, when the graph has been freed.
        """
        self.variables.mark_sources({leaf: 1 << k for k, leaf in enumerate(leaves)})

    def inputs_of(self, note: GradMeta) -> Collection[Input]:
        sources = getattr(note, "sources", -1)  # Without `mark_sources`, every bit is set.
        return [each for k, each in enumerate(self.inputs) if sources >> k & 1]

    # Freeing memory.

    def prune(self, outputs: Inputs) -> None:
        """Free every node that none of `outputs` was computed from."""
        needed = self.ancestors(outputs)
        for entry in self.variables.made():
            if type(entry) is FuncVariable and entry.node is not LEAF and entry not in needed:
                entry.node = None

    def forget(self, count: int) -> None:
        """Drop all but the first `count` variables. Nothing may still refer to the dropped ones."""
        dropped = self.variables.made(count)
        self.variables.truncate(count)
        self.checkpoints = [each for each in self.checkpoints if each not in dropped]

    def release(self) -> None:
        self.variables.release()
        self.hooks, self.checkpoints, self.uncopied = {}, [], []


def _copy_residual(variables: Variables, position: int, loan: Loan) -> None:
    """Give a copy of a borrowed array to the node at `position`, which has saved it."""
    original = loan.array
    copy = functools.cache(lambda: backend.compact_copy(original))

    _replace_saved(variables[position : position + 1], lambda x: copy() if x is original else x)
    loan.is_open = False


def _copy_argument(variables: Variables, loan: Loan) -> None:
    """Give copies to the Tensors and the nodes that hold a borrowed argument, or a view of it."""
    _replace_saved(variables.made(), arguments.call_in(loan))


def _replace_saved(variables: list[GradMeta], replace: Callable[[object], object]) -> None:
    def replaced(saved: object) -> object:
        if type(saved) is list or type(saved) is tuple:
            return type(saved)(map(replaced, saved))
        return replace(saved)

    for entry in variables:
        if (node := entry.variable.node) is not None and node is not LEAF:
            node.saved = replaced(node.saved)


def _refuse_write(loan: Loan) -> None:
    raise RuntimeError(
        f"this write would change in place an array of shape {loan.array.shape} that was passed to "
        "a primitive, whose rule still needs it. Arguments above 64 KiB are not copied: pass "
        "array.copy(), or leave the array unchanged until backward ends."
    )


def _fake_node(op: Op, inputs: Inputs) -> FakeBackwardNode:
    """The node of an op that has no rule for one of `inputs`. Its error names the user's line."""
    names = [op.params[k] for k, _ in inputs if op.lacks_rule(k)]
    name = f"{op.name}'s argument {' and '.join(names)}"
    return FakeBackwardNode(op.name, functools.partial(no_rule, name, user_location()), inputs)
