"""Derives a tangent from a backward rule, for ops and callbacks that have no forward rule.

A pullback is linear in its cotangents, so it is `J.T @ g` for some matrix `J`. Differentiating it
in reverse mode, with the tangent `t` as the seed, gives `J @ t`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from autograd.core.callback import Callback
from autograd.core.op import Op
from autograd.core.partial import value_of
from autograd.core.plain import is_inexact
from autograd.core.rules import Residuals
from autograd.core.tensor import Tensor, current, decided
from autograd.core.types import Array
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, FuncVariable, GradientSums
from autograd.ops.families import filled, zeros
from autograd.ops.shape import clone

Derivatives: TypeAlias = Sequence[Array | None]  # One for each input or output. None is zero.
_Pullback: TypeAlias = Callable[[Sequence[Tensor | None]], Derivatives]


def of_op(op: Op, residuals: Residuals, tangents: Derivatives) -> Derivatives:
    """The tangent of each output of `op`. `residuals` has its result and all its arguments."""
    out, *primals = residuals
    leaves = {
        k: FuncVariable(LEAF, primals[k].shape, primals[k].dtype)
        for k, t in enumerate(tangents)
        if t is not None
    }

    def pullback(gs: Sequence[Any]) -> Derivatives:
        sums = GradientSums()
        node = FuncBackwardNode(op, residuals, list(leaves.items()))
        node.backward(list(gs) if type(out) is tuple else gs[0], sums)
        return [value_of(sums.get(leaves[k])) if k in leaves else None for k in range(len(primals))]

    return _transposed(pullback, tangents, out if type(out) is tuple else (out,))


def of_callback(
    callback: Callback, inputs: Sequence[Array], tangents: Derivatives, outputs: Sequence[Array]
) -> Derivatives:
    """The tangent of each output of `callback`. It raises if the user's rule cannot be traced."""
    backward = callback.backward
    assert backward is not None
    wanted = [t is not None for t in tangents]

    def pullback(gs: Sequence[Tensor | None]) -> Derivatives:
        pairs = zip(gs, outputs, strict=True)
        douts = [zeros(y.shape, y.dtype, y) if g is None else g for g, y in pairs]
        ds: Derivatives = backward(inputs, outputs, douts, wanted)
        tape = next(g.traced_by for g in gs if g is not None)
        untracked = [k for k, d in enumerate(ds) if d is not None and not tape.owns(_present(d))]
        if untracked:
            # Such a result is either zero on purpose, or has passed through code that hides it
            # from the tape. Running the rule on ones tells which.
            ones = [clone(filled(y.shape, 1, y.dtype, y)) for y in outputs]
            again: Any = backward(inputs, outputs, ones, wanted)
            if any(decided(again[k]).any() for k in untracked):
                raise NotImplementedError("its result does not follow from dout by NumPy calls")
        return ds

    return _transposed(pullback, tangents, outputs)


def _transposed(
    pullback: _Pullback, tangents: Derivatives, outputs: Sequence[Array]
) -> Derivatives:
    tape = Tape()
    try:
        with tape:
            gs = [tape.leaf(zeros(y.shape, y.dtype, y)) if is_inexact(y) else None for y in outputs]
            leaves = [None if g is None else tape.note_of(g) for g in gs]
            ds = list(map(_present, pullback(gs)))
        root = GraphRoot([(k, tape.note_of(d)) for k, d in enumerate(ds) if tape.owns(d)])
        found = back_propagate(tape, root, tangents)
    finally:
        tape.release()
    return [None if leaf is None else value_of(found.get(leaf)) for leaf in leaves]


def _present(x: Array | None) -> Array | None:
    return current(x) if isinstance(x, Tensor) else x
