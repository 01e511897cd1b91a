"""Backward nodes for ops whose body, and perhaps whose rule, is the user's Python."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from autograd.core.callback import Callback, call
from autograd.core.errors import no_rule
from autograd.core.frames import user_location
from autograd.core.partial import Partial, keep, value_of
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, ArrayType
from autograd.engine.reverse.nodes import FakeBackwardNode, HookBackwardNode
from autograd.engine.reverse.variables import BackwardNode, GradientSums, Inputs
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.ops.shape import clone


def callback_node(
    protect: Callable[[Any], Any], args: Sequence[Any], values: Sequence[Any], inputs: Inputs
) -> tuple[BackwardNode, Any]:
    """Run the callback in `values[0]`. Returns its node and its outputs."""
    callback: Callback = values[0]
    if callback.backward is None:
        error = functools.partial(no_rule, callback.name, user_location())
        return FakeBackwardNode(callback.name, error, inputs), call(*values)
    # Before the body runs, since it may write to a plain argument.
    arrays = [protect(x) if x is y else x for x, y in zip(values, args, strict=True)][1:]
    saved: Any
    if callback.identity:
        out = call(callback, *arrays)
        saved = [[ArrayType(x.shape, x.dtype) for x in out]] * 2
    else:
        out = tuple(map(protect, call(*values)))  # the body may reuse its buffer at the next call
        saved = arrays, out
    wanted = [False] * len(values)
    for k, _ in inputs:
        wanted[k] = True
    rule = functools.partial(_backward, callback, wanted[1:])
    return HookBackwardNode(callback.name, rule, saved, inputs), out


def _backward(
    callback: Callback, wanted: Sequence[bool], saved: Any, g: Sequence[Any], sums: GradientSums
) -> list[Any]:
    assert callback.backward is not None
    arrays, out = saved
    given = [one for one in g if one is not None]
    # Copies both ways: the rule may write to what it gets, and may keep what it returns.
    douts = [
        clone(zeros(y.shape, y.dtype, value_of(given[0])) if one is None else value_of(one))
        for one, y in zip(g, out, strict=True)
    ]
    results = callback.backward(arrays, out, douts, wanted)
    results = [d if d is None or isinstance(d, Tensor) else clone(d) for d in results]
    masks = [one.live if type(one) is Partial else None for one in g]
    if callback.identity:
        return [None, *map(still_discarded, results, masks)]
    if all(type(one) is Partial and one.live is not None for one in given):
        used = functools.reduce(operator.or_, [one.live.any() for one in given])
        lives = [used] * len(results)
        if any(map(_spoiled, [*results, *arrays])):
            lives = [used if m is None else m for m in callback.reached(arrays, out, g, wanted)]
        results = [d if d is None else keep(d, m) for d, m in zip(results, lives, strict=True)]
    return [None, *results]


def _spoiled(x: Array | None) -> bool:
    return backend.on_host(x := raw(x)) and not backend.surely_finite(x)


def still_discarded(new: Array, live: Array | None) -> Array:
    """A gradient that a hook returned: what was discarded stays so, unless the hook filled it."""
    return new if live is None or new is None else Partial(new, live | (new != 0))
