"""K-d trees. Indices and counts are constants, and distances have derivatives."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree, cKDTree

from autograd.core.operands import floating
from autograd.core.types import Array
from autograd.overloads.scipy.answers import answer, computed
from autograd.overloads.scipy.arrays import rows
from autograd.overloads.scipy.bridge import is_plain
from autograd.overloads.scipy.spatial import classes
from autograd.overloads.scipy.spatial.classes import Structure, searched
from autograd.overloads.scipy.spatial.distances import length
from autograd.source import routes

_BOXSIZE = 4  # Its position among the arguments that follow the data.


def _query(
    tree: Any, x: ArrayLike, k: Any = 1, eps: float = 0, p: Any = 2, *args: Any, **kwargs: Any
) -> tuple[Array, Array]:
    x, plain = floating(x), tree._plain if isinstance(tree, Structure) else tree
    value, found = computed(_search, plain, x, k, eps, p, *args, **kwargs)
    if not tree.n:
        return value, found
    neighbours = rows(tree.data, np.minimum(found, tree.n - 1))
    d = (x if value.ndim < x.ndim else x[..., None, :]) - neighbours
    if (box := tree.boxsize) is not None:
        d = d - box * np.where(box > 0, np.rint(d / np.where(box > 0, box, 1)), 0)
    is_found = found < tree.n  # A missing neighbour is at an infinite distance.
    distances = np.where(is_found, length(np.where(is_found, value, 0), d, p), 0)
    return answer(value, distances), found


def _search(tree: cKDTree, *args: Any, **kwargs: Any) -> Any:
    return cKDTree.query(tree, *args, **kwargs)


def _decision(name: str) -> Any:
    """The method `name`, which gives only indices or counts."""
    return lambda *args, **kwargs: searched(getattr(cKDTree, name), *args, **kwargs)


def _count_neighbors(
    tree: Any, other: Any, r: Any, p: Any = 2.0, weights: Any = None, cumulative: bool = True
) -> Any:
    if not is_plain(weights):
        raise classes.without_rule("KDTree.count_neighbors, by its weights,")
    return searched(cKDTree.count_neighbors, tree, other, r, p, weights, cumulative)


def _sparse_distance_matrix(*args: object, **kwargs: object) -> None:
    raise classes.without_rule("KDTree.sparse_distance_matrix")


class Tree(Structure):
    """Stands in for a `KDTree` or a `cKDTree` of tracked points."""

    _CONSTANTS = "indices leafsize m n size"
    data: Array

    def __init__(self, cls: type, data: ArrayLike, *args: Any, **kwargs: Any) -> None:
        data = floating(data)
        plain = searched(cls, data, *args, **kwargs)
        box = args[_BOXSIZE] if len(args) > _BOXSIZE else kwargs.get("boxsize")
        box = None if box is None else floating(box) * np.ones(plain.m)
        self._keep(_plain=plain, data=data.astype(np.float64), boxsize=box)

    @property
    def maxes(self) -> Array:
        return self.data.max(axis=0)

    @property
    def mins(self) -> Array:
        return self.data.min(axis=0)

    query = _query
    query_ball_point = _decision("query_ball_point")
    query_ball_tree = _decision("query_ball_tree")
    query_pairs = _decision("query_pairs")
    count_neighbors = _count_neighbors
    sparse_distance_matrix = _sparse_distance_matrix


routes.route(KDTree, cKDTree)(classes.if_tracked(Tree))
# The methods of `KDTree` call these.
classes.route_methods(
    cKDTree, **{name: x for name, x in vars(Tree).items() if callable(x) and name[0] != "_"}
)
