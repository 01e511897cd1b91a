"""The backward graph: its vertices, the base class of its nodes, and the gradients found so far.

For `y = np.exp(x)`, the tape links

    y's GradMeta -> its FuncVariable -> the node of exp -> x's GradMeta -> ...

An op with one output needs no separate `GradMeta`, because its `FuncVariable` is one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.core.partial import Gradient
from autograd.core.types import ArrayType, DType, Shape

# The operands that need a gradient, each with its position among the op's arguments.
Inputs: TypeAlias = Sequence[tuple[int, "GradMeta"]]
# The gradient of an op's result. With several outputs it is a list, with None for an unused one.
Cotangent: TypeAlias = Gradient | list[Gradient | None]
NO_DTYPE = np.dtype(np.void)  # The dtype of a variable that stands for several arrays, or none.


class BackwardNode:
    """Turns the gradient of an op's outputs into the gradients of its inputs."""

    __slots__ = ("inputs", "saved")
    inputs: Inputs
    saved: Any  # The residuals. Each kind of node has its own form of them.

    @property
    def name(self) -> str:
        raise NotImplementedError

    def backward(self, g: Any, sums: GradientSums) -> None:
        """Add the inputs' gradients to `sums`. `g` is the form of `Cotangent` that the op has."""
        raise NotImplementedError


def _marker() -> BackwardNode:
    node = BackwardNode()
    node.inputs, node.saved = (), None
    return node


LEAF = _marker()  # The node of an input of the function: the gradient ends here.
OUTPUT = _marker()  # The node of one of a call's outputs: the gradient goes on to that call.


class GradMeta(ArrayType):
    """Each tracked Tensor carries one. It names the call that made it, and which output it is."""

    __slots__ = ("index", "sources", "variable")
    sources: int  # A bit for each leaf that it depends on; see `Tape.mark_sources`.
    node: BackwardNode | None = OUTPUT

    def __init__(self, variable: FuncVariable, index: int, shape: Shape, dtype: DType) -> None:
        self.variable, self.index, self.shape, self.dtype = variable, index, shape, dtype


class FuncVariable(GradMeta):
    """One call of an op. If the op gives a tuple of `n` outputs, its shape is `(n,)`."""

    __slots__ = ("node",)  # The node becomes None once it has been pruned, or has run.
    index = 0

    def __init__(self, node: BackwardNode | None, shape: Shape, dtype: DType = NO_DTYPE) -> None:
        self.node = node
        self.shape = shape
        self.dtype = dtype

    @property
    def variable(self) -> FuncVariable:  # type: ignore[override]
        return self

    @property
    def is_leaf(self) -> bool:
        return self.node is LEAF

    @property
    def needs_grad(self) -> bool:
        """False once it has been pruned, or its backward pass is over."""
        return self.node is not None


Gradients: TypeAlias = dict[GradMeta, Gradient]  # A missing entry is zero.


class GradientSums(dict[GradMeta, Any]):
    """The gradient that each variable has accumulated so far in one backward pass.

    Each sum has the form that the `backward` method of the variable's node takes.

    A value of low precision that is used many times gets its sum in a wider dtype. Otherwise the
    later terms would be rounded away: 2048 + 1 is 2048 in float16.
    """

    # Whether a leaf's sum keeps its mask of live elements. That is needed only if the gradient
    # will be propagated further, by another tape or a compiled program.
    masks_at_leaves = False

    def __init__(self) -> None:
        self.terms: dict[GradMeta, int] = {}  # A bound on the terms in each low-precision sum.
        self.widened: dict[GradMeta, ArrayType] = {}  # The type of each sum that has been widened.
