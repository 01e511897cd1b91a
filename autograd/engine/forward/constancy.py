"""Tracks which elements of a tangent are zero because a constant was chosen in their place.

This is forward mode's counterpart of a discarded element. Take `sqrt(maximum(x, 0))`:

                    primal      tangent         mask of live elements
    x               [-1, 4]     [1, 1]
    maximum(x, 0)   [0, 4]      [0, 1]          [F, T]
    sqrt(...)       [0, 2]      [0, 0.25]       [F, T]

The slope of `sqrt` at 0 is infinite, so without the mask the first tangent would be NaN. A tangent
with a mask is a `Partial`. Only elementwise ops, and ops that move or add up elements, keep it.
"""

import functools
import operator
from collections.abc import Sequence

from autograd.core.op import INPLACE, Op
from autograd.core.partial import Gradient, Partial, keep, value_of
from autograd.core.rules import Residuals
from autograd.core.types import Array, OpArgument
from autograd.kernels import backend
from autograd.ops import shape
from autograd.ops.array import indexing
from autograd.ops.array.strided import diagonal
from autograd.ops.families import filled, shape_of
from autograd.ops.reduce.reductions import total
from autograd.ops.shape import cast, clone, expand
from autograd.ops.signal.patches import fold, window_sum

# Each of these ops gives the mask of its result when it is applied to the masks of its operands.
JOINING = frozenset({shape.concatenate, indexing.setitem, indexing.index_add})
MOVING = frozenset(
    {shape.reshape, shape.transpose, shape.broadcast_to, clone, indexing.getitem, diagonal, total}
    | {fold, window_sum}
)


def _with_mask(tangent: Array, live: Array, owned: bool = False) -> Gradient:
    """`tangent` with its mask. A full mask is dropped, unless later writes will update it."""
    return tangent if not owned and backend.surely_all(live) else Partial(tangent, live, owned)


def _mask(t: Partial) -> Array:
    assert t.live is not None  # A tangent is a Partial only for the sake of its mask.
    return t.live


def elementwise_tangent(
    op: Op, residuals: Residuals, tangents: Sequence[Gradient | None]
) -> Gradient:
    """The sum of each operand's term. An element is live if it is live in any term."""
    assert op.jvp_rules is not None
    terms: list[Gradient] = []
    for rule, t in zip(op.jvp_rules, tangents, strict=False):
        if t is None:
            continue
        assert rule is not None
        if type(t) is Partial:
            d, live = rule(t.value, residuals), clone(_mask(t)) if t.owned else t.live
            terms.append(Partial(d, live) if op.exact and type(d) is not Partial else keep(d, live))
        else:
            terms.append(rule(t, residuals))
    tangent: Array = functools.reduce(operator.add, map(value_of, terms))
    masks = [term.live for term in terms if type(term) is Partial and term.live is not None]
    if len(masks) < len(terms):
        return tangent
    return _with_mask(tangent, functools.reduce(operator.or_, masks))


def with_moved_mask(
    op: Op, args: Sequence[OpArgument], tangents: Sequence[Gradient | None], tangent: Array
) -> Gradient:
    """The `tangent` of the result of `op`, with a mask if that op only moves or adds elements."""
    first = tangents[0]
    if op in MOVING and type(first) is Partial:
        live = cast(op(expand(_mask(first), args[0].shape), *args[1:]), bool)
        return _with_mask(tangent, clone(live) if first.owned else live)
    if op not in JOINING:
        return tangent
    operands = [k for k in range(len(args)) if op.differentiable(k)]
    if all(tangents[k] is not None and type(tangents[k]) is not Partial for k in operands):
        return tangent
    masks = list(args)
    for k in operands:
        t, operand_shape = tangents[k], shape_of(args[k])
        if type(t) is Partial:
            masks[k] = expand(_mask(t), operand_shape)
        else:
            masks[k] = filled(operand_shape, t is not None, bool, tangent)
    if op.overwrites:  # The mask is written in place too, so that a write costs only its slice.
        masks[INPLACE] = args[INPLACE] and type(first) is Partial and first.owned
    return _with_mask(tangent, op(*masks), owned=op.overwrites)
