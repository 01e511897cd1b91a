"""Random NumPy programs, as source text, for holding the compiler to NumPy itself.

@given(programs())
def test(case):
    case.assert_agrees(ag.jit(case.fn))
"""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

SMALL, LARGE, ODD = (1, 2, 3, 4, 5), (1, 3, 67, 130, 257), (0, 1, 2)
_MOST_ELEMENTS = 300_000
_LARGEST = 1e3  # values stay moderate, so that a tolerance means something


class Case(NamedTuple):
    source: str
    inputs: list  # a shape, a dtype and a layout each

    def __repr__(self):
        return f"\n{self.source}\n# on {self.inputs}"

    @property
    def fn(self):
        namespace = {"np": np, "__name__": __name__}
        exec(self.source, namespace)
        return namespace["program"]

    def arrays(self, seed=0):
        """New arguments, since the program may write to them."""
        rng = np.random.default_rng(seed)
        return [_array(rng, *spec) for spec in self.inputs]

    def assert_close(self, found, expected):
        """The same types, and values that differ by the rounding of the narrowest dtype at most."""
        narrow = "float32" in self.source or any(spec[1] == "float32" for spec in self.inputs)
        tolerance = 2e-3 if narrow else 1e-9
        assert [_kind(y) for y in found] == [_kind(y) for y in expected]
        for a, b in zip(found, expected, strict=True):
            scale = np.abs(b).max(initial=1)
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * scale)

    def assert_agrees(self, compiled, seeds=(0, 1)):
        """`compiled` gives NumPy's results, and leaves its arguments as NumPy does."""
        for seed in seeds:
            ours, theirs = self.arrays(seed), self.arrays(seed)
            self.assert_close([*compiled(*ours), *ours], [*self.fn(*theirs), *theirs])


def _kind(y):
    return type(y), y.shape, y.dtype


def _array(rng, shape, dtype, layout):
    if layout == "strided":
        return rng.uniform(-2, 2, [2 * n for n in shape]).astype(dtype)[_every_other(shape)]
    if layout == "part":
        whole = rng.uniform(-2, 2, [3 * n + 1 for n in shape]).astype(dtype, order="F")
        return whole[(*[slice(1, None, 3)] * len(shape), ...)]
    return np.array(rng.uniform(-2, 2, shape), dtype, order=layout)


def _every_other(shape):
    return (*[slice(None, None, -2)] * len(shape), ...)


class _Builder:
    """Draws one statement at a time, and runs it to learn its shape.

    Only `exact` values are compared: an executor may round the others differently, and flip a tie.
    """

    def __init__(self, draw, inputs, writes):
        self.draw, self.lines, self.writes = draw, [], writes
        arrays = Case("", inputs).arrays()
        self.values = {f"v{k}": x for k, x in enumerate(arrays)}
        self.exact = set(self.values)

    def one_of(self, options):
        return self.draw(st.sampled_from(list(options)))

    def pick(self, test=lambda x: True, among=None):
        names = [n for n, x in self.values.items() if test(x) and (among is None or n in among)]
        if not names:
            raise LookupError
        name = self.one_of(reversed(names))  # shrinks towards the newest, which makes chains
        return name, self.values[name]

    def partner(self, *shapes, among=None):
        return self.pick(lambda y: _broadcast(y.shape, *shapes) is not None, among)

    def key(self, shape, integers=True):
        if not shape:
            return self.one_of(["...", "()", "None"])
        items = []
        for n in shape[: self.draw(st.integers(1, len(shape)))]:
            if not n:
                items.append(":")
                continue
            start = self.draw(st.integers(0, n - 1))
            stop = self.draw(st.integers(start + 1, n))
            forms = [":", f"{start}:{stop}", f"{start}:", "::-1", f"{start}::2", f":{start}"]
            items.append(self.one_of(forms + [str(start), str(start - n)] * integers))
        return ", ".join(items)

    def unary(self):
        a, _ = self.pick()
        exact = ["-{}", "abs({})", "{} * 1", "{} / 2", "0.5 - {}", "{} ** 2", "np.maximum({}, 0)"]
        rounded = ["np.tanh({})", "np.sin({})", "np.exp(-abs({}))", "np.sqrt({} ** 2 + 1)"]
        form = self.one_of([*exact, *rounded, "np.log1p(abs({}))"])
        return form.format(a), [a] if form in exact else None

    def binary(self):
        a, x = self.pick()
        b, _ = self.partner(x.shape)
        form = self.one_of(["{} + {}", "{} - {}", "{} * {}", "{} / (1 + {} ** 2)"])
        return form.format(a, b), [a, b]

    def choice(self):
        a, x = self.pick(among=self.exact)
        b, y = self.partner(x.shape, among=self.exact)
        c, z = self.partner(x.shape, y.shape)
        d, _ = self.partner(x.shape, y.shape, z.shape)
        test = f"{a} {self.one_of(['<', '>=', '!='])} {self.one_of(['0.25', b])}"
        forms = [f"np.where({test}, {c}, {d})", f"np.where({test}, 0, {c})", f"({test}) * {c}"]
        return self.one_of([*forms, f"np.minimum({a}, {b})"]), [a, b, c, d]

    def reduction(self):
        a, x = self.pick(lambda x: x.ndim and x.size)
        name = self.one_of(["sum", "mean", "max"] if a in self.exact else ["sum", "mean"])
        axis = self.one_of([None, *range(-1, x.ndim), *[(0, -1)] * (x.ndim > 1)])
        text = f"{a}.{name}(axis={axis}, keepdims={self.one_of([False, True])})"
        return text, [a] if name == "max" else None

    def view(self):
        a, x = self.pick()
        axes = tuple(self.draw(st.permutations(range(x.ndim))))
        forms = [f"{a}[{self.key(x.shape)}]", f"{a}.transpose({axes})", f"{a}.reshape(-1)"]
        forms += [f"{a}.reshape({x.shape[::-1]})", f"{a}.T", f"{a}.ravel()"]
        forms += [f"{a}[{self.one_of([True, False])}].copy()"] * (x.ndim < 3)
        if x.ndim < 3:
            forms += [f"{a}[..., None]", f"np.broadcast_to({a}, {(2, *x.shape)})"]
        return self.one_of(forms), [a]

    def copy(self):
        a, _ = self.pick()
        forms = ["{}.copy()", "{}.astype(np.float32)", "{}.astype(np.float64)"]
        return self.one_of(forms).format(a), [a]

    def join(self):
        a, x = self.pick(np.ndim)
        b, y = self.pick(lambda y: y.ndim == x.ndim and y.shape[1:] == x.shape[1:])
        c, _ = self.pick(lambda y: y.shape == x.shape)
        first, second = self.key(x.shape[:1], False), self.key(y.shape[:1], False)
        forms = [f"np.concatenate([{a}[{first}], {b}[{second}]])", f"np.stack([{a}, {c}])"]
        return self.one_of([*forms, f"np.concatenate([{a}, {c}], -1)"]), [a, b, c]

    def product(self):
        a, x = self.pick(lambda x: x.ndim in (1, 2))
        b, y = self.pick(lambda y: y.ndim in (1, 2) and x.shape[-1] in y.shape)
        if x.size * y.size > _MOST_ELEMENTS * x.shape[-1] ** 2:
            raise LookupError
        return f"{a} @ {b}{'' if y.shape[0] == x.shape[-1] else '.T'} / {x.shape[-1] or 1}", None

    def write(self):
        a, x = self.pick(lambda x: isinstance(x, np.ndarray) and x.flags.writeable)
        key = self.one_of([self.key(x.shape)] * 5 + ["True"])
        shape = eval(f"x[{key}]").shape
        fitting = [n for n, y in self.values.items() if _broadcast(y.shape, shape) == shape]
        value = self.one_of(["0.5", *fitting])
        operator = self.one_of(["=", "+=", "-="])
        # NumPy's plain assignment does not always allow for overlap.
        line = f"{a}[{key}] {operator} {value}" + " * 1" * (operator == "=")
        exec(line, {}, self.values)
        self.lines.append(line)
        if value != "0.5" and value not in self.exact:
            self.exact -= {n for n, y in self.values.items() if np.may_share_memory(x, y)}

    def step(self):
        kinds = [self.binary, self.unary, self.view, self.binary, self.choice, self.reduction]
        kinds += [self.join, self.product, self.copy, *[self.write] * 2 * self.writes]
        try:
            found = kinds[self.draw(st.integers(0, len(kinds) - 1))]()
        except LookupError:
            return
        if found is not None:
            text, sources = found
            y = eval(text, {"np": np}, self.values)
            if y.size <= _MOST_ELEMENTS and y.ndim < 5 and np.abs(y).max(initial=0) < _LARGEST:
                name = f"v{len(self.values)}"
                self.values[name] = y
                self.lines.append(f"{name} = {text}")
                if sources is not None and self.exact.issuperset(sources):
                    self.exact.add(name)


def _broadcast(*shapes):
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        return None
    return shape if math.prod(shape) <= _MOST_ELEMENTS else None


@st.composite
def programs(draw, lengths=SMALL, steps=14, writes=True):
    """A `Case`: a function of one to three floating arrays that returns a tuple of them."""
    axes = draw(st.lists(st.sampled_from(lengths[::-1]), min_size=2, max_size=2))
    shapes = [tuple(axes), (axes[1],), (axes[0], 1), tuple(axes[::-1]), (2, *axes), ()]
    dtypes = draw(st.sampled_from([["float64"], ["float32"], ["float64", "float32"]]))
    layouts = st.sampled_from(["C", "C", "F", "strided", "part"])
    one = st.tuples(st.sampled_from(shapes), st.sampled_from(dtypes), layouts)
    inputs = draw(st.lists(one, min_size=1, max_size=3))
    builder = _Builder(draw, inputs, writes)
    for _ in range(draw(st.integers(steps // 3, steps))):
        builder.step()
    names = list(builder.values)
    outputs = [names[-1], *draw(st.lists(st.sampled_from(names[::-1]), max_size=3))]
    body = [*builder.lines, f"return ({', '.join(outputs)},)"]
    header = f"def program({', '.join(names[: len(inputs)])}):"
    return Case("\n    ".join([header, *body]), inputs)
