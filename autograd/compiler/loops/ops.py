"""A routine as an op, and its gradient as another. Their rules are routines again.

With `F` for the routine, `T` for its tangent routine and `pull` for a backward sweep:

    the rule of     forward mode                    reverse mode
    F(x)            T(x, t)                         pull(F)(x, g)
    pull(F)(x, g)   pull(T)(x, t, and g for T's     the same by symmetry, and T(x, c) for g
                    tangent outputs)

So a derivative of any order is made of tangent routines and at most one backward sweep.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.loops import running
from autograd.compiler.loops.ir import INT, Buffer, Routine
from autograd.compiler.loops.tangents import with_tangents
from autograd.compiler.loops.terms import is_live, with_mask
from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind, Op
from autograd.core.partial import Partial
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, OpArgument, Outputs
from autograd.kernels import backend
from autograd.ops.families import batch_size, filled, with_batch


class Compiled:
    """A routine with its derivatives, each of which is made when it is first needed."""

    def __init__(self, routine: Routine, limit: int, source: Any = None) -> None:
        self.routine, self.limit, self.forward = routine, limit, running.Forward(routine)
        self._source = source  # For a tangent routine: the routine and the positions that it is of.
        self._backward: dict[object, running.Backward] = {}
        self._tangents: dict[object, tuple[Compiled, list[int]]] = {}

    def backward(self, wanted: Sequence[int], needs_masks: bool) -> running.Backward:
        key = tuple(wanted), needs_masks
        if key not in self._backward:
            forward = self.checking_kinks().forward
            self._backward[key] = running.Backward(forward, wanted, needs_masks, self.limit)
        return self._backward[key]

    def tangent(self, moving: Sequence[int], checks_kinks: bool) -> tuple[Compiled, list[int]]:
        """The tangent routine, and the positions of the inputs whose tangents it takes."""
        key = tuple(moving), checks_kinks
        if key not in self._tangents:
            routine, taken = with_tangents(self.checking_kinks().routine, *key)
            source = None if checks_kinks else (self, moving)
            self._tangents[key] = Compiled(routine, self.limit, source), taken
        return self._tangents[key]

    def checking_kinks(self) -> Compiled:
        """The same routine, in the form that may be differentiated."""
        return self if self._source is None else self._source[0].tangent(self._source[1], True)[0]


class Call:
    """The static argument of both ops.

    Attributes:
        backward: The sweep to record for, or to run. Without one, `loop` records nothing.
        batches: The sizes of the leading axes along which each array has many examples.
    """

    def __init__(
        self,
        compiled: Compiled,
        backward: running.Backward | None = None,
        batches: tuple[int, ...] = (),
    ) -> None:
        self.compiled, self.backward, self.batches = compiled, backward, batches
        self.routine = compiled.routine

    def type_of(self, buffer: Buffer) -> ArrayType:
        return ArrayType((*self.batches, *(buffer.shape or ())), buffer.dtype)

    def __str__(self) -> str:
        return self.routine.name


def _each_example(
    call: Call, run: Any, types: Sequence[ArrayType], arrays: Sequence[NDArray]
) -> Any:
    results = [backend.namespace(*arrays).empty(x.shape, x.dtype) for x in types]
    for index in np.ndindex(call.batches):
        for whole, part in zip(results, run([x[index] for x in arrays]), strict=True):
            whole[index] = part
    return tuple(results)


def _loop_types(call: Call, *arrays: object) -> tuple[ArrayType, ...]:
    return *map(call.type_of, call.routine.outputs), ArrayType(call.batches, INT)


def _loop(call: Call, *arrays: NDArray) -> tuple[Any, ...]:
    """The routine's outputs, and then a token for what it has recorded."""
    if call.batches:
        return _each_example(
            call, lambda xs: [*call.compiled.forward(xs), 0], _loop_types(call), arrays
        )
    if call.backward is None:
        outputs, token = call.compiled.forward(arrays), 0
    else:
        outputs, token = call.backward.record(arrays)
    found = *outputs, backend.beside(np.array(token, INT), arrays[0])
    return tuple(x if x.ndim else x[()] for x in found)


def _pull_types(call: Call, *arrays: object) -> tuple[ArrayType, ...]:
    assert call.backward is not None
    return tuple(call.type_of(call.routine.inputs[k]) for k in call.backward.wanted)


def _pull(call: Call, token: NDArray, *arrays: NDArray) -> tuple[Any, ...]:
    """The gradients of the wanted inputs. `arrays` are the inputs, and then the seeds."""
    backward, count = call.backward, len(call.routine.inputs)
    assert backward is not None
    if call.batches:
        return _each_example(
            call, lambda xs: backward.pull(0, xs[:count], xs[count:]), _pull_types(call), arrays
        )
    gradients = backward.pull(int(token), arrays[:count], arrays[count:])
    return tuple(x if x.ndim else x[()] for x in gradients)


def _batch(op: Op, batched: Sequence[bool], call: Call, *arrays: Array) -> Outputs:
    size = batch_size(batched, (call, *arrays))
    whole = [with_batch(x, flag, size) for x, flag in zip(arrays, batched[1:], strict=True)]
    return op.outputs(Call(call.compiled, call.backward, (size, *call.batches)), *whole)


def _for_tape(args: list[OpArgument], wanted: Sequence[int], needs_masks: bool) -> None:
    call = args[0]
    backward = call.compiled.backward([k - 1 for k in wanted], needs_masks)
    is_same = backward.routine is call.routine  # Otherwise its checks are for the backward pass.
    args[0] = Call(call.compiled, backward, call.batches) if is_same else call


def _floating_outputs(routine: Routine) -> list[int]:
    """The positions among the inputs of the outputs that take a seed."""
    return [k for k, x in enumerate(routine.inputs) if x.is_written and x.dtype.kind == "f"]


def _nothing(like: Array) -> Array:
    """A seed that is discarded, or a tangent that is constant."""
    return filled(like.shape, -0.0, like.dtype, like)


def _pulled(
    call: Call,
    token: Array | None,
    inputs: Sequence[Array],
    seeds: dict[int, Array],
    wanted: Sequence[int],
    masks: bool,
) -> dict[int, Array]:
    """The gradients by position. `seeds` go by the positions of the outputs among the inputs."""
    new = Call(call.compiled, call.compiled.backward(wanted, masks), call.batches)
    given = [
        seeds[k] if k in seeds else _nothing(inputs[k]) for k in _floating_outputs(call.routine)
    ]
    token = np.zeros(call.batches, INT) if token is None else token
    return dict(zip(wanted, pull.outputs(new, token, *inputs, *given), strict=True))


def _loop_vjp(
    g: Sequence[Array | None],
    call: Call,
    arrays: Sequence[Array],
    out: Sequence[Array],
    live: Any,
    wanted: Sequence[bool],
) -> list[Partial | Array | None]:
    positions = [k for k, x in enumerate(call.routine.inputs) if x.is_written]
    seeds = {
        k: with_mask(seed, None if live is None else live[j])
        for j, (k, seed) in enumerate(zip(positions, g, strict=False))
        if seed is not None
    }
    masks = call.backward is None or call.backward.needs_masks
    found = _pulled(call, out[-1], arrays, seeds, [k for k, x in enumerate(wanted) if x], masks)
    gradients = {k: Partial(d + 0.0, is_live(d)) if masks else d for k, d in found.items()}
    return [gradients.get(k) for k in range(len(arrays))]


class _Pushed:
    """The tangent routine of `call`, with the inputs that it takes for these `tangents`."""

    def __init__(
        self, call: Call, inputs: Sequence[Array], tangents: dict[int, Array], is_second: bool
    ) -> None:
        checks_kinks = is_second or call.routine.order > 0
        compiled, moving = call.compiled.tangent(sorted(tangents), checks_kinks)
        self.call = Call(compiled, None, call.batches)
        more = [tangents[k] if k in tangents else _nothing(inputs[k]) for k in moving]
        self.inputs = [*inputs, *more]
        self.position = {k: len(inputs) + j for j, k in enumerate(moving)}  # Of each tangent.

    def outputs(self) -> dict[int, Array]:
        """The tangent of each output that has one, by its position among the inputs."""
        written = [k for k, x in enumerate(self.call.routine.inputs) if x.is_written]
        found = dict(zip(written, loop.outputs(self.call, *self.inputs), strict=False))
        return {k: found[j] + 0.0 for k, j in self.position.items() if j in found}

    def pulled(
        self, seeds: dict[int, Array], tangent_seeds: dict[int, Array], wanted: Sequence[int]
    ) -> dict[int, Array]:
        more = {self.position[k]: g for k, g in tangent_seeds.items() if k in self.position}
        return _pulled(self.call, None, self.inputs, {**seeds, **more}, wanted, False)


def _given(tangents: Sequence[Array | None]) -> dict[int, Array]:
    return {k: with_mask(t, None) for k, t in enumerate(tangents) if t is not None}


def _loop_jvp(
    op: Op, args: Sequence[Any], tangents: Sequence[Array | None], out: Outputs
) -> list[Array | None]:
    call, *inputs = args
    found = _Pushed(call, inputs, _given(tangents[1:]), False).outputs()
    return [*[found.get(k) for k, x in enumerate(call.routine.inputs) if x.is_written], None]


def _pull_jvp(
    op: Op, args: Sequence[Any], tangents: Sequence[Array | None], out: Outputs
) -> list[Array]:
    call, _, *arrays = args
    count, outputs = len(call.routine.inputs), _floating_outputs(call.routine)
    seeds = dict(zip(outputs, arrays[count:], strict=True))
    pairs = zip(outputs, tangents[2 + count :], strict=True)
    moving_seeds = {
        k: with_mask(t, is_live(seeds[k]) | (t != 0)) for k, t in pairs if t is not None
    }
    if moving := _given(tangents[2 : 2 + count]):
        found = _Pushed(call, arrays[:count], moving, True).pulled(
            moving_seeds, seeds, call.backward.wanted
        )
    else:
        found = _pulled(call, None, arrays[:count], moving_seeds, call.backward.wanted, False)
    return list(found.values())


def _pull_vjp(
    g: Sequence[Array | None],
    call: Call,
    arrays: Sequence[Array],
    live: Any,
    wanted: Sequence[bool],
) -> list[Array | None]:
    assert call.backward is not None
    count, outputs = len(call.routine.inputs), _floating_outputs(call.routine)
    directions = {
        k: with_mask(c, None if live is None else live[j])
        for j, (k, c) in enumerate(zip(call.backward.wanted, g, strict=True))
        if c is not None
    }
    pushed = _Pushed(call, arrays[:count], directions, True)
    positions, seeds = (
        [k for k in range(count) if wanted[k]],
        dict(zip(outputs, arrays[count:], strict=True)),
    )
    by_input = pushed.pulled({}, seeds, positions) if positions else {}
    by_seed = pushed.outputs() if any(wanted[count:]) else {}
    return [*map(by_input.get, range(count)), *map(by_seed.get, outputs)]


_define = functools.partial(define_op, kind=Kind.INTERNAL, effect=Effect.MAY_RAISE, batch=_batch)
loop = _define(
    "loop",
    _loop,
    vjp=Joint(_loop_vjp, "arrays"),
    jvp=_loop_jvp,
    result=_loop_types,
    for_tape=_for_tape,
)
pull = _define(
    "loop_gradient", _pull, vjp=Joint(_pull_vjp, "arrays"), jvp=_pull_jvp, result=_pull_types
)


def applied(compiled: Compiled, inputs: Sequence[Array]) -> tuple[Array, ...]:
    """The outputs of a routine, on arrays of any transform."""
    return loop.outputs(Call(compiled), *inputs)
