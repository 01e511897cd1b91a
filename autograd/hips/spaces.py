"""HIPS's `vspace`: the real vector space that a value and its gradients belong to."""

from collections.abc import Callable, Iterator

import numpy as np

from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.types import Array, ArrayType, DType, Shape, Tree

__all__ = ["vspace"]


class Space:
    """The space of an array, or of a tree of arrays. A complex element counts as two real ones."""

    def __init__(self, value: object) -> None:
        leaves, self._structure = trees.flatten(value)
        self._types = [ArrayType(tuple(x.shape), x.dtype) for x in map(as_array, leaves)]

    @property
    def shape(self) -> Tree:
        """An array's shape. For a container, it is the same container of its items' spaces."""
        if self._structure is None:
            return self._types[0].shape
        example = self.zeros()
        if isinstance(example, dict):
            return {key: Space(x) for key, x in example.items()}
        spaces = map(Space, trees.open_container(example)[2])
        return list(spaces) if isinstance(example, list) else tuple(spaces)

    @property
    def dtype(self) -> DType:
        return np.result_type(*[each.dtype for each in self._types])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def iscomplex(self) -> bool:
        return any(each.dtype.kind == "c" for each in self._types)

    @property
    def size(self) -> int:
        return sum(int(np.prod(each.shape)) * len(_units(each.dtype)) for each in self._types)

    def _filled(self, make: Callable[[Shape, DType], Array]) -> Tree:
        return trees.unflatten(self._structure, [make(x.shape, x.dtype) for x in self._types])

    def zeros(self) -> Tree:
        return self._filled(np.zeros)

    def ones(self) -> Tree:
        return self._filled(lambda shape, dtype: np.full(shape, sum(_units(dtype)), dtype))

    def randn(self) -> Tree:
        def drawn(shape: Shape, dtype: DType) -> Array:
            return np.array(sum(unit * np.random.randn(*shape) for unit in _units(dtype)), dtype)

        return self._filled(drawn)

    def standard_basis(self) -> Iterator[Tree]:
        for k, each in enumerate(self._types):
            for index in np.ndindex(each.shape):
                for unit in _units(each.dtype):
                    leaves = [np.zeros(x.shape, x.dtype) for x in self._types]
                    leaves[k][index] = unit
                    yield trees.unflatten(self._structure, leaves)

    def _leaves(self, x: object) -> list[Tree]:
        return trees.flatten_like(self._structure, x, "the vector", "its space")

    def add(self, x: Tree, y: Tree) -> Tree:
        return trees.unflatten(self._structure, map(np.add, self._leaves(x), self._leaves(y)))

    def mut_add(self, x: Tree | None, y: Tree) -> Tree:
        return self.add(self.zeros() if x is None else x, y)

    def scalar_mul(self, x: Tree, a: Array) -> Tree:
        return trees.unflatten(self._structure, [leaf * a for leaf in self._leaves(x)])

    def covector(self, x: Tree) -> Tree:
        return trees.unflatten(self._structure, map(np.conj, self._leaves(x)))

    def inner_prod(self, x: Tree, y: Tree) -> Tree:
        pairs = zip(self._leaves(x), self._leaves(y), strict=True)
        return sum(np.real(np.vdot(a, b)) for a, b in pairs)

    def _key(self) -> object:
        return self._structure, [(each.shape, each.dtype) for each in self._types]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._key() == other._key()

    def __repr__(self) -> str:
        return f"vspace(shape={self.shape}, size={self.size})"


def _units(dtype: DType) -> tuple[complex, ...]:
    return (1, 1j) if dtype.kind == "c" else (1,)


def vspace(value: object) -> Space:
    """Describe the vector space of a value.

    Args:
        value: A number, an array, a Tensor, or any nest of containers of those.

    Returns:
        An object with HIPS's `shape`, `dtype`, `ndim`, `size` and `iscomplex`. Its methods `zeros`,
        `ones`, `randn` and `standard_basis` make vectors, and `add`, `mut_add`, `scalar_mul`,
        `covector` and `inner_prod` combine them.

    Example:
        >>> [v.tolist() for v in vspace(np.ones(2)).standard_basis()]
        [[1.0, 0.0], [0.0, 1.0]]
    """
    return Space(value)
