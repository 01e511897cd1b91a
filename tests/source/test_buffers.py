"""Plain arrays that take tracked writes, as compiled code, the tape and the collector see them."""

import copy
import functools
import gc
import threading

import numpy as np
import pytest
import scipy.linalg.blas
import scipy.ndimage

import autograd as ag
from autograd.engine.mutation.loans import LOANS
from autograd.engine.mutation.shadows import SHADOWS
from tests import checks
from tests.memory import peak_bytes
from tests.sourceless import sourceless

X = np.array([0.3, -0.7, 1.1])
N = 10_000  # This many doubles are too many for the tape to copy at once.


def test_compiled_code_sees_an_ordinary_array_in_a_part_with_no_tracked_value():
    def f(x):
        buffer = np.ones(6)
        buffer[:3] = x
        np.random.default_rng(0).random(out=buffer[3:])
        smooth = scipy.ndimage.uniform_filter1d(buffer[3:], 2)
        return buffer[:3] @ smooth + scipy.linalg.blas.dnrm2(buffer[3:]) * buffer[0]

    checks.assert_same(ag.grad(f)(X), np.array([f(row) - f(0 * row) for row in np.eye(3)]))


def test_an_array_is_ordinary_again_once_constants_have_replaced_its_tracked_values():
    def f(x):
        buffer = np.zeros(3)
        buffer[:] = x
        total = buffer.sum()
        buffer[:] = [3.0, 0.0, 4.0]
        assert sourceless(lambda a: a.__class__.__name__ == "ndarray")(buffer)
        return total * scipy.linalg.blas.dnrm2(buffer) + len(buffer.tobytes())

    assert ag.grad(f)(X).tolist() == [5, 5, 5]


def test_compiled_code_may_overwrite_tracked_values():
    def f(x):
        buffer = np.zeros(3)
        buffer[:] = x
        np.random.default_rng(0).random(out=buffer[1:])
        return buffer.sum()

    assert ag.grad(f)(X).tolist() == [1, 0, 0]


class Holder:
    def __init__(self, array):
        self.array = array


READS = {
    "sum": lambda holder: holder.array.sum(),
    "element": lambda holder: float(holder.array[1]),
    "nansum": lambda holder: np.nansum(holder.array),
    "branch": lambda holder: 2.0 if holder.array[0] > 0 else 3.0,
    "argmax": lambda holder: float(np.argmax(holder.array)),
    "fmax": lambda holder: np.fmax(holder.array, 0).sum(),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("way", ["argument", "closure", "method", "primitive"])
def test_code_that_is_not_followed_is_loud_if_it_can_read_a_tracked_element(read, way):
    holder, unseen = Holder(np.zeros(3)), sourceless(read)
    calls = {
        "argument": lambda: unseen(holder),
        "closure": sourceless(lambda: unseen(holder)),
        "method": unseen.__get__(holder),
        "primitive": lambda: ag.primitive(lambda c: c * read(holder))(1.0),
    }

    def f(x):
        holder.array[:] = x
        return x[0] * calls[way]()

    with pytest.raises((TypeError, ag.GradientWarning), match="tracked values"):
        ag.grad(f)(X)
    checks.assert_same(holder.array, X)


def test_a_thread_that_the_function_starts_is_right_or_loud():
    def f(x):
        buffer, found = np.zeros(3), []
        buffer[:] = x
        thread = threading.Thread(target=lambda: found.append(np.sum(buffer * buffer)))
        thread.start()
        thread.join()
        return found[0]

    checks.assert_same(ag.grad(f)(X), 2 * X)


def _assign(a, key, value):
    a[key] = value


def _scale(a):
    a *= 3


def _scale_a_view(a):
    a[::2] *= 3


def _assign_real(a):
    a.real = 5


def _assign_flat(a):
    a.flat = 5


def _iterate(a):
    for row in a.reshape(2, -1):
        row[37] = 5


def _nditer(a):
    for element in np.nditer(a[37:39], op_flags=["readwrite"]):
        element[...] = 5


CHANGES = {
    "element": lambda a: _assign(a, 37, 5),
    "slice": lambda a: _assign(a, slice(37, 39), 5),
    "mask": lambda a: _assign(a, np.arange(N) == 37, 5),
    "view": lambda a: _assign(a.reshape(100, -1).T, (37, 1), 5),
    "bytes": lambda a: _assign(a.view(np.uint64), 37, 0),
    "flat": lambda a: _assign(a.flat, 37, 5),
    "memoryview": lambda a: _assign(memoryview(a), 37, 5.0),
    "__setitem__": lambda a: a.__setitem__(37, 5),
    "__imul__": lambda a: a[37:39].__imul__(3),
    "*=": _scale,
    "*= of a view": _scale_a_view,
    ".real": _assign_real,
    ".flat": _assign_flat,
    "rows": _iterate,
    "nditer": _nditer,
    "out=": lambda a: np.sin(a[37:39], out=a[37:39]),
    "positional out": lambda a: np.add(a[37:39], 1, a[37:39]),
    "reduce": lambda a: np.add.reduce(np.ones((2, 2)), 0, None, a[37:39]),
    "cumsum": lambda a: np.ones(2).cumsum(out=a[37:39]),
    "dot": lambda a: np.dot(np.eye(2), np.ones(2), a[37:39]),
    "clip": lambda a: a[37:39].clip(5, 6, a[37:39]),
    "at": lambda a: np.add.at(a, [37], 5),
    "copyto": lambda a: np.copyto(a[37:39], 5),
    "put": lambda a: np.put(a, 37, 5),
    ".put": lambda a: a.put(37, 5),
    "putmask": lambda a: np.putmask(a, np.arange(N) == 37, 5),
    "fill": lambda a: a[37:39].fill(5),
    "fill_diagonal": lambda a: np.fill_diagonal(a[37:41].reshape(2, 2), 5),
    "sort": lambda a: a[37:47].sort(),
    "partition": lambda a: a[37:47].partition(5),
    "median": lambda a: np.median(a[37:47], overwrite_input=True),
    "byteswap": lambda a: a[37:39].byteswap(True),
    "random": lambda a: np.random.default_rng(0).random(out=a[37:39]),
    "shuffle": lambda a: np.random.default_rng(0).shuffle(a[37:47]),
    "legacy shuffle": lambda a: np.random.RandomState(0).shuffle(a[37:47]),
    "blas": lambda a: scipy.linalg.blas.dscal(3.0, a[37:39]),
    "ndimage": lambda a: scipy.ndimage.uniform_filter1d(np.ones(2), 2, output=a[37:39]),
    "no source": sourceless(lambda a: a.__setitem__(37, 5)),
}


def data():
    return np.cos(np.arange(N))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_large_array_may_be_changed_after_an_op_has_used_it(change):
    def f(x):
        a = data()
        y = x * a
        change(a)
        assert not np.array_equal(a, data())
        return y.sum()

    checks.assert_same(ag.grad(f)(np.ones(N)), data())


@ag.primitive
def _product(x, a):
    return x * a


_product.bprop(lambda x, a, out, dout: (dout * a, dout * x))

USES = {
    "product": lambda x, a: x * a,
    "matmul": lambda x, a: x.reshape(1, -1) @ a.reshape(-1, 1),
    "einsum": lambda x, a: np.einsum("i,i", x, a),
    "reversed": lambda x, a: x[::-1] * a[::-1],
    "where": lambda x, a: np.where(a > -2, x, 0) * a,
    "twice": lambda x, a: (x * a + a * x) / 2,
    "stacked": lambda x, a: np.prod(np.stack([x, a]), axis=0),
    "converted": lambda x, a: x * np.asarray(ag.Tensor(a)),
    "copy of a Tensor": lambda x, a: x * copy.copy(ag.Tensor(a)),
    "primitive": _product,
    "jit": ag.jit(lambda x, a: x * a),
    "jit by closure": lambda x, a: ag.jit(lambda y: y * a)(x),
    "vmap": lambda x, a: ag.vmap(np.multiply)(x, a),
    "jvp": lambda x, a: ag.jvp(lambda y: y * y / 2, (x,), (a,))[1],
    "jvp at the array": lambda x, a: ag.jvp(lambda y: y * y / 2, (a,), (x,))[1],
    "grad": lambda x, a: ag.grad(lambda y: np.sum(y * y * a) / 2)(x),
    "grad at the array": lambda x, a: ag.grad(lambda y: np.sum(y * y * x) / 2)(a),
    "recompute": ag.recompute(lambda x, a: x * a),
    "buffer": lambda x, a: np.multiply(x, a, out=np.zeros(N)),
}


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_large_array_may_be_changed_after_any_kind_of_use(use):
    def f(x):
        a = data()
        y = use(x, a)
        a[37] = 5
        return y.sum()

    x = np.ones(N)
    for gradient in (ag.grad(f), ag.jit(ag.grad(f)), ag.grad(ag.jit(f)), ag.grad(ag.recompute(f))):
        checks.assert_same(gradient(x), data())
    checks.assert_same(ag.jvp(ag.grad(lambda x: f(x) ** 2 / 2), (x,), (x,))[1], data() * f(x))


def test_a_large_array_may_be_changed_between_the_uses_of_a_pullback():
    def f(x):
        a = data()
        pull = ag.vjp(lambda y: y * a, x)[1]
        first = pull(x)[0]
        a[37] = 5
        return np.sum(first + pull(x)[0])

    checks.assert_same(ag.grad(f)(np.ones(N)), 2 * data())


def test_recompute_is_loud_if_an_array_that_it_reads_by_closure_has_changed():
    def f(x):
        a = data()
        y = ag.recompute(lambda y: y * a)(x)
        a[37] = 5
        return y.sum()

    with pytest.raises(RuntimeError, match="as an argument"):
        ag.grad(f)(np.ones(N))


@pytest.mark.parametrize("size", [10, N])
def test_an_argument_may_be_written_to_the_array_that_it_came_from(size):
    expected, ones = data()[:size], np.ones(size)

    def f(y, positions):
        tail, total = y[1:], np.sum(y * y)
        positions[:] = y
        return total + np.sum(positions**2) + np.sum(tail**2) + y[0] ** 2

    derivatives = [
        (lambda fn, x: ag.grad(fn)(x), 6 * expected),
        (lambda fn, x: ag.jvp(fn, (x,), (ones,))[1], 6 * expected.sum()),
        (lambda fn, x: ag.jvp(ag.grad(fn), (x,), (ones,))[1], 6 * ones),
        (lambda fn, x: ag.grad(lambda y: ag.grad(fn)(y).sum())(x), 6 * ones),
    ]
    for derivative, slope in derivatives:
        x = expected.copy()
        for _ in range(2):
            checks.assert_same(derivative(functools.partial(f, positions=x), x), slope, 1e-10)
            checks.assert_same(x, expected)


def test_a_large_constant_that_never_changes_is_not_copied():
    matrix = np.ones((1000, 1000))

    def f(x):
        out = np.zeros(1000)
        out[:] = matrix @ x
        return out.sum()

    gradient = ag.grad(f)
    gradient(np.ones(1000))
    assert peak_bytes(lambda: gradient(np.ones(1000))) < matrix.nbytes / 4


def test_temporary_buffers_are_freed_as_the_loop_goes_on():
    def f(x, steps):
        total = 0.0
        for _ in range(steps):
            buffer = np.zeros(N)
            buffer[:3] = x
            total = total + buffer.sum()
        return total

    def peak(steps):
        return peak_bytes(lambda: ag.jvp(lambda x: f(x, steps), (X,), (X,)))

    peak(1)
    assert peak(200) < 2 * peak(5)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacfwd, ag.hessian, ag.jit])
@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
def test_nothing_is_left_in_the_tables_after_a_call(transform):
    work, large = np.zeros(3), data()

    def f(x):
        work[:] = x * np.sum(x[0] * large)
        return work @ work

    gc.collect()
    before = set(SHADOWS), set(LOANS)
    transform(f)(X)
    assert (set(SHADOWS), set(LOANS)) == before


def test_views_that_jit_returns_share_memory_and_it_still_compiles():
    def f(x):
        path = np.zeros((2, 3))
        path[0], path[1] = x, 2 * x
        return path, path[-1], path[:, 0]

    compiled = ag.jit(f)
    for _ in range(2):
        path, last, column = compiled(X)
        path[1, 0] = 9
        assert last[0] == column[1] == 9
    assert compiled.cache_info().hits == 1
