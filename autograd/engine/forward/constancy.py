"""Which elements of a tangent are zero because a constant was chosen in their place.

It is forward mode's counterpart of a discarded element. In `sqrt(maximum(x, 0))` a negative `x`
meets an infinite slope with such a zero, and the tangent stays zero. A tangent that knows this is a
`Partial`. An op that neither works on each element nor just moves them drops the mask.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from autograd.core.op import INPLACE, Op
from autograd.core.partial import Partial, keep, value_of
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops import shape
from autograd.ops.array import indexing
from autograd.ops.array.strided import diagonal
from autograd.ops.families import filled, shape_of
from autograd.ops.reduce.reductions import total
from autograd.ops.shape import cast, clone, expand

_JOINING = frozenset({shape.concatenate, indexing.setitem, indexing.index_add})
_MOVING = frozenset(
    {shape.reshape, shape.transpose, shape.broadcast_to, clone, indexing.getitem, diagonal, total}
)


def marked(t: Array, live: Array | None, owned: bool = False) -> Any:
    return (
        t if live is None or (not owned and backend.surely_all(live)) else Partial(t, live, owned)
    )


def elementwise_tangent(op: Op, frame: Sequence[Any], tangents: Sequence[Any]) -> Any:
    rules: Any = op.jvp_rules
    terms = []
    for k, t in enumerate(tangents):
        if type(t) is Partial:
            d, live = rules[k](t.value, frame), clone(t.live) if t.owned else t.live
            terms.append(Partial(d, live) if op.exact and type(d) is not Partial else keep(d, live))
        elif t is not None:
            terms.append(rules[k](t, frame))
    whole = functools.reduce(operator.add, map(value_of, terms))
    if any(type(term) is not Partial or term.live is None for term in terms):
        return whole
    return marked(whole, functools.reduce(operator.or_, [term.live for term in terms]))


def moved(op: Op, args: Sequence[Any], tangents: Sequence[Any], found: Array) -> Any:
    """`found`, the tangent of `op`, with a mask if that op only moves or adds up elements."""
    first = tangents[0]
    if op in _MOVING and type(first) is Partial:
        live = cast(op(expand(first.live, args[0].shape), *args[1:]), bool)
        return marked(found, clone(live) if first.owned else live)
    if op not in _JOINING:
        return found
    operands = [k for k in range(len(args)) if op.differentiable(k)]
    if all(tangents[k] is not None and type(tangents[k]) is not Partial for k in operands):
        return found
    masks = list(args)
    for k in operands:
        t, size = tangents[k], shape_of(args[k])
        is_partial = type(t) is Partial
        masks[k] = expand(t.live, size) if is_partial else filled(size, t is not None, bool, found)
    if op.overwrites:  # so that a write costs its slice
        masks[INPLACE] = args[INPLACE] and type(first) is Partial and first.owned
    return marked(found, op(*masks), owned=op.overwrites)
