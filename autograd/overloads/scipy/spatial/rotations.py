"""`Rotation` and `Slerp` with tracked values.

These classes are Cython in older releases of SciPy, and Python over a compiled backend in newer
ones. So only their public methods are relied on. Each method here has SciPy compute the value from
plain quaternions, and takes the derivatives from `quaternions`.
"""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import transform

from autograd.core.operands import floating
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.overloads.scipy.answers import aligned, answer, computed
from autograd.overloads.scipy.arrays import rows
from autograd.overloads.scipy.bridge import refusing
from autograd.overloads.scipy.spatial import classes, quaternions
from autograd.overloads.scipy.spatial.distances import root
from autograd.source import routes

Plain: Any = transform.Rotation
# Whether `from_matrix` takes the nearest rotation to a matrix that is not quite one.
_SKEWED = np.array([[1.0, 0.5, 0], [0, 1, 0], [0, 0, 2]])
_ORTHOGONALISES = np.allclose(
    Plain.from_matrix(_SKEWED).as_quat(), Plain.from_matrix(2 * _SKEWED).as_quat()
)


def _run(name: str, are_rotations: list[bool], args: list[Any], options: dict[str, Any]) -> Any:
    pairs = zip(args, are_rotations, strict=True)
    result = getattr(Plain, name)(*[Plain(x, False) if flag else x for x, flag in pairs], **options)
    parts = result if isinstance(result, tuple) else (result,)
    parts = tuple(x.as_quat() if isinstance(x, Plain) else x for x in parts)
    return parts if isinstance(result, tuple) else parts[0]


def _value(name: str, /, *args: Any, **options: object) -> Any:
    """The constant result of SciPy's method `name`, with a quaternion for each rotation."""
    given = [x.as_quat() if isinstance(x, Plain) else x for x in args]
    return computed(_run, name, [isinstance(x, Plain) for x in args], given, options)


def _from_axes(value: Array, axes: Array, angles: Any, degrees: bool, extrinsic: bool) -> Array:
    angles = floating(angles)
    if axes.shape[-2] == 1 and angles.shape == value.shape[:-1]:
        angles = angles[..., None]
    return quaternions.from_angles(axes, np.atleast_1d(_radians(angles, degrees)), extrinsic)


def _radians(x: Array, degrees: bool) -> Array:
    return np.deg2rad(x) if degrees else x


def _named_axes(seq: str) -> Array:
    return np.eye(3)[["xyz".index(letter) for letter in seq.lower()]]


def _rotation(value: Array, formula: Array) -> "Rotation":
    """The rotation with SciPy's quaternions `value`, and the derivatives of `formula`."""
    return _holding(aligned(value, formula.reshape(value.shape), -1))


def _holding(q: Array) -> "Rotation":
    rotation = Plain.__new__(Rotation)
    rotation._keep(_q=q)
    return rotation


def _constrained_fit(a: Array, b: Array, weights: Array, exact: int) -> Array:
    """The best fit among the rotations that take `b[exact]` along `a[exact]`."""
    q, axis = quaternions.shortest_arc(b[exact], a[exact]), quaternions.unit(a[exact])
    if len(a) == 1:
        return q
    c = quaternions.rotated(q, b)
    sine = weights @ quaternions.dot(np.cross(c, a), axis)
    cosine = weights @ (quaternions.dot(c, a) - quaternions.dot(c, axis) * quaternions.dot(a, axis))
    return quaternions.product(quaternions.from_vector(np.arctan2(sine, cosine) * axis), q)


class Rotation(classes.StandIn, Plain):  # type: ignore[misc]
    """Stands in for a `Rotation` with tracked quaternions.

    The state of SciPy's class is never set, so compiled code that reads it raises. The methods read
    `self` through `as_quat`, and therefore serve SciPy's own instances too.
    """

    _q: Array

    def __init__(
        self, quat: ArrayLike, normalize: bool = True, copy: bool = True, scalar_first: bool = False
    ) -> None:
        q = floating(quat)
        value = _value("from_quat", q, scalar_first=scalar_first)
        q = (np.roll(q, -1, -1) if scalar_first else q).astype(value.dtype)
        self._keep(_q=answer(value, quaternions.unit(q)) if normalize else q)

    @property
    def _quat(self) -> NoReturn:
        raise classes.without_rule("This use of a Rotation")

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _holding, (self._q.copy(),)

    def __repr__(self) -> str:
        return f"Rotation.from_quat({self._q!r})"

    # Conversions to a rotation.

    @staticmethod
    def from_quat(quat: ArrayLike, *, scalar_first: bool = False) -> "Rotation":
        return Rotation(quat, scalar_first=scalar_first)

    @staticmethod
    def from_matrix(matrix: ArrayLike, **options: bool) -> "Rotation":
        m = floating(matrix)
        value = _value("from_matrix", m, **options)
        if _ORTHOGONALISES and not options.get("assume_valid"):
            return _rotation(value, quaternions.maximiser(quaternions.fit_form(m)))
        return _rotation(value, quaternions.from_exact_matrix(m))

    @staticmethod
    def from_rotvec(rotvec: ArrayLike, degrees: bool = False) -> "Rotation":
        v = floating(rotvec)
        return _rotation(
            _value("from_rotvec", v, degrees), quaternions.from_vector(_radians(v, degrees))
        )

    @staticmethod
    def from_mrp(mrp: ArrayLike) -> "Rotation":
        v = floating(mrp)
        value, square = _value("from_mrp", v), quaternions.dot(v, v)
        return _rotation(value, np.concatenate([2 * v, 1 - square], -1) / (1 + square))

    @staticmethod
    def from_euler(seq: str, angles: ArrayLike, degrees: bool = False) -> "Rotation":
        value = _value("from_euler", seq, floating(angles), degrees)
        return _rotation(value, _from_axes(value, _named_axes(seq), angles, degrees, seq.islower()))

    @staticmethod
    def from_davenport(
        axes: ArrayLike, order: str, angles: ArrayLike, degrees: bool = False
    ) -> "Rotation":
        value = _value("from_davenport", floating(axes), order, floating(angles), degrees)
        units = quaternions.unit(np.atleast_2d(floating(axes)))
        return _rotation(value, _from_axes(value, units, angles, degrees, order[0] == "e"))

    # Conversions from a rotation.

    def as_quat(self, canonical: bool = False, *, scalar_first: bool = False) -> Array:
        q = aligned(_value("as_quat", self, True), self._q, -1) if canonical else self._q.copy()
        return np.roll(q, 1, -1) if scalar_first else q

    def as_matrix(self) -> Array:
        return answer(_value("as_matrix", self), quaternions.matrix(self._q))

    def as_rotvec(self, degrees: bool = False) -> Array:
        value = _value("as_rotvec", self, degrees)
        v = quaternions.to_vector(self._q, value)
        return answer(value, np.rad2deg(v) if degrees else v)

    def as_mrp(self) -> Array:
        q = np.where(self._q[..., 3:] < 0, -self._q, self._q)
        return answer(_value("as_mrp", self), q[..., :3] / (1 + q[..., 3:]))

    def as_euler(self, seq: str, degrees: bool = False, **options: bool) -> Array:
        value = _value("as_euler", self, seq, degrees, **options)
        angles = quaternions.to_angles(
            self._q, _named_axes(seq), _radians(value, degrees), seq.islower()
        )
        return answer(value, np.rad2deg(angles) if degrees else angles)

    def as_davenport(
        self, axes: ArrayLike, order: str, degrees: bool = False, **options: bool
    ) -> Array:
        value = _value("as_davenport", self, floating(axes), order, degrees, **options)
        units, radians = quaternions.unit(floating(axes)), _radians(value, degrees)
        angles = quaternions.to_angles(self.as_quat(), units, radians, order[0] == "e")
        return answer(value, np.rad2deg(angles) if degrees else angles)

    # Operations.

    def apply(self, vectors: ArrayLike, inverse: bool = False) -> Array:
        q, v = self.as_quat(), floating(vectors)
        value = _value("apply", self, v, inverse)
        return answer(value, quaternions.rotated(quaternions.inverse(q) if inverse else q, v))

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Plain):
            return NotImplemented
        value = _value("__mul__", self, other)
        return _rotation(
            value, quaternions.unit(quaternions.product(self.as_quat(), other.as_quat()))
        )

    def __rmul__(self, other: Any) -> Any:
        return Rotation.__mul__(other, self) if isinstance(other, Plain) else NotImplemented

    def __pow__(self, n: Any, modulus: None = None) -> "Rotation":
        value = _value("__pow__", self, n, modulus)
        return _rotation(value, quaternions.from_vector(n * self.as_rotvec()))

    def inv(self) -> "Rotation":
        return _rotation(_value("inv", self), quaternions.inverse(self._q))

    def magnitude(self) -> Array:
        sine, cosine = np.linalg.norm(self._q[..., :3], axis=-1), abs(self._q[..., 3])
        return answer(_value("magnitude", self), 2 * np.arctan2(sine, cosine))

    def approx_equal(self, other: Any, *args: Any, **kwargs: Any) -> Any:
        return _value("approx_equal", self, other, *args, **kwargs)

    def mean(self, weights: ArrayLike | None = None, axis: Any = None) -> "Rotation":
        options = {} if axis is None else {"axis": axis}
        value, q = _value("mean", self, weights, **options), np.atleast_2d(self.as_quat())
        form = q[..., :, None] * q[..., None, :]
        form = form if weights is None else floating(weights)[..., None, None] * form
        each = np.arange(q.ndim - 1)
        summed = each if axis is None else each[np.array(axis, int).ravel()]
        return _rotation(value, quaternions.maximiser(form.sum(axis=tuple(set(summed.tolist())))))

    def reduce(self, left: Any = None, right: Any = None, return_indices: bool = False) -> Any:
        if left is None and right is None:
            same = _holding(self.as_quat())
            return (same, None, None) if return_indices else same
        value, *chosen = _value("reduce", self, left, right, True)
        q = self.as_quat()
        if left is not None:
            q = quaternions.product(rows(np.atleast_2d(left.as_quat()), chosen[0]), q)
        if right is not None:
            q = quaternions.product(q, rows(np.atleast_2d(right.as_quat()), chosen[1]))
        return (_rotation(value, q), *chosen) if return_indices else _rotation(value, q)

    @staticmethod
    def align_vectors(
        a: ArrayLike, b: ArrayLike, weights: Any = None, return_sensitivity: bool = False
    ) -> tuple[Any, ...]:
        a, b, weights = floating(a), floating(b), None if weights is None else floating(weights)
        value, rssd, *rest = _value("align_vectors", a, b, weights, return_sensitivity)
        a, b = np.atleast_2d(a), np.atleast_2d(b)
        w = np.ones(len(a)) if weights is None else weights
        is_exact = np.isinf(w)
        w = np.where(is_exact, 0, w)
        overlap = (w[:, None] * a).T @ b
        if len(a) == 1 or is_exact.any():
            rotation = _rotation(value, _constrained_fit(a, b, w, int(is_exact.argmax())))
        else:
            rotation = _rotation(value, quaternions.maximiser(quaternions.fit_form(overlap)))
        m = quaternions.matrix(rotation._q)
        squares = (w @ (a - b @ m.T) ** 2).sum()
        if return_sensitivity:
            stretch = overlap @ m.T
            curvature = np.trace(stretch) * np.eye(3) - stretch
            rest = [answer(rest[0], w.mean() * np.linalg.inv(curvature))]
        return rotation, answer(rssd, root(rssd, squares)), *rest

    # A stack of rotations.

    @staticmethod
    def concatenate(rotations: Any) -> "Rotation":
        if isinstance(rotations, Plain):
            return _holding(rotations.as_quat())
        if not all(isinstance(x, Plain) for x in rotations):
            raise TypeError("concatenate takes only Rotation objects")
        return _holding(np.concatenate([np.atleast_2d(x.as_quat()) for x in rotations]))

    @property
    def single(self) -> bool:
        return self._q.ndim == 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self._q.shape[:-1]

    def __bool__(self) -> bool:
        return True

    def _stack(self) -> Array:
        if self.single:
            raise TypeError("a single rotation has no length and no items")
        return self._q

    def __len__(self) -> int:
        return len(self._stack())

    def __iter__(self) -> Iterator["Rotation"]:
        return (_holding(q.copy()) for q in self._stack())

    def __getitem__(self, indexer: Any) -> "Rotation":
        return _holding(self._stack()[indexer].copy())

    def __setitem__(self, indexer: Any, value: Any) -> None:
        if not isinstance(value, Plain):
            raise TypeError("the value must be a Rotation")
        q, new = self._stack().copy(), value.as_quat()
        q = Tensor(q) if isinstance(new, Tensor) and not isinstance(q, Tensor) else q
        q[indexer] = new
        self._keep(_q=q)


class Slerp(classes.StandIn, transform.Slerp):  # type: ignore[misc]
    """Stands in for a `Slerp` with tracked times or rotations."""

    def __init__(self, times: ArrayLike, rotations: Any) -> None:
        times = floating(times)
        if not isinstance(rotations, Plain):
            raise TypeError("Slerp needs a Rotation")
        times = answer(computed(_checked_times, times, rotations.as_quat()), times)
        steps = (rotations[:-1].inv() * rotations[1:]).as_rotvec()
        self._keep(times=times, timedelta=np.diff(times), rotations=rotations[:-1], rotvecs=steps)

    def __call__(self, times: ArrayLike) -> Rotation:
        t = floating(times)
        if t.ndim > 1:
            raise ValueError("the times of a Slerp must be a number or a vector")
        outside = (t < self.times[0]) | (t > self.times[-1])
        t = refusing(t, outside, "the times must lie within the range of the Slerp's own")
        k = np.maximum(np.searchsorted(self.times, t) - 1, 0)
        part = (t - rows(self.times, k)) / rows(self.timedelta, k)
        start = _holding(rows(self.rotations.as_quat(), k))
        return start * Rotation.from_rotvec(rows(self.rotvecs, k) * part[..., None])


def _checked_times(times: Array, q: Array) -> Array:
    return transform.Slerp(times, Plain(q, normalize=False)).times


routes.route(Plain)(classes.if_tracked(lambda _, *args, **kwargs: Rotation(*args, **kwargs)))
routes.route(transform.Slerp)(classes.if_tracked(lambda _, *args, **kwargs: Slerp(*args, **kwargs)))
routes.CLASS_ROUTES[transform.Slerp] = classes.if_tracked(Slerp.__call__)
classes.route_methods(
    Plain,
    **{
        name: getattr(Rotation, name)
        for name in """__mul__ __pow__ align_vectors apply approx_equal as_davenport concatenate
        from_davenport from_euler from_matrix from_mrp from_quat from_rotvec mean reduce""".split()
    },
)
