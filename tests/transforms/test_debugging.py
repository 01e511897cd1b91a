import inspect
import threading

import numpy as np
import pytest

import autograd as ag
from tests import checks

X = np.array([-1.0, 0.0, 4.0, -9.0])


def in_a_batch(f):
    return lambda x: ag.vmap(ag.grad(f))(np.stack([x * x + 1, x]))


DERIVATIVES = {
    "grad": ag.grad,
    "value_and_grad": ag.value_and_grad,
    "vjp": lambda f: lambda x: ag.vjp(f, x)[1](1.0),
    "jvp": lambda f: lambda x: ag.jvp(f, (x,), (np.ones_like(x),)),
    "jacrev": ag.jacrev,
    "jacfwd": ag.jacfwd,
    "hessian": ag.hessian,
    "grad of grad": lambda f: ag.grad(lambda x: np.sum(ag.grad(f)(x) ** 2)),
    "vmap of grad": in_a_batch,
    "jit of grad": lambda f: ag.jit(ag.grad(f)),
    "grad of jit": lambda f: ag.grad(ag.jit(f)),
    "recompute": lambda f: ag.grad(ag.recompute(f)),
}
ALL = {**DERIVATIVES, "jit": ag.jit, "vmap": lambda f: lambda x: ag.vmap(f)(x[None])}


def message(fn, *args):
    with pytest.raises(FloatingPointError) as caught, ag.debug_nans():
        fn(*args)
    return str(caught.value)


def line_of(fn, text):
    lines, start = inspect.getsourcelines(fn)
    k = next(k for k, line in enumerate(lines) if text in line)
    return f"{__file__}, line {start + k}: {lines[k].strip()}"


def late_root(x):
    harmless = np.where(x > 0, np.log(x), 0)
    y = np.sqrt(x)
    return np.sum(np.exp(y[2:]) * 2) + harmless.sum()


def steep_root(x):
    y = np.cbrt(x)
    return np.sum(y * 3)


def guarded(x):
    y = x * 1
    y[0] = np.log(x)[2]
    return np.sum(np.where(x > 0, np.sqrt(y), 0)) + np.nansum(np.sqrt(x - 0.5))


@pytest.mark.parametrize("name", ALL)
def test_blames_the_element_that_reaches_the_result(name):
    text = message(ALL[name](late_root), X)
    assert text.startswith("sqrt made nan") and line_of(late_root, "sqrt") in text
    assert "x = -9.0" in text and "log" not in text  # not the NaN at -1, which is sliced away


@pytest.mark.parametrize("name", DERIVATIVES)
def test_blames_a_rule_with_the_line_and_inputs_of_its_op(name):
    first, place, inputs, *_ = message(DERIVATIVES[name](steep_root), X).splitlines()
    assert "of cbrt made" in first and ("rule" in first or "order 2" in first)
    assert line_of(steep_root, "cbrt") in place and inputs.endswith("x = 0.0")


@pytest.mark.parametrize("name", ALL)
def test_is_quiet_about_discarded_values_and_changes_no_result(name):
    with np.errstate(all="ignore"):
        expected = ALL[name](guarded)(X)
    with ag.debug_nans():
        found = ALL[name](guarded)(X)
    checks.assert_same(found, expected)
    assert type(found) is type(expected)


def test_gives_the_index():
    assert "at index (3,)" in message(ag.grad(late_root), X).splitlines()[0]
    assert "at index (1, 3)" in message(in_a_batch(late_root), X).splitlines()[0]


def test_a_compiled_program_is_not_used_or_disturbed():
    compiled = ag.jit(ag.grad(late_root))
    expected = compiled(X * X + 1)
    assert "sqrt" in message(compiled, X)
    checks.assert_same(compiled(X * X + 1), expected)
    assert compiled.cache_info()[:3] == (1, 1, 0)


def test_an_overflow_that_only_the_gradient_shows():
    def sigmoid(x):
        e = np.exp(-x)
        return np.sum(1 / (1 + e))

    text = message(ag.grad(sigmoid), np.array([1.0, -800.0]))
    assert text.startswith("exp made inf at index (1,)") and "x = 800.0" in text
    assert "Then the backward rule of exp made nan" in text and "reaches a gradient" in text


def test_names_the_function_that_was_called():
    assert "numpy.corrcoef" in message(ag.grad(lambda x: np.corrcoef(x, x * 0)[0, 1]), X)
    assert "numpy.std" in message(ag.hessian(lambda x: x.std()), np.ones(2))


def test_names_inputs_that_were_not_finite():
    w = ag.Parameter([1.0, np.inf], name="w")
    assert "the weight 'w' was already inf" in message(ag.grad(lambda: np.sum(w * 2), w))
    data = {"rows": np.array([1.0, np.nan])}
    text = message(ag.grad(lambda x, d: x @ d["rows"]), np.ones(2), data)
    assert "args[1]['rows'] was already nan at index (1,)" in text and "matmul" in text
    assert "args[0] was already nan" in message(ag.grad(lambda x: x), np.nan)


def test_points_at_plain_numpy_code():
    def loss(w, data):
        features = np.log(data)
        return w @ features

    assert line_of(loss, "np.log") in message(ag.grad(loss), X, X)


def test_custom_rules_and_hooks_get_plain_arrays_and_are_blamed():
    @ag.primitive
    def double(x):
        return x * 2

    @double.bprop
    def rule(x, out, dout):
        assert type(x) is type(dout) is np.ndarray
        return dout / x

    def spoil(g):
        assert type(g) is np.ndarray
        return g * np.array([1, 1, np.nan, 1])

    def hooked(x):
        (y := x * 2).register_hook(spoil)
        return y.sum()

    text = message(ag.grad(lambda x: double(x).sum()), X)
    assert "double made inf at index (1,)" in text and line_of(rule, "dout / x") in text
    assert "spoil made nan at index (2,)" in message(ag.grad(hooked), X)
    hook = ag.hook_backward(lambda gs: (spoil(gs[0]),))
    assert "hook_backward made nan" in message(ag.grad(lambda x: hook(x).sum()), X)
    assert "double made -inf" in message(ag.grad(lambda x: double(x * 1e307)[3]), X)


def test_a_hook_that_repairs_the_gradient_keeps_it_quiet():
    w = ag.Parameter([0.0, 4.0])
    w.register_hook(lambda g: np.nan_to_num(g, posinf=7))
    with ag.debug_nans():
        assert ag.grad(lambda: np.sqrt(w).sum(), w)().tolist() == [7, 0.25]


def test_a_compiled_step_updates_its_weights_and_arguments():
    w = ag.Parameter([4.0, 1.0])

    @ag.jit
    def step(count):
        count += 1
        w.assign(w - 2 * ag.grad(lambda: np.sqrt(w).sum(), w)())

    count = np.zeros(1)
    with ag.debug_nans():
        step(count)
    assert w.data.tolist() == [3.5, 0] and count.tolist() == [1]
    assert "backward rule of sqrt" in message(step, count)


def test_aux_and_what_an_outer_transform_discards_are_not_checked():
    def with_aux(x):
        return x.sum(), np.log(x)

    with ag.debug_nans():
        assert np.isnan(ag.grad(with_aux, has_aux=True)(X)[1][0][0])
        assert np.isnan(ag.jit(ag.grad(with_aux, has_aux=True))(X)[1][0][0])
        outer = ag.grad(lambda x: ag.grad(lambda y: np.sqrt(y).sum())(x)[2])
        assert outer(X).tolist() == [0, 0, -1 / 32, 0]


def test_ends_with_its_block_and_stays_in_its_thread():
    found = []
    with ag.debug_nans(), ag.debug_nans():
        thread = threading.Thread(target=lambda: found.append(ag.grad(steep_root)(X)))
        thread.start()
        thread.join()
        pull = ag.vjp(steep_root, X)[1]
    message(ag.grad(steep_root), X)
    found += [ag.grad(steep_root)(X), pull(1.0)[0]]
    assert [type(g) is np.ndarray and g[1] for g in found] == [np.inf] * 3


def test_refuses_to_start_inside_a_transform():
    with pytest.raises(RuntimeError, match="around the outermost call"):
        ag.grad(ag.debug_nans()(np.sum))(X)


def test_a_ufunc_of_scipy_goes_by_its_public_name():
    special = pytest.importorskip("scipy.special")
    with ag.debug_nans(), pytest.raises(FloatingPointError, match=r"\.logit\b.* made nan"):
        ag.grad(special.logit)(2.0)
