"""The vertices of the backward graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from autograd.core.tensor import Shape

if TYPE_CHECKING:
    from autograd.engine.nodes import BackwardNode

# In place of a node: the gradient ends here, or goes to a variable that has several outputs.
LEAF: Any = "leaf"
OUTPUT: Any = "output"


class Spec:
    """What is left of a value that no rule reads."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Shape, dtype: Any) -> None:
        self.shape, self.dtype = shape, dtype


class GradMeta(Spec):
    """On a tracked Tensor: its `FuncVariable`, and which output of it this is."""

    __slots__ = ("index", "sources", "variable")
    sources: int  # a bit for each input that it depends on; set only if a Tensor survives
    node: Any = OUTPUT

    def __init__(self, variable: FuncVariable, index: int, shape: Shape, dtype: Any) -> None:
        self.variable, self.index, self.shape, self.dtype = variable, index, shape, dtype


class FuncVariable(GradMeta):
    """A vertex on the tape. With one output it is also that output's `GradMeta`.

    With several it has no dtype, and its shape is `(their number,)`.
    """

    __slots__ = ("node",)
    index = 0

    def __init__(self, node: BackwardNode | None, shape: Shape, dtype: Any) -> None:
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


Gradients = dict[GradMeta, Any]  # one pass's sums so far; a missing entry is zero
