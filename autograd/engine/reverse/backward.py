"""The backward pass: it runs the tape's nodes from the newest to the oldest.

Every use of a value was recorded after the value itself. So when the pass arrives at a variable,
the sum of its gradients is complete.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.devices import gpu_among
from autograd.core.partial import Gradient, value_of
from autograd.engine.reverse.accumulation import with_dtype
from autograd.engine.reverse.hooks import run_hooks
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, OUTPUT, Gradients, GradientSums, Visit
from autograd.kernels import backend
from autograd.ops.shape import to_device


# Rules also run on discarded elements, where a floating-point error means nothing.
@np.errstate(all="ignore")
def back_propagate(
    tape: Tape,
    root: GraphRoot,
    seeds: Sequence[Gradient | None],
    retain: bool = False,
    masks: bool = False,
) -> Gradients:
    """Propagate `seeds` from the function's outputs to its leaves.

    Args:
        tape: The record of the function.
        root: Says which variable each seed belongs to.
        seeds: The gradient of each flattened output, or None for one that has none.
        retain: Whether to keep the graph for another pass. Otherwise each node is freed, with its
            residuals, as soon as it has run.
        masks: Whether the results should still say which of their elements were discarded.

    Returns:
        The gradient of each leaf that a seed reaches.
    """
    sums, results, hooks = GradientSums(), {}, tape.hooks
    sums.masks_at_leaves = masks
    root.backward(seeds, sums)
    for checkpoint in tape.checkpoints:
        sums[checkpoint] = True  # This stands in for a gradient, so that the node runs.

    def visit(entry: Any, g: Any) -> None:
        node = entry.node
        if entry in sums.widened:
            g = with_dtype(g, entry.dtype)
        if entry in hooks:
            g = run_hooks(hooks[entry], tape.lanes.merged([g])[0], entry)
        if node is LEAF:
            results[entry] = g
        elif node is OUTPUT:  # The call that made this output gets a list with a gradient for each.
            variable = entry.variable
            sums.setdefault(variable, [None] * variable.shape[0])[entry.index] = g
        else:
            node.backward(g, sums)
            if not retain:
                entry.node = None

    if tape.on_gpu:
        _propagate_across_devices(tape, sums, visit)
    else:
        tape.variables.propagate(sums, visit, hooks, retain)
    if "lanes" in vars(tape) and tape.lanes.are_open:  # A kink was crossed; see `engine.kinks`.
        results = dict(zip(results, tape.lanes.merged(list(results.values())), strict=True))
        tape.lanes.close()
    if tape.uncopied:
        tape.check_uncopied()
    return results


def _propagate_across_devices(tape: Tape, sums: GradientSums, visit: Visit) -> None:
    """Visit each variable while the device of its gradient is CuPy's current one.

    Rules work on plain arrays, for which nothing else would choose the device.
    """
    for entry in reversed(tape.variables):
        g, node = sums.pop(entry, None), entry.node
        if g is None:
            continue
        if isinstance(node, FuncBackwardNode) and node.op is to_device:
            device = node.saved[-1]  # The gradient moves back to this device, and is added there.
        else:
            device = gpu_among([value_of(one) for one in (g if type(g) is list else [g])])
        with backend.using(device or "cpu"):
            visit(entry, g)
