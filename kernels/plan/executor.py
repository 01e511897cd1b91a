"""The interface of a compiled program, whether it runs as C, as CUDA or as calls to NumPy."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

from ..backend import NDArray

# Each pair is the position of an output, and that of an input which nothing else refers to. The
# executor may write the output over the input.
Donated: TypeAlias = Sequence[tuple[int, int]]


class Executor(Protocol):
    """A function from plain arrays to plain arrays."""

    def __call__(self, inputs: Sequence[NDArray], donated: Donated = ()) -> list[NDArray]:
        """The outputs. Each is writable, and shares memory with no array that is still in use."""

    def describe(self) -> str:
        """A summary of the kernels, for `explain`."""
