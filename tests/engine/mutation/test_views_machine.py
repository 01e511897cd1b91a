"""Random programs of views and writes, held to NumPy and to finite differences.

Each rule adds a step that works on a list of arrays. It runs at once on plain arrays, on Tensors
and on Parameters. At the end the whole program is replayed under every transform.
"""

import numpy as np
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from hypothesis.stateful import RuleBasedStateMachine, rule
from numpy.lib.stride_tricks import sliding_window_view

import autograd as ag
from tests import checks

DATA = st.data()
ORDERS = st.sampled_from("CF")


def arguments():
    rng = np.random.default_rng(0)
    return [checks.draw(rng, shape) for shape in [(6, 4), (2, 3, 2), (9,)]]


def begin(a, b, c):
    return [a, b.copy("F"), c]


class Program(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.steps = []
        self.plain = begin(*arguments())
        self.others = [list(map(kind, begin(*arguments()))) for kind in (ag.Tensor, ag.Parameter)]

    def add(self, source, **constants):
        """`source` is a statement on the list `x`."""
        note(f"{source}  # {constants}")
        names = {"np": np, "windows": sliding_window_view, **constants}
        exec(f"def step(x): {source}", names)  # `jit` cannot compile a call of exec.
        self.steps.append(names["step"])
        for x in (self.plain, *self.others):
            self.steps[-1](x)

    def pick(self, data, writable=False, least=0):
        # Under vmap and on a GPU an array without axes cannot be told from a scalar.
        fit = [
            k
            for k, x in enumerate(self.plain)
            if x.size and x.ndim >= max(least, writable) and (x.flags.writeable or not writable)
        ]
        k = data.draw(st.sampled_from(fit[::-1]))
        return k, self.plain[k]

    def key(self, data, x):
        kind = data.draw(st.sampled_from(["basic", "element", "row", "repeated", "mask"]))
        if kind == "basic":
            return data.draw(arrays.basic_indices(x.shape, allow_newaxis=True, max_dims=4))
        if kind == "mask":
            return data.draw(arrays.arrays(bool, x.shape[: data.draw(st.integers(1, x.ndim))]))
        key = [data.draw(st.integers(-n, n - 1)) for n in x.shape]
        if kind != "repeated":
            return tuple(key) if kind == "element" else key[0]
        axis = data.draw(st.integers(0, x.ndim - 1))
        places = st.lists(st.integers(-1, x.shape[axis] - 1), min_size=1, max_size=4)
        return (*[slice(None)] * axis, data.draw(places))

    def value(self, data, shape):
        """The source of a value for this shape. A slice of another array may overlap its target."""
        slices = [
            f"x[{k}][{', '.join(f'{end}{n}{rest}' for n in shape)}]"
            for k, x in enumerate(self.plain)
            if x.ndim == len(shape) > 0
            and 0 not in shape
            and np.all(np.greater_equal(x.shape, shape))
            for end, rest in ((":", ""), ("-", ":"))
        ]
        k, x = self.pick(data)
        element = f"x[{k}][{tuple(data.draw(st.integers(0, n - 1)) for n in x.shape)}]"
        spread = f"np.sin({element} + np.arange({int(np.prod(shape))}.0).reshape({shape}))"
        return data.draw(st.sampled_from([spread, element, "0.75", *slices]))

    @rule(data=DATA)
    def index(self, data):
        k, x = self.pick(data, least=1)
        key = self.key(data, x)
        # NumPy leaves the layout of what an index array selects unspecified.
        copy = "" if np.shares_memory(x, x[key]) else ".copy()"
        self.add(f"x.append(x[{k}][key]{copy})", key=key)

    @rule(data=DATA, order=ORDERS)
    def reshape(self, data, order):
        k, x = self.pick(data, least=1)
        rows = data.draw(st.sampled_from([n for n in range(1, x.size + 1) if x.size % n == 0]))
        calls = [f"reshape({rows}, -1, order={order!r})", "reshape(-1)", f"ravel({order!r})"]
        self.add(f"x.append(x[{k}].{data.draw(st.sampled_from(calls))})")

    @rule(data=DATA)
    def transpose(self, data):
        k, x = self.pick(data, least=2)
        self.add(f"x.append(x[{k}].transpose({data.draw(st.permutations(range(x.ndim)))}))")

    @rule(data=DATA)
    def read_only_view(self, data):
        k, x = self.pick(data, least=1)
        calls = [f"np.broadcast_to(y, {(2, *x.shape)})", f"windows(y, {min(2, len(x))}, 0)"]
        call = data.draw(st.sampled_from(calls + ["y.diagonal()"] * (x.ndim > 1)))
        self.add(f"y = x[{k}]; x.append({call})")

    @rule(data=DATA, order=ORDERS)
    def compute(self, data, order):
        """Backward needs both the operand and the result, and either may be overwritten later."""
        k, _ = self.pick(data, least=1)
        calls = [f"np.tanh(y * y).copy({order!r})", f"np.zeros_like(y, order={order!r})"]
        calls += ["np.tanh(y)", "y.copy('K')"] * self.plain[k].flags.writeable
        self.add(f"y = x[{k}]; x.append({data.draw(st.sampled_from(calls))})")

    @rule(data=DATA, sign=st.sampled_from(["=", "=", "+=", "*="]), times=st.integers(1, 2))
    def write(self, data, sign, times):
        k, x = self.pick(data, writable=True)
        for _ in range(times):
            key = self.key(data, x)
            # Through a mask, NumPy reads an overlapping value while it overwrites it.
            copy = "+" * isinstance(key, np.ndarray)
            self.add(f"x[{k}][key] {sign} {copy}{self.value(data, x[key].shape)}", key=key)

    @rule(data=DATA)
    def write_to_a_row_of_a_row(self, data):
        k, x = self.pick(data, writable=True, least=2)
        i, j = (data.draw(st.integers(-n, n - 1)) for n in x.shape[:2])
        self.add(f"x[{k}][{i}][{j}] = {self.value(data, x.shape[2:])}")

    @rule(data=DATA)
    def update(self, data):
        k, x = self.pick(data, writable=True)
        statements = [
            "y -= v",
            "y *= np.cos(y)",
            "np.add(np.flip(y), v, out=y)",
            "np.multiply(y, v, out=y, where=mask)",
            "np.copyto(y, v, where=mask)",
            "y[y > 0.3719] = 0.25",
            "np.add.at(y, [0, 0, -1], np.sum(v) / 9)",
            "y.flat[::2] = np.ravel(v)[:3] * 2",
            "y.fill(np.mean(v))",
        ]
        source = f"y = x[{k}]; v = {self.value(data, x.shape)}"
        mask = data.draw(arrays.arrays(bool, x.shape))
        self.add(f"{source}; {data.draw(st.sampled_from(statements))}", mask=mask)

    @rule(data=DATA)
    def look(self, data):
        """Not an invariant, because reading an array changes how the next write to it is done."""
        k, x = self.pick(data)
        for other in self.others:
            checks.assert_same(other[k], x)

    def teardown(self):
        for other in self.others:
            checks.assert_same(other, self.plain)
        steps = tuple(self.steps)

        def replay(*args):
            x = begin(*args)
            for step in steps:
                step(x)
            return np.concatenate([np.ravel(y) for y in x])

        checks.check_function(replay, *arguments(), order=1)
        ag.jit(replay)(*arguments())  # It would warn if it ran eagerly.


TestProgram = Program.TestCase
# Shrinking takes minutes, and a failing program is short enough to read as it is.
TestProgram.settings = settings(max_examples=60, stateful_step_count=14, phases=[Phase.generate])
