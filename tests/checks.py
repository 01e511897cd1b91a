"""The properties that every op and every NumPy function must have, given a function and arrays.

The oracles are the same function on plain arrays, finite differences, and a Python loop.
"""

import warnings

import numpy as np

import autograd as ag
from autograd.core import trees
from autograd.testing import check_grads


def draw(rng, shape, dtype="float64", low=-2.0, high=2.0, strided=False):
    x = rng.uniform(low, high, shape)
    if np.dtype(dtype).kind == "c":
        x = x + 0.15j * (high - low) * rng.uniform(0.2, 1, shape) * rng.choice([-1, 1], shape)
    x = np.asarray(x, dtype)
    if strided and x.ndim:
        wide = np.zeros([2 * n for n in x.shape], dtype, order="F")
        wide = wide[(slice(None, None, -2),) * x.ndim]
        wide[...] = x
        return wide
    return x


def is_floating(x):
    return isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc"


def plain(tree):
    return [np.asarray(x) for x in trees.flatten(tree)[0]]


def assert_same(found, expected, rtol=None):
    """The same leaves, shapes and dtypes, and values that differ by rounding at most."""
    found, expected = plain(found), plain(expected)
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    for a, b in zip(found, expected, strict=True):
        if b.dtype.kind not in "fc":
            np.testing.assert_array_equal(a, b)
            continue
        tolerance = rtol or 2000 * np.finfo(b.dtype).eps
        scale = np.abs(b[np.isfinite(b)]).max(initial=0.1)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * scale)


def floating_outputs(fn):
    def outputs(*xs):
        leaves = trees.flatten(fn(*xs))[0]
        return [y for y in leaves if hasattr(y, "dtype") and y.dtype.kind in "fc"]

    return outputs


def copies(xs):
    return [x.copy() for x in xs]


def like(rng, xs):
    return [draw(rng, np.shape(x), x.dtype) for x in xs]


def check_forward(fn, xs):
    """Untracked and tracked Tensors give NumPy's values and dtypes, and change no argument."""
    before, expected = copies(xs), fn(*copies(xs))
    assert_same(fn(*map(ag.Tensor, xs)), expected)
    assert_same(ag.jvp(fn, xs, xs)[0], expected)
    assert_same(ag.vjp(lambda *ts: (0.0, fn(*ts)), *xs, has_aux=True)[2], expected)
    assert_same(xs, before, rtol=1e-300)


def derivatives(fn, xs, seed=0):
    """A function of `xs` that gives the values, a pushforward and a pullback, to compare whole."""
    fn, rng = floating_outputs(fn), np.random.default_rng(seed)
    vs, us = like(rng, xs), like(rng, fn(*copies(xs)))

    def everything(*at):
        return (ag.jvp(fn, at, vs), ag.vjp(fn, *at)[1](us)) if us else ()

    return everything, vs, us


def check_adjoint(fn, xs):
    """<u, J v> = <J' u, v>, with each derivative of its own value's shape and dtype."""
    everything, vs, us = derivatives(fn, xs)
    if us:
        (ys, pushed), pulled = everything(*xs)
        kinds = [(np.shape(x), x.dtype) for x in (*ys, *xs)]
        assert [(d.shape, d.dtype) for d in (*pushed, *pulled)] == kinds
        terms = [np.ravel(u * t).real for u, t in zip(us, pushed, strict=True)]
        others = [np.ravel(-g * v).real for g, v in zip(pulled, vs, strict=True)]
        both = np.concatenate(terms + others)
        eps = max(np.finfo(x.dtype).eps for x in (*xs, *us))
        assert abs(both.sum()) <= 2000 * eps * (np.abs(both).sum() + 0.1)


def check_derivatives(fn, xs, order=2):
    """Both modes and their nestings equal finite differences; single precision equals double."""
    if not floating_outputs(fn)(*copies(xs)):
        return
    if all(np.finfo(x.dtype).bits == 64 for x in xs):
        check_grads(fn, xs, order)
        return
    wide = [x.astype(np.result_type(x, np.float64)) for x in xs]
    found, expected = plain(derivatives(fn, xs)[0](*xs)), plain(derivatives(fn, wide)[0](*wide))
    assert_same(found, [b.astype(a.dtype) for a, b in zip(found, expected, strict=True)], 2e-3)


def check_vmap(fn, xs, seed=0):
    """Batching some of the arguments equals a loop, also over derivatives and under them."""
    rng = np.random.default_rng(seed)
    mapped = rng.random(len(xs)) < 0.6
    mapped[rng.integers(len(xs))] = True
    axes = tuple(
        int(rng.integers(x.ndim + 1)) if m else None for x, m in zip(xs, mapped, strict=True)
    )
    scales = (1, 0.97, 0.94)
    batch = [
        x if axis is None else np.stack([x * scale for scale in scales], axis)
        for x, axis in zip(xs, axes, strict=True)
    ]

    def looped(f):
        def loop(*args):
            def example(k):
                pairs = zip(args, axes, strict=True)
                return [
                    (x if a is None else x[(slice(None),) * a + (k, ...)]).copy() for x, a in pairs
                ]

            runs = [trees.flatten(f(*example(k)))[0] for k in range(len(scales))]
            return [np.stack(parts) for parts in zip(*runs, strict=True)]

        return loop

    def on_tensors(*args):  # so that an argument that is not mapped takes batched writes
        return fn(*[ag.Tensor(x) if isinstance(x, np.ndarray) else x for x in args])

    assert_same(ag.vmap(on_tensors, axes)(*batch), looped(fn)(*batch))
    everything = derivatives(fn, xs)[0]
    assert_same(ag.vmap(everything, axes)(*batch), looped(everything)(*batch))
    batched = derivatives(ag.vmap(on_tensors, axes), batch)[0]
    assert_same(batched(*batch), derivatives(looped(fn), batch)[0](*batch))


def check_masks(fn, xs, seed=0):
    """Discarding outputs gives the gradient that zero seeds give, so no mask hides a live one."""
    fn, rng = floating_outputs(fn), np.random.default_rng(seed)
    us = like(rng, fn(*copies(xs)))
    masks = [rng.random(u.shape) < 0.4 for u in us]
    if not us:
        return

    def selected(*at):
        # The first step drops whatever arrives marked as discarded.
        at = [np.where(True, x, 0) * 1 for x in at]
        return [np.where(mask, y, 0) for mask, y in zip(masks, fn(*at), strict=True)]

    expected = ag.vjp(fn, *xs)[1]([np.asarray(u * mask) for u, mask in zip(us, masks, strict=True)])
    # Under a second transform no mask is skipped for the values being finite.
    assert_same(ag.jvp(lambda *at: ag.vjp(selected, *at)[1](us), xs, xs)[0], expected)
    assert_same(ag.vjp(selected, *xs)[1](us), expected)


def check_jit(fn, xs):
    """Compiled, it gives the same at the traced point and at another, inside and around grad."""
    everything = derivatives(fn, xs)[0]
    compiled, around = ag.jit(fn), ag.jit(everything)
    with warnings.catch_warnings():
        # Only the ops may be the cause. If the test's own code is, nothing has been checked.
        warnings.filterwarnings("ignore", "jit.* runs eagerly.*(on the data|opaque|object array)")
        inside = derivatives(compiled, xs)[0]
        for at in (xs, [x * 0.97 for x in xs]):
            at = [np.asarray(x) for x in at]
            assert_same(compiled(*copies(at)), fn(*copies(at)))
            expected = everything(*at)
            assert_same(around(*at), expected)
            assert_same(inside(*at), expected)
    return compiled.cache_info()


def check_function(fn, *xs, order=2, batches=True):
    """Everything above. `batches` is False only where the result's shape depends on the values."""
    xs = list(xs)
    check_forward(fn, xs)
    check_adjoint(fn, xs)
    check_derivatives(fn, xs, order)
    check_masks(fn, xs)
    check_jit(fn, xs)
    if batches:
        check_vmap(fn, xs)
