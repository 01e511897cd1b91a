"""Where arrays are, bad input, and CuPy's own functions on a Tensor."""

import copy
import pickle
import sys

import cupy
import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from autograd.scipy import linalg, special
from tests.gpu.checks import (
    GPU,
    STANDIN,
    assert_same,
    at_most,
    check_on_gpu,
    gpu,
    host,
    standin_only,
    two_devices,
)
from tests.sourceless import sourceless

X = np.array([0.5, -1.0, 2.0])
MIXES = {
    "multiply": lambda a, b: a * b,
    "subtract": lambda a, b: b - a,
    "matmul": lambda a, b: a @ b,
    "concatenate": lambda a, b: np.concatenate([a, b]),
    "where": lambda a, b: np.where(a > 0, a, b),
    "less": lambda a, b: np.sum(a) * (a < b),
    "setitem": lambda a, b: a.__setitem__(slice(None), b),
}
WAYS = {
    "eager": lambda f: lambda a, b: f(ag.Tensor(a), b),
    "grad": ag.grad,
    "both": lambda f: ag.grad(f, (0, 1)),
    "jvp": lambda f: lambda a, b: ag.jvp(lambda a: f(a, b), (a,), (a,)),
    "jit": lambda f: ag.jit(ag.grad(f)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", MIXES)
@pytest.mark.parametrize("other", ["cpu", pytest.param("cuda:0", marks=two_devices)])
def test_mixing_names_the_op_both_places_and_the_remedy(name, way, other):
    pair = gpu(X), X if other == "cpu" else gpu(X, 0)
    for a, b in (pair, pair[::-1]):
        with pytest.raises(ValueError, match=r"\.to\(") as raised:
            WAYS[way](MIXES[name])(a, b)
        assert all(word in str(raised.value) for word in (name, GPU, other))


def test_a_seed_or_a_hooks_result_in_another_place_is_refused():
    with pytest.raises(ValueError, match=f"{GPU}.*cpu"):
        ag.vjp(np.sin, gpu(X))[1](X)
    with pytest.raises(ValueError, match=f"{GPU}.*cpu"):
        ag.jvp(np.sin, (gpu(X),), (X,))

    def hooked(x):
        x.register_hook(lambda g: X)
        return x.sum()

    with pytest.raises(ValueError, match=f"hook.*{GPU}.*cpu"):
        ag.grad(hooked)(gpu(X))


def test_numbers_indices_and_masks_follow_the_data():
    def fn(x):
        y = x[[0, 2, 2]] * np.float32(2) + np.array(0.5) * x[np.array([1])]
        y[np.array([True, False, True])] *= 3
        return np.where(np.array([True, False, True]), y, np.float64(1)) + np.sum(x)

    check_on_gpu(fn, [X])
    with pytest.raises(IndexError, match="out of bounds"):
        ag.Tensor(gpu(X))[None, [0, 3]]


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("scale", [2.0, np.float64(2), np.array(2.0)])
def test_the_gradient_of_a_host_number_is_on_the_host(wrap, scale):
    fn = wrap(ag.grad(lambda s, x: np.sum(np.sin(s * s * x) + s), (0, 1)))
    for _ in range(2):
        to_scale, to_x = fn(scale, gpu(X))
        assert isinstance(to_scale, np.ndarray | np.float64)
        assert_same([to_scale[()], to_x], fn(scale, X))


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "jit"])
def test_moves_are_differentiable(wrap):
    def fn(x, there=GPU, elsewhere="cuda"):
        y = np.sin(x.to(there))
        z = np.cos(y.to(elsewhere)) * y.to(elsewhere)
        return np.sum((z.to(there) * y + y).to("cpu") * x)

    expected = ag.hessian(lambda x: fn(x, "cpu", "cpu"))(X)
    compiled = wrap(ag.hessian(fn))
    for _ in range(2):
        with at_most():
            found = compiled(X)
        np.testing.assert_allclose(found, expected)


def test_a_tensor_says_where_it_is_and_stays_if_it_is_there():
    t = ag.Tensor(X).to(GPU)
    assert t.device == GPU and t.to(GPU) is t and "0.5" in repr(t)
    assert ag.Tensor(X).to("cuda").device == "cuda:0"
    with pytest.raises(ValueError, match="no 'cuda:99'"):
        t.to("cuda:99")


def test_a_parameter_keeps_its_device():
    w = ag.Parameter(gpu(X), "w")
    w.assign(X * 2)
    w -= 1
    w[0] = 5
    assert_same([w, copy.deepcopy(w), w.clone()], [np.array([5, -3, 3.0])] * 3)
    assert pickle.loads(pickle.dumps(w)).device.startswith("cuda")


def test_without_a_driver_it_says_what_to_install(monkeypatch):
    def fail():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    with pytest.raises(RuntimeError, match="install NVIDIA's driver"):
        ag.Tensor(X).to("cuda")


@pytest.mark.parametrize(
    "use",
    [
        lambda x: ag.Tensor(X).to("cuda"),
        lambda x: abs(ag.Tensor(x)),
        lambda x: ag.Parameter(x) * 2,
        ag.grad(np.sum),
        lambda x: ag.jvp(np.sin, (x,), (x,)),
        ag.vmap(np.sin),
        ag.jit(lambda x: x * 2),
        special.softmax,
    ],
)
def test_an_older_cupy_is_refused_with_the_remedy(use, monkeypatch):
    x = gpu(X, 0)
    monkeypatch.setattr(cupy, "__version__", "13.6.0")
    with pytest.raises(RuntimeError, match=r"CuPy 14 or later.*13\.6\.0.*pip install --upgrade"):
        use(x)
    np.testing.assert_array_equal(ag.jit(ag.grad(lambda x: x @ x))(X), 2 * X)  # the host is fine


@standin_only
@pytest.mark.parametrize("compiled", [False, True])
def test_running_out_of_memory_at_any_point_leaves_the_engine_usable(compiled, native):
    w, x = ag.Parameter(gpu(X)), gpu(X)

    def step(x):
        g = ag.grad(lambda: np.sum(np.tanh(w * x)[1:] ** 2), w)()
        w.assign(w - 0.1 * ag.Tensor(g))

    run = ag.jit(step) if compiled else step
    for _ in range(3):  # tracing, compiling, and running what was compiled
        before = w.data.get()
        for allowed in range(1000):
            STANDIN.STATE.allocations_left = allowed
            try:
                with at_most():
                    run(x)
                break
            except MemoryError:
                np.testing.assert_array_equal(w.data.get(), before)
                assert cupy.cuda.Device().id == 0
            finally:
                STANDIN.STATE.allocations_left = float("inf")
        assert allowed > 0
        assert_same(w, before - 0.1 * ag.grad(lambda v: np.sum(np.tanh(v * X)[1:] ** 2))(before))
    assert not compiled or run.cache_info().hits


def test_cupys_ufuncs_take_a_tensor():
    def fn(xp, x, c):
        y = xp.where(c > 0, xp.exp(x), 0.5)
        xp.add(y, xp.maximum(c, x), out=y)
        return y + c * x + c @ x

    found = ag.grad(lambda x, c: fn(cupy, x, c), 0)(*gpu([X, X[::-1].copy()], 0))
    np.testing.assert_allclose(found.get(), ag.grad(lambda x: fn(np, x, X[::-1]))(X))


@standin_only
def test_the_real_cupy_hands_its_functions_to_a_tensor():
    """It asks the operands before it touches a device, so a Tensor on the host will do."""
    real = STANDIN.real

    def fn(xp, x):
        return xp.sum(xp.where(ag.Tensor(X > 0), xp.multiply(xp.tanh(x), xp.mean(x)), 0.5))

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", real)
        found = ag.grad(lambda x: fn(real, x))(X)
        with pytest.raises(TypeError):
            ag.grad(sourceless(lambda x: real.matmul(x, x)))(X)
        assert ag.grad(lambda x: real.matmul(x, x))(X).tolist() == (2 * X).tolist()
    np.testing.assert_array_equal(found, ag.grad(lambda x: fn(np, x))(X))


@standin_only
@pytest.mark.parametrize(
    "source",
    [
        "cupy.sum(cupy.exp(x) * cupy.where(x > 0, x, 1))",
        "np.tanh(x).astype(cupy.float32)",
        "cupyx.scipy.special.erf(x)",
    ],
)
def test_jit_compiles_a_function_that_names_the_real_cupy(source, monkeypatch):
    """Guards look at the types of CuPy's objects, so this needs the real ones."""
    cupyx = STANDIN.real_cupyx
    fn = eval(f"lambda x: {source}", {"np": np, "cupy": STANDIN.real, "cupyx": cupyx})
    for module in (STANDIN.real, cupyx, cupyx.scipy, cupyx.scipy.special):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    compiled = ag.jit(fn)
    for x in (X, -X):
        np.testing.assert_allclose(compiled(ag.Tensor(x)), fn(ag.Tensor(x)))
    assert compiled.cache_info().hits == 1


@standin_only
@pytest.mark.parametrize(
    "source",
    [
        "cupy.random.normal(size=3)",
        "cupy.cuda.Stream()",
        "cupy.cuda.runtime.deviceSynchronize()",
        "cupy.get_array_module(x)",  # which takes a Tensor for a host array
        "kernel(x)",
    ],
)
def test_jit_does_not_compile_the_parts_of_cupy_that_a_trace_would_miss(source):
    names = {"cupy": STANDIN.real, "kernel": STANDIN.real.ElementwiseKernel("T x", "T y", "y = x")}
    with pytest.warns(UserWarning, match="eagerly"):
        ag.jit(eval(f"lambda x, used: {source} if used else x * 2", names))(X, False)


def test_jit_compiles_cupys_ufuncs():
    compiled = ag.jit(ag.grad(lambda x: np.sum(cupy.sin(x) * x)))
    for x in (X, -X):
        assert_same(compiled(gpu(x)), np.cos(x) * x + np.sin(x))
    assert compiled.cache_info().hits == 1


def test_a_plain_array_times_a_parameter_is_a_tensor():
    w, x = ag.Parameter(gpu(X)), gpu(X)
    assert isinstance(x @ w, ag.Tensor) and isinstance(x * w, ag.Tensor)
    assert_same([x @ w, np.matmul(x, w), x * w], [X @ X, X @ X, X * X])


def test_only_an_untracked_tensor_converts():
    t = ag.Tensor(gpu(X, 0))
    assert t.__cuda_array_interface__["data"][0] == t.data.data.ptr == cupy.asarray(t).data.ptr
    assert not hasattr(ag.Tensor(X), "__cuda_array_interface__")
    assert ag.grad(lambda t: cupy.asarray(t).sum())(t.data).get().tolist() == [1] * len(X)
    for convert in (sourceless(lambda t: cupy.asarray(t)), lambda t: t.__cuda_array_interface__):
        with pytest.raises(TypeError, match="stop_gradient"):
            ag.grad(convert)(t.data)
    with pytest.raises(TypeError, match=r"\.to\('cpu'\)"):
        np.asarray(t)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.where(True, x, 0),
        lambda x: np.fmin.accumulate(x),
        lambda x: np.append(x, 1.0),
        lambda x: special.logsumexp(x, b=2.0),
        lambda x: linalg.block_diag(x, x),
    ],
)
def test_calls_that_cupy_would_refuse(fn):
    check_on_gpu(fn, [X], order=1)


def test_new_arrays_follow_like():
    def fn(x):
        y = anp.zeros(3, like=x) + np.full_like(x, 2) + np.eye(3, like=x)[0] + np.arange(3, like=x)
        y[1:] = x[:2] * y[1:]
        return y + anp.array([x[0], 1.0, x[2]])

    check_on_gpu(fn, [X])


def test_the_last_of_several_writes_wins():
    rows, columns = np.array([[1], [0], [1]]), np.array([2, -1, 0])

    def fn(x, v):
        y, z = x * 1, x * 1
        y[rows, :, columns] = v
        z[:, [1, 1], 0] = v[:2, 0]
        return y, z

    rng = np.random.default_rng(0)
    check_on_gpu(fn, [rng.normal(size=(2, 2, 3)), rng.normal(size=(3, 3, 2))])


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u2", "f2", "f4", "c8"])
@pytest.mark.parametrize("ufunc", [np.add, np.maximum, np.minimum])
def test_at_takes_the_types_that_cupys_does_not(ufunc, dtype):
    if dtype == "c8" and ufunc is not np.add:
        return
    x, values = (np.array(each).astype(dtype) for each in ([0, -2, 3, 0], [4, -5, 0, 1]))
    if x.dtype.kind == "f":
        x[2] = values[3] = np.nan
    t = ag.Tensor(gpu(x))
    with at_most(waits=0):
        ufunc.at(t, [1, 1, 2, 0], gpu(values))
    with np.errstate(all="ignore"):
        ufunc.at(x, [1, 1, 2, 0], values)
    assert_same(t, x)


@pytest.mark.parametrize(
    "fn", [np.linalg.cholesky, np.linalg.inv, lambda a: np.linalg.solve(a, a[0, 0])]
)
def test_a_failed_factorisation_gives_no_plausible_numbers(fn):
    stack = np.array([[[2.0, 1], [1, 2]], [[1, 1], [1, 1]]])
    with at_most(waits=0):
        found = ag.value_and_grad(fn)(gpu(stack))
    for y in host(found):
        assert not np.isfinite(y[1]).all()
