"""The backward graph: its vertices, the base class of its nodes, and the gradients found so far.

For `y = np.exp(x)`, the tape links

    y's GradMeta -> its FuncVariable -> the node of exp -> x's GradMeta -> ...

An op with one output needs no separate `GradMeta`, because its `FuncVariable` is one.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd._compiled import CORE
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


class Variables(list[GradMeta]):
    """The entries of a tape in order of creation, which is a topological order.

    The compiled core has a class with the same methods, which stores most scalars without a
    variable; see Note [Flat entries]. Reading it as a list makes all those variables.
    """

    has_large_arrays = False  # Only the core has a pool for them.

    def made(self, start: int = 0, stop: int = sys.maxsize) -> list[GradMeta]:
        """The variables between two positions, without any that are still flat."""
        return self[start:stop]

    def truncate(self, count: int) -> None:
        del self[count:]

    def expose(self) -> None:
        """Let the cycle collector see the graph. Only the core hides it."""

    def release(self) -> None:
        """Free the graph one node at a time, so that no long chain is freed by recursion."""
        for entry in self:
            if type(entry) is FuncVariable:
                entry.node = None
        self.clear()

    def ancestors(self, needed: set[GradMeta]) -> set[GradMeta]:
        """`needed`, with all the variables added that those were computed from."""
        for entry in reversed(self):
            if entry in needed and entry.node is not None:
                needed.update([meta.variable for _, meta in entry.node.inputs])
        return needed

    def mark_sources(self, bits: Mapping[GradMeta | None, int]) -> None:
        """Give each variable the `bits` of all the leaves that it depends on."""
        for entry in self:
            node, sources = entry.variable.node, bits.get(entry, 0)
            for _, meta in () if node is None else node.inputs:
                sources |= meta.sources
            entry.sources = sources

    def propagate(self, sums: GradientSums, visit: Visit, hooks: object, retain: bool) -> None:
        """Take each variable's sum out of `sums` and `visit` it, from the newest to the oldest."""
        for entry in reversed(self):
            if (g := sums.pop(entry, None)) is not None:
                visit(entry, g)


new_variables: Callable[[], Variables] = Variables if CORE is None else CORE.Variables
Visit: TypeAlias = Callable[[GradMeta, Any], None]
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

    def reaches_flat(self, start: int, stop: int) -> bool:
        """Whether a flat entry between these positions has a sum. The core's pass replaces this."""
        return False
