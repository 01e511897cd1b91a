"""The scan as an op, and its gradient as another scan; see Note [Scans].

`graph.split` cuts the body into a forward and a backward program. The forward scan stacks the scope
of each iteration. The backward scan carries the cotangents of the carried arrays and the sums for
the fixed ones, and stacks the gradients of the sliced ones.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from autograd.compiler.autodiff import graph
from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.passes.redundancy import remove_dead_code
from autograd.compiler.passes.rewriting import rewrite
from autograd.compiler.scans.body import Body
from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind
from autograd.core.overloading import UFUNCS
from autograd.core.partial import Gradient, Partial
from autograd.core.rules import Joint
from autograd.core.tensor import raw
from autograd.core.types import Array, OpArgument
from autograd.ops.families import filled, zeros
from autograd.ops.results import BOOL
from autograd.ops.shape import broadcast_to, expand


class _Backward(NamedTuple):
    """A backward body. Each of its results is the gradient of an input, or else its mask."""

    body: Body
    is_masked: bool
    results: list[tuple[int, bool]]  # The input of the forward body, and whether it is a mask.


class _Gradient:
    """The halves of `body`, for the gradients of the inputs at `wanted`."""

    def __init__(
        self, body: Body, wanted: Sequence[int], needs_masks: bool, examples: Sequence[Array]
    ) -> None:
        self.source, self.wanted, self.needs_masks = body, wanted, needs_masks
        inputs = body.program.inputs
        self.carried = [k for k in range(body.carried) if inputs[k].dtype.kind in "fc"]
        pattern = graph.Pattern(tuple(sorted({*wanted, *self.carried})), True)
        split = graph.split(body.optimised, pattern, examples, cast(Any, lambda half: half), True)
        if split is None:
            raise NotImplementedError("the body of this loop cannot be differentiated by itself")
        self.split, forward = split, cast(Program, split.forward)
        self.stored = [k for k in split.kept_inputs if k < body.carried]
        outputs = [*forward.outputs, *[forward.inputs[k] for k in self.stored]]
        self.forward = Body(
            forward._replace(outputs=outputs), body.carried, body.sliced, body.is_reversed
        )
        self.forward.gradient = self
        self._backward: dict[bool, _Backward] = {}

    def _stays_dense(self) -> bool:
        """Whether an iteration gives each carried cotangent, and gives it without a mask."""
        masks = {k: mask for k, _, mask in self.split.dense.results}
        return all(masks.get(k, 0) is None for k in self.split.tracked if k < self.source.carried)

    def backward(self, is_masked: bool) -> _Backward:
        is_masked = is_masked or not self._stays_dense()
        if is_masked not in self._backward:
            self._backward[is_masked] = self._made(is_masked)
        return self._backward[is_masked]

    def _made(self, is_masked: bool) -> _Backward:
        body, split = self.source, self.split
        half = split.masked if is_masked else split.dense
        assert half is not None
        program, per = cast(Program, half.run), 1 + is_masked
        program = rewrite(program, lambda node: node)
        count = len(program.inputs) - per * len(split.tracked)
        scope, seeds = program.inputs[:count], program.inputs[count:]
        first_fixed = body.carried + body.sliced
        nodes = list(program.nodes)
        found = {
            k: (program.outputs[d], None if m is None else program.outputs[m])
            for k, d, m in half.results
        }

        def add(op: Any, *args: Any, like: Any, dtype: Any = None) -> Value:
            nodes.append(Value(op, args, like.shape, dtype or like.dtype))
            return nodes[-1]

        def gradient(k: int, is_mask: bool) -> Term:
            x = body.program.inputs[k]
            term = found[k][is_mask] if k in found else (BOOL if is_mask else x.dtype).type(0)
            term = np.True_ if term is None else term
            return add(broadcast_to, term, x.shape, like=x, dtype=term.dtype)

        cotangents = [(k, bool(j)) for k in split.tracked if k < body.carried for j in range(per)]
        kinds = [
            (k, is_mask)
            for k in self.wanted
            if k in found
            for is_mask in (
                [False, True] if self.needs_masks and found[k][1] is not None else [False]
            )
        ]
        sums = [(k, is_mask) for k, is_mask in kinds if k >= first_fixed]
        # A carried input whose output has no derivative gets its gradient from one iteration only.
        stacked = [(k, m) for k, m in kinds if k < first_fixed and (k, False) not in cotangents]
        totals = [
            Value.input(body.program.inputs[k].shape, BOOL if m else body.program.inputs[k].dtype)
            for k, m in sums
        ]
        outputs = [gradient(*each) for each in cotangents]
        for total, (k, is_mask) in zip(totals, sums, strict=True):
            combine = UFUNCS[np.bitwise_or if is_mask else np.add]
            outputs.append(add(combine, total, gradient(k, is_mask), like=total))
        outputs += [gradient(*each) for each in stacked]
        is_fixed = [k >= first_fixed for k in split.kept_inputs] + [False] * count
        sliced = [x for x, flag in zip(scope, is_fixed, strict=False) if not flag]
        sliced += seeds[len(cotangents) :]
        fixed = [x for x, flag in zip(scope, is_fixed, strict=False) if flag]
        inputs = [*seeds[: len(cotangents)], *totals, *sliced, *fixed]
        whole = remove_dead_code(Program(inputs, nodes, outputs))
        new = Body(whole, len(cotangents) + len(sums), len(sliced), not body.is_reversed)
        return _Backward(new, is_masked, [*cotangents, *sums, *stacked])

    def pulled(
        self,
        length: int,
        arrays: Sequence[Array],
        outputs: Sequence[Array],
        g: Sequence[Array | None],
        live: Sequence[Array | None] | None,
    ) -> dict[int, Gradient]:
        """The gradients by position. `outputs` are those of the scan of `forward`."""
        body, split = self.source, self.split
        has_gaps = live is not None or any(g[k] is None for k in split.tracked)
        backward = self.backward(has_gaps)
        seeds: list[Array] = []
        for k in split.tracked:
            y, seed, mask = outputs[k], g[k], None if live is None else live[k]
            seeds.append(zeros(y.shape, y.dtype, y) if seed is None else seed)
            if backward.is_masked:
                seeds.append(
                    filled(y.shape, seed is not None, bool, y)
                    if mask is None
                    else expand(mask, y.shape)
                )
        cotangents = (1 + backward.is_masked) * sum(k < body.carried for k in split.tracked)
        totals = [
            filled(arrays[k].shape, 0, bool if is_mask else arrays[k].dtype, arrays[k])
            for k, is_mask in backward.results[cotangents : backward.body.carried]
        ]
        end = len(outputs) - len(self.stored)
        stacks = dict(zip(self.stored, outputs[end:], strict=True))
        kept = [(k, stacks.get(k, arrays[k])) for k in split.kept_inputs]
        sliced = [x for k, x in kept if k < body.carried + body.sliced]
        sliced += [*outputs[split.output_count : end], *seeds[cotangents:]]
        fixed = [x for k, x in kept if k >= body.carried + body.sliced]
        results = scan.outputs(backward.body, length, *seeds[:cotangents], *totals, *sliced, *fixed)
        first = -1 if body.is_reversed else 0
        found = {
            (k, is_mask): y[first] if k < body.carried and j >= backward.body.carried else y
            for j, ((k, is_mask), y) in enumerate(zip(backward.results, results, strict=True))
        }
        return {
            k: Partial(found[k, False], found.get((k, True)))
            for k in self.wanted
            if (k, False) in found
        }


def _storing(body: Body, wanted: Sequence[int], needs_masks: bool, arrays: Sequence[Array]) -> Body:
    """The body that also stores what the gradients of the inputs at `wanted` need."""
    key = tuple(wanted), needs_masks
    if key not in body.variants:
        carried, sliced, fixed = body.groups(list(map(raw, arrays)))
        examples = [*carried, *[x[-1 if body.is_reversed else 0] for x in sliced], *fixed]
        body.variants[key] = _Gradient(body, wanted, needs_masks, examples).forward
    return body.variants[key]


def _for_tape(args: list[OpArgument], wanted: Sequence[int], needs_masks: bool) -> None:
    args[0] = _storing(args[0], [k - 2 for k in wanted], needs_masks, args[2:])


def _vjp(
    g: Sequence[Array | None],
    body: Body,
    length: int,
    arrays: Sequence[Array],
    out: Sequence[Array],
    live: Any,
) -> list[Gradient | None]:
    gradient: _Gradient | None = body.gradient
    if gradient is None or any(x is not None for x in g[gradient.split.output_count :]):
        raise NotImplementedError("a scan has a first derivative only, in reverse mode")
    found = gradient.pulled(length, arrays, out, g, live)
    return [found.get(k) for k in range(len(arrays))]


scan = define_op(
    "scan",
    lambda body, length, *arrays: body.run(length, *arrays),
    kind=Kind.INTERNAL,
    effect=Effect.MAY_RAISE,
    result=lambda body, length, *arrays: body.types(length),
    vjp=Joint(_vjp, "arrays"),
    for_tape=_for_tape,
)
