"""Backward nodes for ops whose body, and perhaps whose rule, is the user's Python."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from autograd.core.callback import Callback, call
from autograd.core.errors import no_rule
from autograd.core.frames import user_location
from autograd.core.partial import Gradient, Partial, keep, value_of
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, ArrayType, OpArgument
from autograd.engine.reverse.nodes import FakeBackwardNode, HookBackwardNode
from autograd.engine.reverse.variables import BackwardNode, GradientSums, Inputs
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.ops.shape import clone


def callback_node(
    protect: Callable[[Array], Array],
    args: Sequence[OpArgument],
    primals: Sequence[OpArgument],
    inputs: Inputs,
) -> tuple[BackwardNode, tuple[Array, ...]]:
    """Run the callback in `primals[0]` on the other primals. Returns its node and its outputs."""
    callback: Callback = primals[0]
    if callback.backward is None:
        error = functools.partial(no_rule, callback.name, user_location())
        return FakeBackwardNode(callback.name, error, inputs), call.outputs(*primals)
    # The arguments are saved before the body runs, because it may write to a plain one.
    arrays = [protect(x) if x is y else x for x, y in zip(primals, args, strict=True)][1:]
    saved: object
    if callback.identity:
        out = call.outputs(callback, *arrays)
        saved = [[ArrayType(x.shape, x.dtype) for x in out]] * 2
    else:
        # The outputs are protected too, because the body may reuse its buffer at the next call.
        out = tuple(map(protect, call.outputs(*primals)))
        saved = arrays, out
    wanted = [False] * len(primals)
    for k, _ in inputs:
        wanted[k] = True
    rule = functools.partial(_backward, callback, wanted[1:])
    return HookBackwardNode(callback.name, rule, saved, inputs), out


def _backward(
    callback: Callback,
    wanted: Sequence[bool],
    saved: tuple[Sequence[Array], Sequence[Array]],
    g: Sequence[Any],
    sums: GradientSums,
) -> list[Gradient | None]:
    """Run the user's rule. Returns a gradient for each position, of which 0 is the callback's."""
    assert callback.backward is not None
    arrays, out = saved
    given = [one for one in g if one is not None]
    # Gradients are copied both ways, because the rule may write to its arguments and may keep
    # its results.
    douts = [
        clone(zeros(y.shape, y.dtype, value_of(given[0])) if one is None else value_of(one))
        for one, y in zip(g, out, strict=True)
    ]
    returned = callback.backward(arrays, out, douts, wanted)
    results = [d if d is None or isinstance(d, Tensor) else clone(d) for d in returned]
    if callback.identity:
        masks = [one.live if type(one) is Partial else None for one in g]
        pairs = zip(results, masks, strict=False)
        return [None, *[None if d is None else still_discarded(d, live) for d, live in pairs]]
    if not all(type(one) is Partial and one.live is not None for one in given):
        return [None, *results]
    # Finding out which input elements are live means running the rule again. That is worth it
    # only if there is a NaN or an infinity to remove. Otherwise any live output makes all live.
    any_live = functools.reduce(operator.or_, [one.live.any() for one in given])
    masks = [any_live] * len(results)
    if any(map(_is_not_finite, [*results, *arrays])):
        masks = [any_live if m is None else m for m in callback.reached(arrays, out, g, wanted)]
    pairs = zip(results, masks, strict=True)
    return [None, *[None if d is None else keep(d, live) for d, live in pairs]]


def _is_not_finite(x: Array | None) -> bool:
    """Whether `x` has a NaN or an infinity. An array on a GPU is not examined."""
    return x is not None and backend.on_host(x := raw(x)) and not backend.surely_finite(x)


def still_discarded(new: Array, live: Array | None) -> Gradient:
    """A hook's result, in which a discarded element stays so unless the hook made it nonzero."""
    return new if live is None else Partial(new, live | (new != 0))
