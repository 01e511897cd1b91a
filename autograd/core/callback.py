"""An op whose body is Python that the library cannot look into."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from autograd.core import labels, trees
from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind, depends_on_values
from autograd.core.partial import Partial
from autograd.core.rules import unknown
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array, Tree
from autograd.kernels import backend

# `backward(inputs, outputs, gradients, wanted)` returns a gradient or None for each input.
Backward: TypeAlias = Callable[
    [Sequence[Array], Sequence[Array], Sequence[Array], Sequence[bool]], Sequence[Array | None]
]
# `tangent(inputs, outputs, tangents)` returns a tangent or None for each output.
Tangent: TypeAlias = Callable[
    [Sequence[Array], Sequence[Array], Sequence[Array]], Sequence[Array | None]
]


class Callback:
    """One call of an opaque Python function, flattened to take arrays and return a tuple."""

    name: str
    backward: Backward | None = None
    tangent: Tangent | None = None
    pure = False  # Whether running it on other arrays is the same as calling the function again.
    identity = False  # Whether it returns its inputs, and its rules read none of them.

    def run(self, *arrays: Array) -> tuple[Array, ...]:
        raise NotImplementedError

    def reached(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        gradients: Sequence[Partial | None],
        wanted: Sequence[bool],
    ) -> Sequence[Array | None]:
        """For each input, a mask of the elements that the live `gradients` reach, if known."""
        return [None] * len(inputs)

    def over_batch(self, batched: Sequence[bool]) -> "Callback | None":
        """A Callback for inputs whose first axis is a batch, or None to make `vmap` loop."""
        return None


class Packed:
    """A tree with its arrays taken out, so that others can be put in their places."""

    def __init__(self, tree: Tree) -> None:
        leaves, self.structure = trees.flatten(tree)
        self.leaves = list(map(labels.bare, leaves))
        self.places = [k for k, x in enumerate(self.leaves) if _is_numeric(x)]

    def take(self) -> list[Array]:
        """Remove the arrays from the tree, and return them in order."""
        arrays = [self.leaves[k] for k in self.places]
        for k in self.places:
            self.leaves[k] = None
        return [current(x) if isinstance(x, Tensor) else x for x in arrays]

    def fill(self, arrays: Sequence[object], others: bool = True) -> Tree:
        """The tree with `arrays` put in. Without `others`, its other leaves become None."""
        leaves = list(self.leaves) if others else [None] * len(self.leaves)
        for k, x in zip(self.places, arrays, strict=True):
            leaves[k] = x
        return trees.unflatten(self.structure, leaves)


def _is_numeric(x: object) -> bool:
    return isinstance(x, Tensor) or (backend.is_array(x) and x.dtype.kind in "biufc")


def _run(callback: Callback, *arrays: Array) -> tuple[Array, ...]:
    return callback.run(*arrays)


call = define_op(
    "call",
    _run,
    vjp=[None, unknown],
    kind=Kind.CALLBACK,
    effect=Effect.EXTERNAL,
    result=depends_on_values,
)
call_constant = define_op(
    "call_constant", _run, kind=Kind.CALLBACK, effect=Effect.EXTERNAL, result=depends_on_values
)
