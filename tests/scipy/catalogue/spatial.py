"""`scipy.spatial`."""

import operator

import numpy as np
from scipy import spatial
from scipy.spatial import KDTree, cKDTree, distance
from scipy.spatial.transform import Rotation, Slerp

rng = np.random.default_rng(1)
X, Y, W = rng.uniform(0.2, 2, (5, 3)), rng.uniform(0.2, 2, (2, 3)), rng.uniform(0.5, 2, 3)
LONG, PLANE, Q = rng.normal(size=(3, 6)), rng.normal(size=(6, 2)), rng.normal(size=(3, 4))
FORM = np.eye(3) + X[:3] / 5
FIXED, TREE = Rotation.from_quat(Q[::-1]), KDTree(X)
AXES = np.array([[1.0, 0, 0], [0, 1, 0], [0.6, 0, 0.8]])
WEIGHTED = (
    "braycurtis canberra chebyshev cityblock correlation cosine euclidean sqeuclidean".split()
)
rotations = Rotation.from_quat


def table(metric, **options):
    return lambda x, y, w: distance.cdist(x, y, metric, w=w, **options)


def assigned(q, v):
    r = rotations(q)
    r[1] = Rotation.from_rotvec(v)
    return [each.as_matrix() for each in r]


def aligned(*args, **kwargs):
    rotation, *rest = Rotation.align_vectors(*args, **kwargs)
    return rotation.as_quat(), *rest


def attributes(cls, *names):
    return lambda x: operator.attrgetter(*names)(cls(x))


DISTANCES = {
    **{name: (getattr(distance, name), *Y, W) for name in WEIGHTED},
    **{f"cdist:{name}": (table(name), X, Y, W) for name in WEIGHTED},
    **{
        f"pdist:{name}": (lambda x, name=name: distance.pdist(x, name), X)
        for name in [*WEIGHTED, "jensenshannon", "mahalanobis", "minkowski", "seuclidean"]
    },
    "cdist:callable": (lambda x, y: distance.cdist(x, y, lambda u, v: u @ v), X[:2], Y),
    "cdist:hamming": (lambda w: table("hamming")(X > 1, Y > 1, w), W),
    "cdist:itself": (lambda x: distance.cdist(x, x), X),
    "cdist:jensenshannon": (lambda x: distance.cdist(x, x, "js"), Y),
    "cdist:long": (lambda x: distance.cdist(x, x, w=np.arange(6.0)), LONG),
    "cdist:mahalanobis": (lambda x, y, m: distance.cdist(x, y, "mahalanobis", VI=m), X, Y, FORM),
    "cdist:minkowski": (lambda x, w, p: table("minkowski", p=p)(x, x, w), X, W, 1.5),
    "cdist:seuclidean": (lambda x, y, v: distance.cdist(x, y, "seuclidean", V=v), X, Y, W),
    "directed_hausdorff": (distance.directed_hausdorff, X, Y),
    "jensenshannon": (distance.jensenshannon, *Y),
    "mahalanobis": (distance.mahalanobis, *Y, FORM),
    "minkowski": (lambda u, v, w: distance.minkowski(u, v, 3, w), *Y, W),
    "pdist:callable": (lambda x: distance.pdist(x, distance.cityblock), X[:3]),
    "pdist:long": (lambda x: distance.pdist(x, "seuclidean"), LONG),
    "seuclidean": (distance.seuclidean, *Y, W),
    "squareform": (distance.squareform, W),
    "squareform:matrix": (lambda x: distance.squareform(x, checks=False), FORM),
}
SEARCHES = {
    "cKDTree": (lambda x, y: cKDTree(x).query(y, 2), X, Y),
    "cKDTree:periodic": (lambda x, y, b: cKDTree(x, boxsize=b).query(y, [3], p=1), X, Y, 2.1),
    "cKDTree:pairs": (lambda x: x[cKDTree(x).query_pairs(1.5, output_type="ndarray")], X),
    "ConvexHull": (attributes(spatial.ConvexHull, "volume", "area"), X),
    "ConvexHull:plane": (attributes(spatial.ConvexHull, "volume", "area", "equations"), PLANE),
    "Delaunay": (lambda x: (t := spatial.Delaunay(x)).transform[t.find_simplex(x.mean(0))], PLANE),
    "distance_matrix": (lambda x: spatial.distance_matrix(x, x), X),
    "geometric_slerp": (
        lambda x: spatial.geometric_slerp(*(x / np.sqrt((x * x).sum(1))[:, None]), [0.2, 0.7]),
        Y,
    ),
    "KDTree": (lambda x: KDTree(x).query(x, 2), X),
    "KDTree:ball": (lambda y: y @ X[TREE.query_ball_point(y, 1.3)].T, Y[0]),
    "KDTree:plain": (TREE.query, Y[0]),
    "minkowski_distance": (spatial.minkowski_distance, X, W, 3.0),
    "procrustes": (spatial.procrustes, PLANE[:5], X[:, :2]),
    "Voronoi": (attributes(spatial.Voronoi, "vertices"), PLANE),
}
ROTATIONS = {
    "": (lambda q: Rotation(q, scalar_first=True).as_quat(True, scalar_first=True), Q),
    "align_vectors": (lambda *args: aligned(*args, return_sensitivity=True), X[:3], Q[:, :3], W),
    "align_vectors, exact": (lambda a, b: aligned(a, b, [1, np.inf, 2]), X[:3], Q[:, :3]),
    "align_vectors, one": (aligned, *Y),
    "align_vectors, planar": (aligned, Y, X[:2]),
    "apply": (lambda q, v: rotations(q).apply(v, inverse=True), Q[0], X),
    "apply, plain": (FIXED.apply, W),
    "as_davenport": (lambda q: rotations(q).as_davenport(AXES, "intrinsic"), Q),
    "as_euler": (lambda q: rotations(q).as_euler("xyz", degrees=True), Q),
    "as_euler, proper": (lambda q: rotations(q).as_euler("ZXZ"), Q[0]),
    "as_mrp": (lambda q: rotations(q).as_mrp(), Q),
    "as_rotvec": (lambda q: rotations(q).as_rotvec(degrees=True), Q),
    "concatenate": (lambda q: Rotation.concatenate([FIXED, rotations(q)])[2:].as_quat(), Q),
    "from_davenport": (lambda a: Rotation.from_davenport(AXES, "e", a).as_quat(), W),
    "from_euler": (lambda a: Rotation.from_euler("ZYX", a).as_matrix(), Y),
    "from_euler, one": (lambda a: Rotation.from_euler("y", a, degrees=True).as_quat(), 30.0),
    "from_matrix": (lambda m: Rotation.from_matrix(m).as_quat(), FIXED.as_matrix()),
    "from_mrp": (lambda v: Rotation.from_mrp(v).as_quat(), Y),
    "from_rotvec": (lambda v: Rotation.from_rotvec(v).as_matrix(), Y),
    "identity": (lambda v: ((r := Rotation.from_rotvec(v)).as_rotvec(), r.apply(W)), np.zeros(3)),
    "items": (assigned, Q, W),
    "magnitude": (lambda q: rotations(q).inv().magnitude(), Q),
    "mean": (lambda q, w: rotations(q).mean(w).as_matrix(), Q, W),
    "power": (lambda q: (rotations(q) ** 0.375).as_quat(), Q),
    "product": (lambda q: (FIXED * rotations(q) * FIXED[0]).as_quat(), Q[0]),
    "reduce": (lambda q: rotations(q).reduce(FIXED, FIXED).as_quat(), Q + 0.3),
}
CASES = {
    **{f"spatial.distance.{name}": case for name, case in DISTANCES.items()},
    **{f"spatial.{name}": case for name, case in SEARCHES.items()},
    **{f"spatial.transform.Rotation:{name}": case for name, case in ROTATIONS.items()},
    "spatial.transform.Slerp": (
        lambda knots, q, t: Slerp(knots, rotations(q))(t).as_quat(),
        *(np.array([0.0, 1, 3]), Q, np.array([0.3, 2.0])),
    ),
    "spatial.transform.Slerp:plain": (lambda t: Slerp([0, 1, 2], FIXED)(t).as_quat(), 1.3),
}
