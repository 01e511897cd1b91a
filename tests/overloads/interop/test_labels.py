"""With pandas and xarray, a function has the same value under a transform as without one."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import autograd as ag
from autograd.scipy import stats

DF = pd.DataFrame({"x": [1.0, 2.0, 4.0, 8.0], "y": [0.5, -1.0, 3.0, 2.0]})
BACKWARDS = pd.Series([1.0, 2.0, 3.0, 5.0], index=[3, 2, 1, 0])
SHIFTED = pd.Series([1.0, 2.0, 3.0], index=[2, 3, 4])
GAPS = pd.DataFrame({"a": [1.0, np.nan, 3.0, 7.0], "b": [2.0, 5.0, np.nan, 1.0]}, list("pqrs"))
WEIGHTS = pd.Series({"y": 10.0, "x": 1.0})
TIME = xr.DataArray([1.0, 2.0, np.nan, 4.0], {"t": [0, 1, 2, 3]})
LATER = xr.DataArray([3.0, 5.0, 7.0, 9.0], {"t": [4, 3, 1, 0]})
SPACE = xr.DataArray([1.0, 3.0, 2.0, 6.0], dims="s")
V = np.array([1.0, -0.5])


def written(k):
    """Writes to a Series and a DataFrame, by label, by mask and in place."""
    r = k * BACKWARDS
    r[0] = k * k
    r[r > 4] = DF.y * k
    r += SHIFTED
    frame = k * DF
    frame["z"] = r
    frame.loc[1, "x"] = 0
    return (frame * frame).sum().x + (frame.z * DF.x).sum()


def accumulated(k):
    """Adds a Series in place to an array that has no labels."""
    total = k * np.ones(4)
    total += BACKWARDS
    return total[0] + total.var()


PROGRAMS = {
    "aligned": lambda k: np.mean((DF.y - k * DF.x) ** 2),
    "var": lambda k: (DF.y - k * DF.x).var() + np.var(k * DF.x) + (k * DF.x).std(ddof=0),
    "rows": lambda k: np.sum((k * DF.x - BACKWARDS) ** 2 * np.arange(4)),
    "missing rows": lambda k: (BACKWARDS / (k * SHIFTED)).mean(),
    "ufunc": lambda k: np.hypot(np.sin(k * DF.x), BACKWARDS)[1] + np.sign(-k * DF.y).std(),
    "columns": lambda k: (DF * k * WEIGHTS).sum().sum(),
    "by column": lambda k: np.sum((k * DF).sum() ** 2) + (k * DF).mean(axis=1)[2],
    "whole frame": lambda k: np.mean(abs(k * DF)) + np.sum(np.max(k * DF, axis=0) ** 2),
    "labels": lambda k: (k * BACKWARDS)[0] + (k * DF)["x"].iloc[1] + (k * GAPS).loc["s", "a"],
    "slices": lambda k: ((r := k * DF.x)[1:] - r[:-1] ** 2).sum(),
    "mask": lambda k: (r := k * BACKWARDS)[DF.y > 1].sum() + r[r > 2].std(),
    "nan": lambda k: (k * GAPS).sum().prod() + (k * GAPS).max().min() + (k * GAPS.a).median(),
    "running": lambda k: (k * GAPS).cumsum().var().sum() + (k * GAPS.b).cumprod().mean(),
    "position": lambda k: k * (k * GAPS.a).argmax() + k * np.argmin(k * GAPS.b),
    "shift": lambda k: (k * DF.x).diff().std() + (k * DF).shift(1).T.mean()[2],
    "clip": lambda k: (k * DF.x).clip(2, BACKWARDS).var() + np.clip(k * GAPS.a, 2, 5).std(),
    "iteration": lambda k: sum(len(name) for name in k * DF) * sum(k * DF.x) + (4 in k * SHIFTED),
    "functions": lambda k: np.dot(r := k * BACKWARDS, DF.x) + np.linalg.norm(r) + np.diff(r)[0],
    "where": lambda k: np.where(DF.y > 0, k * BACKWARDS, 0).std(),
    "frame product": lambda k: (DF @ (k * V) - BACKWARDS).var() + DF.dot(k * V)[0],
    "matrix product": lambda k: (DF @ (k * np.outer(V, V))).std()[1] + np.matmul(DF, k * V).std(),
    "labelled product": lambda k: (DF @ (k * WEIGHTS))[1] + (k * DF.x) @ BACKWARDS,
    "series product": lambda k: DF.x @ (k * np.arange(4)) + DF.x[:1] @ (k * V[:1]),
    "product from the left": lambda k: ((k * np.arange(4)) @ DF)["y"],
    "nullable": lambda k: (k * pd.Series([1, None, 3], dtype="Int64")).mean(),
    "scipy": lambda k: stats.norm.logpdf(DF.y, k * BACKWARDS).std(),
    "recompute": lambda k: ag.recompute(lambda r: (r * r).var())(k * DF.x),
    "hook": lambda k: ag.hook_backward(lambda gs: None)(k * DF.x).var(),
    "written": written,
    "accumulated": accumulated,
    "xarray nan": lambda k: (k * TIME).mean() + np.sum(TIME * k) + (k * TIME).std("t", ddof=1),
    "xarray coordinates": lambda k: np.sum((LATER - k * TIME) ** 2) + (k * LATER).sel(t=0),
    "xarray dimensions": lambda k: (np.exp(k * SPACE / 9) * LATER).sum("s").max(),
    "xarray functions": lambda k: np.linalg.norm(k * SPACE) + np.dot(k * SPACE, SPACE),
    "xarray scipy": lambda k: stats.norm.logpdf(k * SPACE).sum(),
}


@pytest.mark.parametrize("fn", PROGRAMS.values(), ids=PROGRAMS)
def test_the_value_and_the_slope_are_the_plain_functions(fn):
    expected = [float(fn(1.3)), float(fn(1.3 + 1e-6) - fn(1.3 - 1e-6)) / 2e-6]
    np.testing.assert_allclose(ag.value_and_grad(fn)(1.3), expected, 1e-7)
    np.testing.assert_allclose(ag.jvp(fn, (1.3,), (1.0,)), expected, 1e-7)
    assert vars(DF).keys() == vars(DF.copy()).keys()


def test_a_labelled_argument_keeps_its_labels():
    assert ag.grad(lambda p: p["x"] * p.var())(WEIGHTS).tolist() == [9, 31.5]
    assert ag.grad(lambda a: a.sel(t=3) + a.sum())(TIME).tolist() == [1, 1, 0, 2]


def test_what_pandas_refuses_has_numpys_meaning():
    def fn(k):
        r = k * GAPS.b[:2]
        return np.sum(r[:, None] * r.reshape(1, -1)) + r.sum(keepdims=True)[0] + r[0]

    assert ag.value_and_grad(fn)(1.0) == (58, 107)


@pytest.mark.parametrize("data", [DF.x, SPACE])
def test_stop_gradient_keeps_the_labels(data):
    assert ag.grad(lambda k: k * ag.stop_gradient(data * k).var())(1.0) == float(data.var())


def test_what_cannot_be_followed_raises():
    with pytest.raises(AttributeError, match=r"no 'rolling'.*to_numpy"):
        ag.grad(lambda k: (k * DF.x).rolling(2))(1.0)
    with pytest.raises(ValueError, match="different labels"):
        ag.grad(lambda k: np.fmax(k * DF.x, SHIFTED).sum())(1.0)


def test_a_tracked_column_gets_a_remedy_that_suits_pandas():
    def f(w):
        table = pd.DataFrame({"x": [1.0, 2.0]})
        table["fit"] = w * table.x
        return table.fit.sum()

    with pytest.raises(TypeError, match="variable of its own"):
        ag.grad(f)(1.0)
