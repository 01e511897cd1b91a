import copy
import tracemalloc
import types

import numpy as np
import pytest
from scipy import spatial
from scipy.spatial import KDTree, cKDTree, distance
from scipy.spatial.transform import Rotation

import autograd as ag
from autograd.scipy.spatial import distance as ours
from tests import checks
from tests.scipy.catalogue.spatial import FIXED, LONG, PLANE, TREE, Q, W, X, Y


def first_order(f, *args):
    ag.testing.check_grads(f, args, order=1)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: distance.squareform(distance.pdist(x)),
        lambda x: (Rotation.from_quat(Q[0]) * Rotation.from_rotvec(x)).apply(W),
    ],
)
def test_jit_and_vmap(f):
    gradient, stack = ag.grad(lambda x: np.sin(f(x)).sum()), np.stack([Y, Y**2])
    expected, compiled = np.stack([gradient(x) for x in stack]), ag.jit(gradient)
    checks.assert_same(ag.vmap(gradient)(stack), expected)
    checks.assert_same(np.stack([compiled(x) for x in stack]), expected)
    assert compiled.cache_info().eager == 0


def test_points_far_from_the_origin_keep_their_digits():
    gradient, x = ag.grad(lambda x: ours.pdist(x).sum()), np.round(LONG * 64) / 64
    checks.assert_same(gradient(x + 2.0**40), gradient(x))


def test_many_coordinates_need_no_array_of_differences():
    x = np.random.default_rng(0).normal(size=(100, 300))
    gradient = ag.grad(lambda x: distance.cdist(x, x).sum())
    gradient(LONG)
    tracemalloc.start()
    gradient(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * x.nbytes / 3


def test_out_and_single_precision():
    def filled(x):
        out = np.zeros((5, 2))
        distance.cdist(x, Y, out=out)
        return out

    first_order(filled, X)
    x = X.astype(np.float32)
    checks.assert_same(ag.vjp(distance.pdist, x)[0], distance.pdist(x))


def test_a_metric_may_close_over_a_tracked_value():
    first_order(lambda k: distance.pdist(Y, lambda u, v: k * (u @ v)), 2.0)


def test_a_missing_neighbour_adds_nothing():
    def near(x):
        d = cKDTree(x).query(Y, 7, distance_upper_bound=1.0)[0]
        return d[np.isfinite(d)]

    first_order(near, X)


def test_a_periodic_tree_of_plain_points():
    first_order(lambda y: cKDTree(X, boxsize=2.1).query(y, 5)[0], Y)


@pytest.mark.parametrize(
    "name, f",
    [
        ("cdist", lambda x: distance.cdist(x, x, "dice").sum()),
        ("sparse_distance_matrix", lambda x: TREE.sparse_distance_matrix(KDTree(x), 1.0)),
        ("KDTree.tree", lambda x: KDTree(x).tree),
        ("Delaunay.equations", lambda x: spatial.Delaunay(x).equations),
    ],
)
def test_what_has_no_rule_is_loud(name, f):
    with pytest.raises(NotImplementedError, match=name):
        ag.grad(f)(X)


def test_a_plain_rotation_takes_no_tracked_item():
    def assign(q):
        rotations = Rotation.identity(2)
        rotations[0] = Rotation.from_quat(q)
        return rotations.as_quat().sum()

    with pytest.raises(TypeError):
        ag.grad(assign)(Q[0])


def test_a_power_of_a_rotation_by_its_exponent():
    slope = ag.grad(lambda v, n: (Rotation.from_rotvec(v) ** n).magnitude(), (0, 1))(Y[0] / 2, 0.5)
    assert slope[1] == pytest.approx(np.linalg.norm(Y[0] / 2))


def test_gimbal_lock_has_no_derivative():
    with pytest.warns(UserWarning, match="Gimbal"):
        slope = ag.grad(lambda v: Rotation.from_rotvec(v).as_euler("zxz")[0])(np.array([0, 0, 1.0]))
    assert np.isnan(slope).any()


def test_stand_ins_pass_type_tests_and_outlive_the_call():
    kept = types.SimpleNamespace()

    def f(x):
        kept.rotation, kept.tree = Rotation.from_rotvec(x), KDTree(x)
        assert isinstance(kept.rotation, Rotation) and isinstance(kept.tree, KDTree)
        return copy.deepcopy(kept.rotation).magnitude().sum()

    checks.assert_same(ag.grad(f)(Y), Y / np.linalg.norm(Y, axis=1, keepdims=True))
    found = (FIXED[0] * kept.rotation).as_matrix(), copy.deepcopy(kept.tree).query(X)[0]
    assert [type(x) for x in found] == [np.ndarray] * 2
    expected = (FIXED[0] * Rotation.from_rotvec(Y)).as_matrix(), KDTree(Y).query(X)[0]
    checks.assert_same(found, expected)


def test_a_plain_triangulation_locates_a_tracked_point():
    triangles = spatial.Delaunay(PLANE)
    first_order(lambda x: triangles.transform[triangles.find_simplex(x)] @ x, PLANE.mean(axis=0))


@pytest.mark.parametrize("metric", ["euclidean", "minkowski"])
def test_the_hessian_of_a_squared_distance_of_zero(metric):
    def squares(a, b, metric=metric):
        return (distance.cdist(a, b, metric) ** 2).sum()

    with pytest.warns(ag.GradientWarning, match="kink of distance"):
        ag.hessian(squares)(Y, Y)
    expected = ag.hessian(lambda y: distance.cdist(2 * y, 2 * y, "sqeuclidean").sum())(Y)
    np.testing.assert_allclose(ag.hessian(lambda y: squares(2 * y, 2 * y))(Y), expected, atol=1e-9)
