"""The part of HIPS's tracer with which pymoo records a function by hand:

    x = new_box(value, 0, VJPNode.new_root())
    gradient = backward_pass(seed, f(x)._node)

No transform is running meanwhile, so `f` is not followed. The tape is never closed, and it lasts
for as long as one of its Tensors does.
"""

from __future__ import annotations

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements_method
from autograd.core.partial import value_of
from autograd.core.tensor import Tensor, current, twin
from autograd.core.types import Array, NDArray
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import GradMeta
from autograd.hips.extend import plain
from autograd.transforms.custom import primitive
from autograd.transforms.results import checked_seeds, final_derivative

__all__ = ["VJPNode", "backward_pass", "new_box"]


class _BoxTape(Tape):
    """A tape with one input, which `new_box` has started."""

    root_note: GradMeta
    root_value: NDArray


class VJPNode:
    """The place of a value on its tape, which `t._node` gives."""

    def __init__(self, value: Tensor | None) -> None:
        self._tensor = value

    @classmethod
    def new_root(cls) -> VJPNode:
        """The node to pass to `new_box`."""
        return cls(None)


def new_box(value: object, trace: int, node: VJPNode) -> Tensor:
    """Start to record what is computed from a value.

    Args:
        value: A number or an array. Integers are converted to floats.
        trace: HIPS's level of nesting, which is not needed here.
        node: It must be `VJPNode.new_root()`.

    Returns:
        A tracked Tensor, on a tape of its own.
    """
    if not isinstance(node, VJPNode) or node._tensor is not None:
        raise TypeError("new_box takes only VJPNode.new_root(): use autograd.vjp or autograd.jvp")
    x = as_array(value)
    if isinstance(x, Tensor):
        raise TypeError("new_box takes only plain arrays: use autograd.vjp for nested derivatives")
    tape = _BoxTape()
    tape.root_value = np.array(x, x.dtype if x.dtype.kind in "fc" else float)
    box = tape.leaf(tape.root_value)
    tape.root_note = tape.note_of(box)
    return box


def backward_pass(g: object, end_node: VJPNode) -> Array:
    """Take the gradient by the value that `new_box` was given.

    Args:
        g: The cotangent.
        end_node: The `_node` of the output.

    Returns:
        The gradient. If `g` is a Tensor it is one too, which cannot be differentiated again.
    """
    end = end_node._tensor
    if end is None or not isinstance(tape := end.traced_by, _BoxTape):
        raise TypeError("backward_pass needs the _node of a value that was computed from new_box")
    seed = np.asarray(plain(g), end.dtype)
    seeds = checked_seeds(seed, None, [end.primal], "the cotangent", "the output")
    found = back_propagate(tape, GraphRoot([(0, tape.note_of(end))]), seeds, True)
    gradient = final_derivative(value_of(found.get(tape.root_note)), tape.root_value)

    def backward_pass(output: Array) -> Array:
        return gradient

    # As the result of a primitive with no rule, it raises if a second derivative is asked of it.
    return primitive(backward_pass)(end) if isinstance(g, Tensor) else gradient


@implements_method("hips_node")
def _node(t: Tensor) -> VJPNode:
    return VJPNode(twin(current(t)))


implements_method("hips_value")(plain)
