"""`jvp`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.interrupts import DEBUGGER, interruptible
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, wrap
from autograd.core.types import Array
from autograd.engine.forward.tangents import Forward, split
from autograd.transforms.results import (
    flatten_output,
    kind_of,
    like_source,
    matching,
    released,
    steady,
)
from autograd.transforms.selection import Inputs, Selection, is_differentiable


@interruptible
def jvp(fn: Callable[..., Any], args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`(fn(*args), its derivative along tangents)`, by forward mode.

    `tangents` has the structure of `args`. What stands for a non-floating argument is ignored.
    """
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes args and tangents as tuples: write jvp(f, (x,), (v,))")
    if len(args) != len(tangents):
        raise ValueError(f"args has {len(args)} entries, but tangents has {len(tangents)}")
    if elsewhere(args):
        out, tangent = beside_operands(jvp, (fn, args, tangents), {})
        return out, tangent
    if (debugger := DEBUGGER.get()) is not None:
        out, tangent = debugger.run("jvp", lambda *xs: jvp(fn, xs, tangents), args, {})
        return out, tangent
    directions = []
    for k, (arg, tangent) in enumerate(zip(args, tangents, strict=True)):
        leaves, structure = trees.flatten(arg)
        if any(map(is_differentiable, leaves)):
            models = [as_array(x) if is_differentiable(x) else None for x in leaves]
            found = matching(tangent, structure, models, f"tangents[{k}]", f"args[{k}]")
            directions += [t for t in found if t is not None]
        elif any(kind_of(t) in "fc" and np.any(t) for t in trees.flatten(tangent)[0]):
            raise TypeError(
                f"args[{k}] holds no floats, so tangents[{k}] would be ignored: pass floats, such "
                "as 3.0 or x.astype(float), or None as its tangent"
            )
    remaining = iter(directions)
    with Forward() as trace:
        inputs = Inputs(
            Selection("all", None),
            args,
            trace,
            lambda x, _: wrap(steady(x), trace, next(remaining)),
        )
        leaves, structure = flatten_output(fn(*inputs.args))
        pairs = [pushed(x, trace) for x in leaves]
    end_forward(trace, inputs, args)
    out = trees.unflatten(structure, [value for value, _ in pairs])
    return out, trees.unflatten(structure, [tangent for _, tangent in pairs])


def end_forward(trace: Forward, inputs: Inputs, arguments: Sequence[Any]) -> None:
    """There is no graph to tell what depends on what, so everything is taken to."""
    trace.inputs = inputs.identities()
    if trace.uses:
        inputs.check_survivors(trace, arguments, lambda note: True)


def pushed(x: Any, trace: Forward) -> tuple[Any, Array]:
    """An output's value and tangent, as the caller should get them."""
    value, tangent = split(x, trace)
    value = released(value, trace) if isinstance(value, Tensor) else value
    return value, None if kind_of(value) == "O" else like_source(tangent, as_array(value)[()])
