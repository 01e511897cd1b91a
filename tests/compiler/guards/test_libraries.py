"""State that only a library reads, and effects that only a library has."""

import collections
import datetime
import decimal
import functools
import pathlib
import types

import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.sparse.linalg
import scipy.stats
from numpy.testing import assert_allclose

import autograd as ag

X = np.array([1.0, 2.0, 3.0])


def assert_follows(f, change, stays_compiled=True):
    compiled = ag.jit(f)
    for _ in range(3):
        assert_allclose(compiled(X), before := f(X))
    assert bool(compiled.cache_info().hits) == stays_compiled
    change()
    assert not np.allclose(f(X), before)
    assert_allclose(compiled(X), f(X))


@pytest.mark.parametrize("base", [collections.UserDict, collections.ChainMap])
def test_the_items_of_a_subclass_of_a_librarys_container(base):
    settings = type("Settings", (base,), {})({"rate": 2.0})
    assert_follows(lambda x: x * dict(**settings)["rate"], lambda: settings.update(rate=5.0))


def test_a_method_that_only_a_base_class_calls():
    class Scaling(scipy.sparse.linalg.LinearOperator):
        factor = 2.0

        def _matvec(self, v):
            return self.factor * v

    scaling = Scaling(float, (3, 3))
    assert_follows(lambda x: x * (scaling @ X), lambda: setattr(scaling, "factor", 5.0))


def test_an_object_that_a_library_uses_by_its_methods():
    class Duck:
        shape, dtype, parts = (3, 3), np.dtype(float), types.SimpleNamespace(factor=2.0)

        def matvec(self, v):
            return self.parts.factor * v

    def f(x):
        return x * scipy.sparse.linalg.aslinearoperator(duck).dot(X)

    duck = Duck()
    assert_follows(f, lambda: setattr(Duck.parts, "factor", 5.0))


def test_an_effect_that_only_a_library_brings_about():
    class Counter:
        calls = 0

        def sum(self, **options):
            self.calls += 1
            return float(self.calls)

    counter = Counter()
    compiled = ag.jit(lambda x: x * np.sum(counter))
    with pytest.warns(UserWarning, match="it changes"):
        assert [compiled(X)[0] for _ in range(6)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("show", [repr, str, "{}".format, lambda x: f"{x}", lambda x: "%s" % x])  # noqa: UP031
def test_what_repr_reads(show):
    class Mode:
        label = "low"

        def __repr__(self):
            return self.label

    mode = Mode()
    assert_follows(lambda x: x * len(show(mode)), lambda: setattr(mode, "label", "higher"))


def test_an_attribute_of_the_compiled_function():
    @ag.jit
    def f(x):
        return x * f.scale

    for f.scale in (2, 3):
        assert_allclose(f(X), f.scale * X)


def test_a_patched_library(monkeypatch):
    assert_follows(lambda x: np.sinh(x), lambda: monkeypatch.setattr(np, "sinh", np.cos))


def test_a_cache_that_is_emptied():
    rates = [2.0]
    rate = functools.cache(lambda: rates[0])
    rate()
    rates[0] = 3.0
    assert_follows(lambda x: x * rate(), rate.cache_clear)


def test_the_precision_of_decimals():
    with decimal.localcontext() as context:
        assert_follows(
            lambda x: x * float(decimal.Decimal(1) / 3), lambda: setattr(context, "prec", 1)
        )


def test_pure_routines_of_scipy_stay_compiled():
    knots = np.array([0.0, 1.0, 4.0, 9.0])

    def f(x):
        spline = scipy.interpolate.CubicSpline(np.arange(4), knots)(1.5)
        return x * spline * scipy.stats.gamma.cdf(1.0, 2.0) * scipy.linalg.expm(np.eye(2))[0, 0]

    assert_follows(f, lambda: knots.fill(2))


START = datetime.datetime.now()
IMPURE = {
    "a generator of SciPy's": lambda: scipy.stats.qmc.LatinHypercube(d=1).random(1)[0, 0],
    "NumPy's clock": lambda: np.datetime64("now").astype(float),
    "a date's clock": lambda: (START.now() - START).total_seconds(),
    "pandas's clock": lambda: pd.Timestamp.now().value,
    "the working directory": lambda: len(pathlib.PosixPath.cwd().parts),
}


@pytest.mark.parametrize("name", IMPURE)
def test_what_a_library_takes_from_the_world(name):
    source = IMPURE[name]
    compiled = ag.jit(lambda x: x * source())
    with pytest.warns(UserWarning, match="runs eagerly"):
        compiled(X), compiled(X)
    assert compiled.cache_info().hits == 0


@pytest.mark.filterwarnings("ignore:jit")
def test_a_file_that_scipy_reads(tmp_path):
    path = str(tmp_path / "matrix.npz")

    def save(scale):
        scipy.sparse.save_npz(path, scipy.sparse.csr_array(scale * np.eye(3)))

    save(1)
    assert_follows(lambda x: scipy.sparse.load_npz(path).toarray() @ x, lambda: save(2), False)


def test_arguments_that_share_memory():
    compiled = ag.jit(lambda a, b: a * (2 if np.may_share_memory(a, b) else 1))
    assert_allclose(compiled(X, X + 1), X)
    with pytest.warns(UserWarning, match="share memory"):
        assert_allclose(compiled(X, X[:]), 2 * X)


CHANGES = {
    "a value": lambda frame: frame.iloc.__setitem__((0, 0), 7.0),
    "a column": lambda frame: frame.__setitem__("b", frame.b * 2),
    "the names": lambda frame: setattr(frame, "columns", ["b", "a"]),
    "a new row": lambda frame: frame.loc.__setitem__(3, [1.0, 5.0]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_constant_columns_of_pandas(change):
    def loss(w):
        error = frame["b"] - w[0] * frame.a - frame[["a", "b"]].to_numpy() @ w[1:]
        return (error**2).mean() + np.sum(w * frame.a.values[:3])

    frame = pd.DataFrame({"a": [1.0, 2.0, 4.0], "b": [3.0, 1.0, 2.0]})
    assert_follows(ag.grad(loss), lambda: CHANGES[change](frame))


def test_numpys_print_options_are_guarded():
    compiled = ag.jit(lambda x: x * np.get_printoptions()["precision"])
    for precision in (3, 5):
        with np.printoptions(precision=precision):
            assert compiled(np.ones(1)) == precision


def test_what_a_copy_of_a_dataframe_leaves_out_or_shares():
    frame = pytest.importorskip("pandas").DataFrame({"lists": [[1.0], [2.0]]})
    frame.scale = 2.0
    compiled = ag.jit(lambda x: x * frame.scale * frame["lists"][0][0])
    assert compiled(np.ones(1)) == 2
    frame.scale = 3.0
    assert compiled(np.ones(1)) == 3
    frame["lists"][0][0] = 5.0
    assert compiled(np.ones(1)) == 15
    assert compiled.cache_info().eager == 0


def test_a_vectorized_function_that_has_had_a_plain_call():
    scale = [2.0]
    times = np.vectorize(lambda v: scale[0] * v, otypes=[float])
    x = times(np.ones(2))
    compiled = ag.jit(lambda y: y * times(np.arange(2.0)))
    assert compiled(x).tolist() == compiled(x).tolist() == [0, 4]
    assert compiled.cache_info().hits == 1
    scale[0] = 3.0
    assert compiled(x).tolist() == [0, 6]
