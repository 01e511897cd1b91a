"""The backward pass."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from autograd.core.devices import gpu_among
from autograd.core.partial import value_of
from autograd.engine.reverse.accumulation import with_dtype
from autograd.engine.reverse.hooks import run_hooks
from autograd.engine.reverse.nodes import GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, OUTPUT, Gradients, GradientSums
from autograd.kernels import backend
from autograd.ops.shape import to_device


# A rule is also applied to discarded elements, and what it makes of those means nothing.
@np.errstate(all="ignore")
def back_propagate(
    tape: Tape, root: GraphRoot, seeds: Sequence[Any], retain: bool = False, masks: bool = False
) -> Gradients:
    """The gradients of the leaves that `seeds` reach, each an array or a `Partial`.

    Unless the tape is to be retained, each node lets go of what it saved as soon as it has run.
    With `masks`, the results still tell which of their elements were discarded.
    """
    sums, results, hooks = GradientSums(), {}, tape.hooks
    sums.masks_at_leaves = masks
    take, widened = sums.pop, sums.widened
    root.backward(seeds, sums)
    for checkpoint in tape.checkpoints:
        sums[checkpoint] = True
    entry: Any
    for entry in _each_on_its_device(tape, sums) if tape.on_gpu else reversed(tape.variables):
        g = take(entry, None)
        if g is None:
            continue
        node = entry.node
        if widened and entry in widened:
            g = with_dtype(g, entry.dtype)
        if hooks and entry in hooks:
            g = run_hooks(hooks[entry], tape.lanes.merged([g])[0], entry)
        if node is LEAF:
            results[entry] = g
        elif node is OUTPUT:
            variable = entry.variable
            sums.setdefault(variable, [None] * variable.shape[0])[entry.index] = g
        else:
            node.backward(g, sums)
            if not retain:
                entry.node = None
    if "lanes" in vars(tape) and tape.lanes.are_open:
        results = dict(zip(results, tape.lanes.merged(list(results.values())), strict=True))
        tape.lanes.close()
    if tape.watched:
        tape.check_watched()
    return results


def _each_on_its_device(tape: Tape, sums: GradientSums) -> Iterator[Any]:
    """The entries, newest first. Rules work on plain arrays, and so on CuPy's current device."""
    for entry in reversed(tape.variables):
        g, node = sums.get(entry), cast(Any, entry.node)
        if getattr(node, "op", None) is to_device:
            place = node.saved[-1]  # where the gradient is going, and will be added up
        else:
            place = gpu_among([value_of(one) for one in (g if type(g) is list else [g])])
        with backend.using(place or "cpu"):
            yield entry
