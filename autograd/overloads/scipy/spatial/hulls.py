"""Convex hulls, Delaunay triangulations and Voronoi diagrams, with Qhull's topology held fixed."""

import math
from typing import Any

import numpy as np
import scipy.spatial
from numpy.typing import ArrayLike

from autograd.core.operands import floating
from autograd.core.types import Array
from autograd.ops.shape import stop_gradient, swap
from autograd.overloads.python.numbers import as_number
from autograd.overloads.scipy.answers import answer, checked_answer
from autograd.overloads.scipy.spatial import classes
from autograd.overloads.scipy.spatial.classes import Structure, searched
from autograd.source import routes


class _Qhull(Structure):
    points: Array

    def __init__(self, cls: type, points: ArrayLike, *args: Any, **kwargs: Any) -> None:
        points = floating(points)
        plain = searched(cls, points, *args, **kwargs)
        self._keep(_plain=plain, points=points.astype(np.float64))

    @property
    def min_bound(self) -> Array:
        return self.points.min(axis=0)

    @property
    def max_bound(self) -> Array:
        return self.points.max(axis=0)


class Hull(_Qhull):
    """Stands in for a `ConvexHull` of tracked points."""

    _CONSTANTS = "close coplanar good ndim neighbors npoints nsimplex simplices vertices"

    def _facets(self) -> tuple[Array, Array]:
        """A corner of each facet, and its outward normal, whose length is the facet's area."""
        corners, n = self.points[self.simplices], self.ndim
        edges = corners[:, 1:] - corners[:, :1]
        minors = [(-1) ** k * np.linalg.det(np.delete(edges, k, -1)) for k in range(n)]
        normals = np.stack(minors, -1) / math.factorial(n - 1)
        outward = (stop_gradient(normals) * self._plain.equations[:, :-1]).sum(-1, keepdims=True)
        return corners[:, 0], np.where(outward < 0, -normals, normals)

    @property
    def area(self) -> Array:
        areas = np.linalg.norm(self._facets()[1], axis=-1)
        return as_number(checked_answer(np.array([self._plain.area]), areas.sum())[0])

    @property
    def volume(self) -> Array:
        corners, normals = self._facets()
        cones = (corners - stop_gradient(corners).mean(axis=0)) * normals / self.ndim
        return as_number(checked_answer(np.array([self._plain.volume]), cones.sum())[0])

    @property
    def equations(self) -> Array:
        corners, normals = self._facets()
        normals = normals / np.linalg.norm(normals, axis=-1, keepdims=True)
        offsets = -(corners * normals).sum(axis=-1, keepdims=True)
        return checked_answer(self._plain.equations, np.concatenate([normals, offsets], -1))


class Triangulation(_Qhull):
    """Stands in for a `Delaunay` triangulation of tracked points."""

    _CONSTANTS = """close convex_hull coplanar furthest_site good ndim neighbors npoints nsimplex
        simplices vertex_neighbor_vertices vertex_to_simplex"""

    def find_simplex(self, *args: Any, **kwargs: Any) -> Any:
        return searched(scipy.spatial.Delaunay.find_simplex, self, *args, **kwargs)

    @property
    def transform(self) -> Array:
        value, corners = self._plain.transform, self.points[self.simplices]
        is_flat = np.isnan(value[:, :1, :1])
        edges = np.where(is_flat, np.eye(self.ndim), swap(corners[:, :-1] - corners[:, -1:]))
        return answer(value, np.concatenate([np.linalg.inv(edges), corners[:, -1:]], 1))


class Diagram(_Qhull):
    """Stands in for a `Voronoi` diagram of tracked points."""

    _CONSTANTS = """close furthest_site ndim npoints point_region regions ridge_dict ridge_points
        ridge_vertices"""

    @property
    def vertices(self) -> Array:
        value = self._plain.vertices
        around: list[set[int]] = [set() for _ in value]
        for pair, ridge in zip(self.ridge_points, self.ridge_vertices, strict=True):
            for vertex in set(ridge) - {-1}:
                around[vertex].update(pair)
        if any(len(points) != self.ndim + 1 for points in around):
            raise classes.without_rule("Voronoi.vertices, where a vertex is about to split,")
        # A vertex is equally far from all the points around it.
        corners = self.points[np.array([sorted(points) for points in around])]
        edges = corners[:, 1:] - corners[:, :1]
        centres = np.linalg.solve(edges, (edges**2).sum(axis=-1, keepdims=True) / 2)
        return checked_answer(value, corners[:, 0] + centres[..., 0])


routes.route(scipy.spatial.ConvexHull)(classes.if_tracked(Hull))
routes.route(scipy.spatial.Delaunay)(classes.if_tracked(Triangulation))
routes.route(scipy.spatial.Voronoi)(classes.if_tracked(Diagram))
classes.route_methods(scipy.spatial.Delaunay, find_simplex=Triangulation.find_simplex)
