"""`jvp`, the forward-mode transform."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from autograd._compiled import CORE
from autograd.core import memory, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.interrupts import DEBUGGER, interruptible
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, raw, wrap
from autograd.core.types import Array, Tree
from autograd.engine.forward.tangents import Forward, Tangent, split
from autograd.engine.reverse.tape import is_small
from autograd.source.following import follow
from autograd.transforms.inputs import Inputs
from autograd.transforms.results import (
    checked_seeds,
    copied_if_small,
    final_derivative,
    flatten_output,
    kind_of,
    released,
)
from autograd.transforms.selection import Selection, is_differentiable
from autograd.transforms.types import Function, R, Ts


@overload
def jvp(fn: Callable[[*Ts], R], args: tuple[*Ts], tangents: Sequence[object]) -> tuple[R, Tree]: ...
@overload
def jvp(fn: Callable[..., R], args: list[Any], tangents: Sequence[object]) -> tuple[R, Tree]: ...
@interruptible
def jvp(fn: Function, args: Sequence[object], tangents: Sequence[object]) -> tuple[Tree, Tree]:
    """Run `fn`, and find its derivative along `tangents` by forward mode. No tape is kept.

    Args:
        fn: The function.
        args: Its arguments, as a tuple or a list.
        tangents: A tangent for each argument, with that argument's structure, shapes and dtypes.
            Integers serve for any dtype. Give None for an argument that holds no floats.

    Returns:
        `(out, tangent)`, where `out` is `fn(*args)` and `tangent` has the same structure.

    Example:
        >>> jvp(lambda x: x**2, (np.array([1.0, 2.0]),), (np.array([1.0, 10.0]),))
        (array([1., 4.]), array([ 2., 40.]))
    """
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes args and tangents as tuples: write jvp(f, (x,), (v,))")
    if len(args) != len(tangents):
        raise ValueError(f"args has {len(args)} entries, but tangents has {len(tangents)}")
    if elsewhere(args):
        return beside_operands(jvp, (fn, args, tangents), {})
    if (debugger := DEBUGGER.get()) is not None:
        return debugger.run("jvp", lambda *xs: jvp(fn, xs, tangents), args, {})
    remaining = iter(_input_tangents(args, tangents))
    with Forward() as trace:
        inputs = Inputs(
            Selection("all", None),
            args,
            trace,
            lambda x, _: wrap(copied_if_small(x), trace, next(remaining)),
        )
        leaves, structure = flatten_output(follow(fn, inputs.args))
        pairs = [_value_and_tangent(x, trace) for x in leaves]
    end_forward(trace, inputs, args)
    out = trees.unflatten(structure, [value for value, _ in pairs])
    return out, trees.unflatten(structure, [tangent for _, tangent in pairs])


def _input_tangents(args: Sequence[object], tangents: Sequence[object]) -> list[Array]:
    """The checked tangent of each differentiable leaf of `args`, in order."""
    found = []
    for k, (arg, tangent) in enumerate(zip(args, tangents, strict=True)):
        leaves, structure = trees.flatten(arg)
        if any(map(is_differentiable, leaves)):
            primals = [as_array(x) if is_differentiable(x) else None for x in leaves]
            seeds = checked_seeds(tangent, structure, primals, f"tangents[{k}]", f"args[{k}]")
            found += [t for t in seeds if t is not None]
        elif any(kind_of(t) in "fc" and np.any(t) for t in trees.flatten(tangent)[0]):
            raise TypeError(
                f"args[{k}] holds no floats, so tangents[{k}] would be ignored: pass floats, such "
                "as 3.0 or x.astype(float), or None as its tangent"
            )
    return found


def _value_and_tangent(x: object, trace: Forward) -> tuple[object, Array | None]:
    """One leaf of the result and its tangent, as the caller should get them."""
    value, tangent = split(x, trace)
    value = released(value, trace) if isinstance(value, Tensor) else value
    return value, None if kind_of(value) == "O" else final_derivative(tangent, as_array(value)[()])


def end_forward(trace: Forward, inputs: Inputs[Tangent], args: Sequence[object]) -> None:
    """Do the bookkeeping of `engine.survivors` and `core.memory` after a forward pass.

    Forward mode has no graph, so every result is taken to depend on every input.
    """
    trace.inputs = inputs.identities()
    if (
        CORE is not None
        and memory.pool is None
        and not all(map(is_small, map(raw, trace.arguments)))
    ):
        memory.start_pool()
    if trace.uses:
        inputs.check_survivors(trace, args, lambda note: True)
