"""Random programs that mix tracked and constant writes into plain arrays, through any view.

The oracles are the same program on plain values, and finite differences. Those are taken of a copy
of the program in which each narrow dtype is a double.
"""

import concurrent.futures
import itertools
import linecache
import os
import re
import warnings

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import autograd as ag
from autograd.source import twins

A = np.array([0.31, -0.72, 1.13])
SHAPES = [(), (1,), (3,), (3,), (4,), (5,), (0,), (3, 1), (2, 3), (3, 3), (0, 2), (2, 3, 2)]
DTYPES = [*["'f8'"] * 6, "'f4'", "'f2'", "'g'", "'c16'", "'c8'", "'>f8'", "'>c16'"]
RECORDS = ["[('p', 'f8'), ('q', 'f8')]", "[('n', 'i1'), ('p', 'f8'), ('q', 'f8', (2,))]"]


def _listed(text):
    return [item.strip() for line in text.splitlines() for item in line.split(" | ")]


BUFFERS = _listed(
    """np.zeros({shape}, {dtype}) | np.ones({shape}, {dtype}) | np.zeros({shape}, {dtype}, 'F')
    np.full({shape}, 0.4, {dtype}) | filled(np.empty({shape}, {dtype})) | ramp({shape}, {dtype})
    ramp((2, *{shape}), {dtype})[1, ...] | ramp((*{shape}, 2), {dtype})[..., 0]
    np.ones({shape}, {record})['p'] | np.frombuffer(bytearray(32)) | ramp({shape}, {dtype}).T"""
)
VIEWS = _listed(
    """y[{basic}] | y[{basic}] | y[{basic}] | y[{key}] | y.T | y.ravel() | y.ravel('K') | y.real
    y.reshape(-1) | y.reshape(y.shape[::-1]) | y.squeeze() | np.flip(y) | np.atleast_2d(y) | y.imag
    y.view() | np.asarray(y) | np.swapaxes(y, 0, -1) | y.diagonal() | np.split(y, [1])[1]
    np.broadcast_to(y, (2, *y.shape)) | sliding_window_view(y, 2, 0) | next(iter(y)) | [*y][-1]
    as_strided(y, y.shape[-1:], y.strides[-1:]) if y.size else y | np.expand_dims(y, 0)
    y.view(y.real.dtype) | y.astype(y.dtype, copy=False) | np.ascontiguousarray(y) | np.rot90(y)
    y.copy() | np.array(y) | y.flatten() | np.zeros_like(y) | y * 0.5 | np.moveaxis(y, 0, -1)
    (y / 2).ravel('K') | y.flatten('A') | np.copy(y) | y.reshape(-1, order='F')"""
)
VALUES = _listed(
    """0.75 | ramp(t.shape, 'f8') | a[{i}] | a[{i}] | np.sin(a[{i}]) | float(a[{i}] * a[0])
    a[{i}] * ramp(t.shape, 'f8') | np.resize(a, t.shape) | np.sin(np.sum(z).real) | z | z
    (a[{i}] * ramp(t.shape, 'f8')).tolist() | a[{i}] * (1 + 0.5j) | y[{key}] | z.flat[0]
    a[{i}] * ramp(t.shape[-1:], 'f8') | np.flip(t)"""
)
KEYED_WRITES = _listed(
    """y[{key}] = v | y[{key}] = v | y[{key}] = v | y[{key}] += v | y[{key}] *= np.cos(v)
    np.add.at(y, np.s_[{key}], v) | y.real[{key}] = v | y.imag[{key}] -= v"""
)
WRITES = _listed(
    """y[...] = v | y += v | y -= v | y *= np.cos(v) | y[1:] += y[:-1] | y[0], y[-1] = v, 0.5
    np.copyto(y, v) | np.copyto(y, v, where=mask(y)) | np.multiply(y, 0.5, out=y) | np.sin(v, y)
    np.add(y, v, out=y, where=mask(y)) | np.add(1, 2, out=y, where=mask(y)) | y.fill(v)
    np.put(y, [0, -1], v) | y.put(-1, v) | np.putmask(y, mask(y), v) | np.place(y, mask(y), v)
    y.flat[0] = v | y.flat[::2] = v | y.flat = v | y.flat[-1] += v | y.real = v | y.imag = v
    np.fill_diagonal(y, v) | np.cumsum(y[:] / 2, axis=0, out=y) | np.sum([y, y], axis=0, out=y)
    y.sort(axis=0) | y[[0, -1]] = y[[-1, 0]] | y[0], y[-1] = y[-1], y[0] | np.negative.at(y, 0)
    for row in y: row *= np.cos(v) | for i in np.ndindex(y.shape): y[i] = y[i] * 0.5 + a[0]
    for i, e in enumerate(y): y[i - 1] = e * a[1] | np.take(y * 2, [0], axis=0, out=y[:1])
    for e in np.nditer(y, op_flags=['readwrite']): e[...] = e * a[2] | y.clip(-0.613, 0.917, out=y)
    np.matmul(ramp((len(y), len(y)), 'f8') / 4, y, out=y) | np.concatenate([-y[::-1]], 0, y)"""
)
READS = _listed(
    """y | y[{key}] | y[{key}] | y.sum() | np.mean(y) | y.tolist() | y.item(0) | float(y.flat[-1])
    list(y) | list(y.flat) | sum(y) | [e for e in y.ravel()] | y.flat[1:] | y.take([0]) | -y
    np.array([y, y]) | np.concatenate([y, y]) | y.dot(y.T) | y @ y.T | np.einsum('...->...', y)
    np.where(mask(y), y, 0.5) | y.astype('c16') | y.conj() | y.cumsum() | np.outer(y, a)
    [p * q for p, q in zip(y, reversed(y))] | [p - q for p, *_, q in y] | complex(y[{key}])
    [e for _, e in np.ndenumerate(y)] | copy.deepcopy(y) | y.trace() | y.repeat(2) | y * a[0]
    np.vdot(y, y) | np.roll(y, 1) | y[...][()] | np.isnan(y) * 1.0 | (y != y) * 1.0"""
)
PRELUDE = """
import copy

def ramp(shape, dtype):
    return np.cos(np.arange(np.prod(shape, dtype=int)) + 0.4).reshape(shape).astype(dtype)

def filled(y):
    y[...] = 0.2
    return y

def mask(y):
    return np.arange(y.size).reshape(y.shape) % 3 != 1

def score(value):
    value = np.ravel(np.asarray(value, complex))
    return np.sum(np.sin(value.real + 0.7 * value.imag + np.arange(value.size)))
"""
_serials = itertools.count()


def loaded(source):
    """The names that `source` defines. It is registered as a notebook's cell is."""
    file = f"<buffers {next(_serials)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names = {"__name__": "program", "np": np, "as_strided": as_strided}
    names["sliding_window_view"] = sliding_window_view
    exec(compile(source, file, "exec"), names)
    return names


NAMES = loaded(PRELUDE)


def basic_key(rng, shape):
    items = []
    for n in shape[: rng.randint(0, len(shape)) or None]:
        slices = [":", "1:", ":-1", "::2", "::-1", "1::-1", "-1::-2", ":0"]
        items.append(str(rng.randrange(-n, n)) if n and rng.random() < 0.4 else rng.choice(slices))
    if rng.random() < 0.3:
        items.insert(rng.randint(0, len(items)), rng.choice(["None", "..."]))
    return ", ".join(items) or "()"


def any_key(rng, shape):
    if rng.random() < 0.5:
        return basic_key(rng, shape)
    fancy = "[0, -1] | [0, 0] | np.array([[-1], [0]]) | mask(y) | ..., [-1] | [0, -1], [-1, 0] | []"
    fancy += " | True | False | np.array(0) | [0], None, 1: | np.int32(-1) | np.nonzero(mask(y))"
    return rng.choice(_listed(fancy))


class Program:
    """The function `run(a)`. It makes the buffers `x`, and finds the workspaces `w` as a global."""

    def __init__(self, rng):
        self.rng, self.steps = rng, []
        self.workspaces = [self._buffer() for _ in range(rng.randint(0, 2))]
        self.steps.append(f"x = [*w, {self._buffer()}]")
        for _ in range(rng.randint(4, 16)):
            self._try(self._step(self._replayed(self.steps)))
        kinds = " ".join(self.workspaces + self.steps)
        self.precision = (
            2e-2 if "'f2'" in kinds else 2e-5 if re.search("'f4'|'c8'", kinds) else 1e-7
        )
        self.source = self._source()
        note(self.source)
        self.names = self._loaded(self.source)
        self.run, self.loss = self.names["run"], self.names["loss"]
        assert twins.is_followed(self.run) and twins.is_followed(NAMES["score"])

    def _buffer(self):
        choice = self.rng.choice
        return choice(BUFFERS).format(
            shape=choice(SHAPES), dtype=choice(DTYPES), record=choice(RECORDS)
        )

    def _step(self, x):
        rng = self.rng
        k, j = rng.randrange(len(x)), rng.randrange(len(x))
        shape, head, luck = np.shape(x[k]), f"y, z = x[{k}], x[{j}]\n", rng.random()
        fields = {"key": any_key(rng, shape), "basic": basic_key(rng, shape), "i": rng.randrange(3)}
        if luck < 0.05:
            return f"x.append({self._buffer()})"
        if luck < 0.3:
            return f"{head}x.append({rng.choice(VIEWS)})".format(**fields)
        # NumPy's `add.at` would write even to an array that is read-only.
        if luck < 0.45 or not x[k].flags.writeable:
            return f"{head}s = s + score({rng.choice(READS)})".format(**fields)
        write = rng.choice(rng.choice([KEYED_WRITES, WRITES]))
        if "sort" in write or "clip" in write:  # Rounding must not decide the order.
            if x[k].dtype.kind == "c" or "'f2'" in " ".join(self.workspaces + self.steps):
                return "pass"
        value = rng.choice(VALUES)
        if re.search("flat|put|place|diagonal|where|for ", write) and re.match(
            r"z$|y|np.flip", value
        ):
            value = f"np.copy({value})"  # These give no defined result if the two sides overlap.
        target = "y[{key}]" if "{key}" in write else "y"
        return f"{head}t = {target}\nv = {value}\n{write}".format(**fields)

    def _replayed(self, steps):
        names = {**NAMES, "a": A.copy(), "s": 0.0}
        exec("\n".join([f"w = [{', '.join(self.workspaces)}]", *steps]), names)
        return names["x"]

    def _try(self, step):
        """Add `step`, unless NumPy refuses it or it gives no array."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                x = self._replayed([*self.steps, step])
        except (TypeError, ValueError, IndexError, AttributeError, StopIteration, Warning):
            return
        if type(x[-1]) is np.ndarray and all(np.all(abs(y) < 20) for y in x):
            self.steps.append(step)

    def _source(self):
        stop = self.rng.randint(1, len(self.steps))
        steps = [*self.steps[:stop], "if error: raise error", *self.steps[stop:]]
        body = "\n".join(steps).replace("\n", "\n    ")
        return (
            f"def fresh():\n    return [{', '.join(self.workspaces)}]\n\n"
            f"def run(a, w=None, error=None):\n    s = float(a[0])\n"
            f"    w = fresh() if w is None else w\n    {body}\n    return s, x\n\n"
            "def everywhere(a):\n    x = run(a)[1]\n"
            "    for y in x:\n        if y.flags.writeable: y += a[0]\n    return x\n\n"
            "def loss(a, w=None, error=None):\n    s, x = run(a, w, error)\n"
            "    return s + sum(score(y) / (k + 1) for k, y in enumerate(x))\n"
        )

    @staticmethod
    def _loaded(source):
        names = loaded(source)
        names.update({name: x for name, x in NAMES.items() if name not in names})
        return names

    def fresh(self):
        return self.names["fresh"]()

    def slopes(self, h=1e-6):
        wide = re.sub("'f[24]'", "'f8'", self.source).replace("'c8'", "'c16'")
        loss = self._loaded(wide)["loss"]
        return np.array([(loss(A + d) - loss(A - d)) / (2 * h) for d in h * np.eye(3)])

    def assert_close(self, found, expected):
        assert np.shape(found) == np.shape(expected)
        scale = np.abs(expected).max(initial=1.0) * self.precision * 5
        np.testing.assert_allclose(found, expected, rtol=0, atol=scale, equal_nan=False)

    def assert_alike(self, found, expected):
        """The same types and values, also after a write to each, which shows what is shared."""
        kinds = [[(type(y), y.dtype.type) for y in each] for each in (found, expected)]
        assert kinds[0] == kinds[1]
        for k in range(len(expected) + 1):
            for ours, theirs in zip(found, expected, strict=True):
                self.assert_close(ours, theirs)
            if k < len(expected) and expected[k].flags.writeable:
                found[k][...] = expected[k][...] = k + 1


def fuzz(test):
    count = int(os.environ.get("FUZZ_EXAMPLES", "120")) // 6
    options = settings(max_examples=count, phases=[Phase.generate], report_multiple_bugs=False)
    return options(given(rng=st.randoms(use_true_random=True))(test))


@fuzz
def test_first_derivatives_and_what_the_workspaces_hold(rng):
    program = Program(rng)
    loss, slopes, direction = program.loss, program.slopes(), np.array([0.5, -1.0, 2.0])
    theirs, ours = program.fresh(), program.fresh()
    for _ in range(2):  # The second call finds in the workspaces what the first has left.
        program.assert_close(ag.value_and_grad(lambda a: loss(a, ours))(A)[0], loss(A, theirs))
    program.assert_alike(ours, theirs)
    for gradient in (ag.grad(loss), ag.jacfwd(loss), ag.grad(ag.recompute(loss))):
        program.assert_close(gradient(A), slopes)
    theirs, ours = program.fresh(), program.fresh()
    found = ag.jvp(lambda a: loss(a, ours), (A,), (direction,))
    program.assert_close(found, [loss(A, theirs), slopes @ direction])
    program.assert_alike(ours, theirs)


@fuzz
def test_what_is_kept_is_plain_and_shares_memory_as_it_would(rng):
    program, kept = Program(rng), []

    def keeping(a):
        s, x = program.run(a)
        kept.extend(x)
        return s

    ag.grad(keeping)(A)
    program.assert_alike(kept, program.run(A)[1])


@fuzz
def test_an_interrupt_leaves_the_workspaces_as_it_would(rng):
    program, error = Program(rng), rng.choice([KeyboardInterrupt, ZeroDivisionError])
    transform = rng.choice([ag.grad, ag.jacfwd, ag.hessian])
    theirs, ours = program.fresh(), program.fresh()
    with pytest.raises(error):
        program.loss(A, theirs, error)
    with pytest.raises(error):
        transform(lambda a: program.loss(a, ours, error))(A)
    program.assert_alike(ours, theirs)


@fuzz
def test_second_derivatives(rng):
    program, h = Program(rng), 1e-5
    program.source = re.sub("'f[24]'", "'f8'", program.source).replace("'c8'", "'c16'")
    loss, program.precision = program._loaded(program.source)["loss"], 1e-6
    gradient = ag.grad(loss)
    expected = [(gradient(A + d) - gradient(A - d)) / (2 * h) for d in h * np.eye(3)]
    program.assert_close(ag.hessian(loss)(A), expected)
    program.assert_close(ag.grad(lambda a: gradient(a)[1])(A), expected[1])


@fuzz
def test_vmap_and_threads_equal_a_loop(rng):
    program, batch = Program(rng), np.stack([A, A * 1.01])
    both = ag.value_and_grad(program.loss)
    looped = [np.stack(each) for each in zip(*map(both, batch), strict=True)]
    program.assert_close(ag.vmap(program.loss)(batch), looped[0])
    program.assert_close(ag.vmap(both)(batch)[1], looped[1])
    program.assert_close(ag.grad(lambda b: ag.vmap(program.loss)(b).sum())(batch), looped[1])
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        program.assert_close([found[1] for found in pool.map(both, batch)], looped[1])


@fuzz
def test_jit_gives_the_same_whether_it_compiles_or_falls_back(rng):
    program = Program(rng)
    loss, theirs, ours = program.loss, program.fresh(), program.fresh()
    gradient, with_workspaces = ag.grad(loss), ag.jit(lambda a: loss(a, ours))
    everywhere = program.names["everywhere"]  # It leaves no constant, which `jit` would copy.
    as_arguments, compiled, passed = ag.jit(loss), ag.jit(everywhere), program.fresh()
    derivatives = ag.jit(gradient), ag.grad(ag.jit(loss))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly")
        for a in (A, A * 1.01):
            expected = loss(a, theirs)
            program.assert_close([with_workspaces(a), as_arguments(a, passed)], [expected] * 2)
            program.assert_alike(compiled(a), everywhere(a))
            for fn in derivatives:
                program.assert_close(fn(a), gradient(a))
    for found, expected in zip([*ours, *passed], theirs * 2, strict=True):
        program.assert_close(found, expected)
