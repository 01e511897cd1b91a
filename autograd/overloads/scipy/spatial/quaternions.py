"""Formulas for rotations, which are smooth at the identity.

A quaternion is `(x, y, z, w)` along the last axis, and the other axes broadcast.
"""

import math

import numpy as np

from autograd.core.types import Array
from autograd.ops.linalg.factors import undefined
from autograd.ops.shape import swap
from autograd.overloads.scipy.answers import answer

_SMALL = 1e-3  # Below this, a series in the square of an angle takes the place of a quotient.
_TERMS = 5
_GIMBAL_LOCK = 1e-7  # Within this angle of a lock, SciPy sets the third Euler angle to zero.


def _product_table() -> Array:
    """Entry `[i, j]` is the product of the unit quaternions `i` and `j`."""
    table, eye = np.zeros((4, 4, 4)), np.eye(4)
    table[:3, :3, :3] = np.cross(eye[:3, None, :3], eye[:3, :3])
    table[:3, :3, 3], table[3], table[:, 3] = -eye[:3, :3], eye, eye
    return table


_PRODUCT, _CONJUGATE = _product_table(), np.array([-1.0, -1, -1, 1])
# A rotation matrix is a quadratic form in `q`, since it takes `v` to `q v q*`.
_MATRIX = np.einsum("icm,mjr,j->ijrc", _PRODUCT, _PRODUCT, _CONJUGATE)[..., :3, :3].reshape(16, 9)


def dot(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=-1, keepdims=True)


def unit(x: Array) -> Array:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def _outer(p: Array, q: Array) -> Array:
    table = p[..., :, None] * q[..., None, :]
    return table.reshape(*table.shape[:-2], 16)


def product(p: Array, q: Array) -> Array:
    return _outer(p, q) @ _PRODUCT.reshape(16, 4)


def inverse(q: Array) -> Array:
    return q * _CONJUGATE


def matrix(q: Array) -> Array:
    return (_outer(q, q) @ _MATRIX).reshape(*q.shape[:-1], 3, 3)


def rotated(q: Array, vectors: Array) -> Array:
    return (matrix(q) @ vectors[..., None])[..., 0]


def _series(x: Array, coefficients: list[float]) -> Array:
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def from_vector(v: Array) -> Array:
    """The rotation about `v` by its length."""
    square = dot(v, v) / 4
    small = square < _SMALL
    half = np.sqrt(np.where(small, 1, square))
    cosine, sinc = (
        _series(square, [(-1) ** k / math.factorial(2 * k + odd) for k in range(_TERMS)])
        for odd in (0, 1)
    )
    scale = np.where(small, sinc, np.sin(half) / half) / 2
    return np.concatenate([scale * v, np.where(small, cosine, np.cos(half))], -1)


def to_vector(q: Array, value: Array) -> Array:
    """The rotation vector. For a half turn there are two, and SciPy's `value` tells which."""
    q = np.where(np.where(q[..., 3:] == 0, dot(q[..., :3], value), q[..., 3:]) < 0, -q, q)
    v, w = q[..., :3], q[..., 3:]
    square = dot(v, v)
    small = square < _SMALL * w * w
    size, cosine = np.sqrt(np.where(small, 1, square)), np.where(small, w, 1)
    series = _series(square / cosine**2, [(-1) ** k / (2 * k + 1) for k in range(_TERMS + 1)])
    return 2 * v * np.where(small, series / cosine, np.arctan2(size, w) / size)


def from_angles(axes: Array, angles: Array, extrinsic: bool) -> Array:
    """The rotations by `angles` about the rows of `axes`, one after another."""
    halves = angles[..., None] / 2
    parts = np.sin(halves) * axes
    parts = np.concatenate([parts, np.broadcast_to(np.cos(halves), (*parts.shape[:-1], 1))], -1)
    q = parts[..., 0, :]
    for k in range(1, parts.shape[-2]):
        q = product(parts[..., k, :], q) if extrinsic else product(q, parts[..., k, :])
    return q


def to_angles(q: Array, axes: Array, value: Array, extrinsic: bool) -> Array:
    """The inverse of `from_angles`, up to constants. `value` has SciPy's angles, in radians."""
    if not extrinsic:
        return to_angles(q, axes[..., ::-1, :], value[..., ::-1], True)[..., ::-1]
    first, middle, last = (axes[..., k, :] for k in range(3))

    def turn(x: Array, axis: Array, start: Array) -> Array:
        """The angle about `axis` from `start` to `x`."""
        return np.arctan2(dot(x, np.cross(axis, start)), dot(x, start))

    # The first rotation leaves its own axis alone, so that axis tells the other two angles.
    moved = rotated(q, first)
    third = answer(value[..., 2:], turn(moved, last, middle))
    second = turn(rotated(from_vector(-third * last), moved), middle, first)
    angles = [-turn(rotated(inverse(q), last), first, middle), second, third]
    across = np.cross(moved, last)
    return undefined(np.concatenate(angles, -1), dot(across, across) <= _GIMBAL_LOCK**2)


def fit_form(m: Array) -> Array:
    """The symmetric `k` for which `q . k q` is the inner product of `m` and `matrix(q)`."""
    k = (m.reshape(*m.shape[:-2], 9) @ _MATRIX.T).reshape(*m.shape[:-2], 4, 4)
    return (k + swap(k)) / 2


def maximiser(k: Array) -> Array:
    """The unit quaternion with the largest `q . k q`, up to its sign."""
    return np.linalg.eigh(k)[1][..., -1]


def from_exact_matrix(m: Array) -> Array:
    """Shepperd's method: for a rotation, each row of the form is a multiple of the quaternion."""
    k = fit_form(m) + np.eye(4)
    largest = np.diagonal(k, 0, -2, -1).argmax(axis=-1)
    return unit(np.take_along_axis(k, largest[..., None, None], -2)[..., 0, :])


def shortest_arc(start: Array, end: Array) -> Array:
    """The smallest rotation that takes the direction `start` to `end`."""
    start, end = unit(start), unit(end)
    q = np.concatenate([np.cross(start, end), 1 + dot(start, end)], -1)
    return q / np.sqrt(dot(q, q))
