"""Ways of using NumPy that other people's packages rely on, in followed code."""

import pickle
import types

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from numpy.linalg import _umath_linalg

import autograd as ag

X = np.array([0.7, 1.3, 0.4, 2.15])


def check(fn):
    """Compare the value with the plain call's, and the Jacobian with central differences."""
    value, _ = ag.value_and_grad(lambda x: np.sum(np.sin(np.asarray(fn(x)))))(X)
    np.testing.assert_allclose(value, np.sum(np.sin(np.asarray(fn(X)))), rtol=1e-12)
    columns = [np.asarray(fn(X + h) - fn(X - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(ag.jacobian(fn)(X), np.stack(columns, -1), rtol=1e-6, atol=1e-7)


def filled(x):
    buffer = np.zeros(4)
    buffer[:] = x
    return buffer


class Tagged(np.ndarray):
    def __new__(cls, values):
        return np.asarray(values).view(cls)


def square(x):
    return Tagged(x.reshape(2, 2) + 3 * np.eye(2))


def allocating(x):
    with np.nditer([x, None]) as it:
        assert isinstance(it, np.nditer)
        for a, out in it:
            out[...] = a * a
        return it.operands[1]


def updating(x):
    out = np.ones(3)
    for element in np.nditer(out, op_flags=["readwrite"]):
        element *= x[0]
    return out


def stepping(x):
    it = np.nditer([x, None], flags=["buffered", "external_loop"])
    while not it.finished:
        it[1] = np.sin(it[0])
        it.iternext()
    return it.operands[1]


def reusing_a_result(x):
    out = filled(x)[..., 0]
    np.multiply(x[1], x[2], out=out)
    return out + 0


IDIOMS = {
    "nditer that allocates": allocating,
    "nditer that updates": updating,
    "nditer by steps": stepping,
    "ndenumerate": lambda x: np.array([a * a for _, a in np.ndenumerate(filled(x))]),
    "flat as an operand": lambda x: np.sum(filled(x).flat) + np.array(filled(x).flat),
    "a copy of flat": lambda x: filled(x).flat.copy(),
    "chkfinite": lambda x: np.asarray_chkfinite(filled(x)),
    "poly1d": lambda x: np.polyint(np.poly1d(x) * np.poly1d(x[:2])).coeffs,
    "records": lambda x: np.rec.fromarrays([x, x * x], names="a,b").b,
    "out with no axes": reusing_a_result,
    "a class as dtype": lambda x: np.subtract(x, 1, dtype=np.dtypes.Float64DType),
    "memory shared with a list": lambda x: x * (2 + np.may_share_memory(x, [x[0]])),
    "solve1": lambda x: _umath_linalg.solve1(x.reshape(2, 2), x[:2], signature="dd->d"),
    "cho_factor": lambda x: scipy.linalg.cho_factor(x.reshape(2, 2) + 3 * np.eye(2))[0],
}


@pytest.mark.parametrize("fn", IDIOMS.values(), ids=IDIOMS)
def test_idioms(fn):
    check(fn)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="out=... is new in 2.3")
def test_an_ellipsis_as_out_gives_an_array():
    def fn(x):
        out = np.multiply(x[0], x[1], out=...)
        np.add(out, x[2], out=out)
        return out

    check(fn)


ON_SUBCLASSES = {
    "inv": np.linalg.inv,
    "det": np.linalg.det,
    "eigenvalues": lambda a: np.linalg.eigh(a)[0],
    "qr": lambda a: np.linalg.qr(a).R,
    "fft": lambda a: np.fft.fft(a).real,
    "einsum": lambda a: np.einsum("ij,jk", a, a),
    "interp": lambda a: np.interp([0.5], [0, 1], a[0]),
    "convolve": lambda a: np.convolve(a[0], a[1]),
    "linspace": lambda a: np.linspace(a[0], a[1], 3),
    "median": lambda a: np.median(a, axis=0),
    "percentile": lambda a: np.percentile(a, 30, axis=0),
    "choose": lambda a: np.choose([0, 1], a),
    "cross": lambda a: np.cross(a.ravel()[:3], [1.0, 2.0, 4.0]),
    "matrix": lambda a: np.asmatrix(a).I,
}


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("fn", ON_SUBCLASSES.values(), ids=ON_SUBCLASSES)
def test_functions_of_a_subclass_keep_the_gradient_and_the_class(fn):
    def with_the_class_checked(x):
        result = fn(square(x))
        assert type(result) is expected
        return result

    expected = type(fn(square(X)))
    check(with_the_class_checked)


def test_a_generated_wrapper_leads_to_followed_code():
    def start(self, x, scale):
        self.value = np.asarray(x) * float(scale)

    scope = {"start": start}
    exec("def __init__(self, x, scale=2):\n    return start(self, x, scale=scale)", scope)
    model = type("Model", (), {"__init__": scope["__init__"]})

    def called(x):
        scope["__init__"](holder := types.SimpleNamespace(), x)
        return holder.value

    check(called)
    check(lambda x: model(x, x[0]).value)


def test_a_tracked_value_in_a_buffer_of_nditer_is_refused():
    def fn(x):
        out = np.ones((2, 4))[:, ::2].T
        with np.nditer(out, ["buffered", "external_loop"], ["readwrite"], order="C") as it:
            for part in it:
                part[...] = x[0]
        return np.nansum(out)

    with pytest.raises(TypeError, match="nditer cannot pass"):
        ag.grad(fn)(X)


def test_a_buffer_with_tracked_values_is_not_pickled():
    with pytest.raises(TypeError, match="dumps"):
        ag.grad(lambda x: np.nansum(pickle.loads(pickle.dumps(filled(x)))))(X)


def test_a_round_trip_through_text_warns():
    with pytest.warns(ag.GradientWarning, match="text and back"):
        ag.grad(lambda x: x[1] * float(str(x[0])))(X)
    ag.grad(lambda x: x[1] * float(f"{x[0] / 3:.2f}"))(X)  # Rounding has no derivative to lose.


@pytest.mark.parametrize(
    ("fn", "name"),
    [
        (lambda x: scipy.linalg.lapack.dgeqrf(x.reshape(2, 2))[0], "dgeqrf"),
        (lambda x: scipy.linalg.lapack.dgeqrf(filled(x).reshape(2, 2))[0], "dgeqrf"),
        (lambda x: scipy.linalg.lapack.dgeqrf(square(x))[0], "dgeqrf"),
    ],
)
def test_the_error_names_the_compiled_routine(fn, name):
    with pytest.raises(TypeError, match=f"{name}, which cannot be followed"):
        ag.grad(lambda x: np.nansum(fn(x)))(X)


def test_the_error_names_the_call_into_a_package_and_its_remedies_work():
    def distance(x):
        return np.linalg.norm(scipy.linalg.qz(np.eye(4), np.diag(x))[1])

    length = distance(X)
    with pytest.raises(TypeError, match=r"this call into scipy:\n.*linalg.qz\(np"):
        ag.grad(distance)(X)
    np.testing.assert_allclose(
        ag.grad(lambda x: x[0] * distance(ag.stop_gradient(x)))(X)[0], length
    )
    with_rule = ag.primitive(distance)
    with_rule.bprop(lambda x, out, g: g * x / length)
    np.testing.assert_allclose(ag.grad(with_rule)(X), X / length)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (np.ma.array(x, mask=[0, 1, 0]) ** 2).sum(),
        lambda x: np.ma.masked_less(x * x, 0.2).mean(),
        lambda x: np.sum(np.ma.array([1.0, 2.0, 3.0], mask=[0, 0, 1]) * x),
        lambda x: np.sum(np.ma.log(x).filled(0.0) * x),
    ],
)
def test_masked_arrays_keep_their_meaning(f):
    x = np.array([0.3, -0.7, 1.1])
    slopes = [(f(x + h) - f(x - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(ag.grad(f)(x), slopes, atol=1e-7)


def test_a_vectorized_function_may_return_a_buffer():
    def square(x):
        out = np.zeros(())
        out[()] = x * x
        return out

    assert ag.grad(np.vectorize(square, "d"))(np.array([1.0, 3.0])).tolist() == [2, 6]
