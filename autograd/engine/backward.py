"""The backward pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autograd.engine.accumulation import Pass
from autograd.engine.hooks import run_hooks
from autograd.engine.nodes import GraphRoot
from autograd.engine.tape import Tape
from autograd.engine.variables import LEAF, FuncVariable, Gradients


def back_propagate(
    tape: Tape, root: GraphRoot, seeds: Sequence[Any], retain: bool = False, masks: bool = False
) -> Gradients:
    """The gradients of the leaves that `seeds` reach, each an array or a `Partial`.

    Unless the tape is to be retained, each node lets go of what it saved as soon as it has run.
    With `masks`, the results still tell which of their elements were discarded.
    """
    sums, results, hooks = Pass(masks), {}, tape.hooks
    take = sums.pop
    # A rule is also applied to discarded elements, and what it makes of those means nothing.
    with np.errstate(all="ignore"):
        root.backward(seeds, sums)
        sums.update(dict.fromkeys(tape.checkpoints, True))
        entries: Iterator[Any] = reversed(tape.variables)
        for entry in entries:
            g = take(entry, None)
            if g is None:
                continue
            if hooks and entry in hooks:
                g = run_hooks(hooks[entry], g, entry)
            if type(entry) is not FuncVariable:
                variable = entry.variable
                sums.setdefault(variable, [None] * variable.shape[0])[entry.index] = g
                continue
            node: Any = entry.node
            if node is LEAF:
                results[entry] = g
                continue
            node.backward(g, sums)
            if not retain:
                entry.node = None
    if tape.watched:
        tape.check_watched()
    return results  # type: ignore[return-value]
