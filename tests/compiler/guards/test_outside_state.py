"""Whatever a function reads from outside, a change to it is noticed, at the cost of one compile."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import sys
import types

import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from tests.compiler.same import X, agrees, assert_identical, cases, name

SCALE = 2.0
CHANGES = []  # Each returns a function, and a change that alters its result.
change = cases(CHANGES)


def scaled(x):
    return x * SCALE


def rescale():
    global SCALE
    SCALE += 1


def setter(owner, attribute, value):
    return lambda: setattr(owner, attribute, value)


@change
def polynomial():
    line = np.polynomial.Polynomial([1.0, 2.0])
    return lambda x: x * line(2.0), lambda: line.coef.fill(7)


@change
def format_field():
    config = types.SimpleNamespace(rate=1)
    return lambda x: x * int("{0.rate}".format(config)), setter(config, "rate", 2)  # noqa: UP030, UP032


class Scaler:
    def __call__(self, x):
        return scaled(x)

    def method(self, x):
        return scaled(x)

    @staticmethod
    def static(x):
        return scaled(x)

    def __getitem__(self, k):
        return SCALE

    def __getattr__(self, attribute):
        if attribute != "invented":
            raise AttributeError(attribute)
        return SCALE

    @property
    def computed(self):
        return SCALE


class Built:
    def __init__(self):
        self.factor = SCALE

    @classmethod
    def make(cls):
        return cls()


class Activation(enum.Enum):
    SCALED = 1

    def apply(self, x):
        return scaled(x)


class Meta(type):
    def __call__(cls):
        return SCALE


class Odd(metaclass=Meta):
    pass


def logged(fn):
    @functools.wraps(fn)
    def wrapper(*args):
        return fn(*args) + 1

    return wrapper


@contextlib.contextmanager
def current_scale():
    yield SCALE


def in_context(x):
    with current_scale() as scale:
        return x * scale


SCALER, BUILT, TABLE = Scaler(), Built(), {"layers": [scaled]}
READERS = {
    "global": scaled,
    "helper": lambda x: scaled(x) + 1,
    "comprehension": lambda x: sum([SCALE * x for _ in range(2)]),
    "callable object": SCALER,
    "bound method": SCALER.method,
    "static method": lambda x: Scaler.static(x),
    "special method": lambda x: x * SCALER[0],
    "__getattr__": lambda x: x * SCALER.invented,
    "property": lambda x: x * SCALER.computed,
    "getattr": lambda x: x * getattr(SCALER, "computed", 0),
    "computed getattr": lambda x: x * getattr(SCALER, "com" + "PUTED".lower()),
    "constructor": lambda x: x * Built().factor,
    "class method": lambda x: x * Built.make().factor,
    "class method of an instance": lambda x: x * BUILT.make().factor,
    "metaclass": lambda x: x * Odd(),
    "enum": lambda x: Activation.SCALED.apply(x),
    "decorator": logged(scaled),
    "partial": functools.partial(lambda f, x: f(x), scaled),
    "default": lambda x, f=scaled: f(x),
    "keyword default": lambda x, *, f=scaled: f(x),
    "item": lambda x: TABLE["layers"][0](x),
    "reduce": lambda x: functools.reduce(lambda y, f: f(y), TABLE["layers"], x),
    "context manager": in_context,
    "nested jit": lambda x, f=ag.jit(scaled): f(x),  # noqa: B008
    "grad": ag.grad(lambda x: np.sum(scaled(x))),
    "vmap": ag.vmap(scaled),
    "recompute": ag.grad(lambda x: np.sum(ag.recompute(scaled)(x))),
    "autograd.numpy": lambda x: anp.array([x[0], SCALE]) @ anp.ones(2) + anp.linalg.norm(x),
}


@change
def cell():
    k = 1

    def increment():
        nonlocal k
        k += 1

    return lambda x: x * k, increment


@change
def an_instance_shadows_its_class():
    class Base:
        k = 1

    model = type("Derived", (Base,), {})()
    model.other = 0
    return lambda x: x * model.k, setter(model, "k", 2)


@change
def inherited_attribute():
    class Base:
        k = 1

    model = type("Derived", (Base,), {})()
    return lambda x: x * model.k, setter(Base, "k", 2)


@change
def a_subclass_shadows_its_base():
    class Base:
        def run(self, x):
            return x + 1

    model = type("Derived", (Base,), {})()
    return lambda x: model.run(x), setter(type(model), "run", lambda self, x: x + 2)


@change
def through_super():
    class Base:
        def run(self, x):
            return x * self.k

    class Derived(Base):
        def __init__(self):
            self.k = np.random.default_rng(0).normal()  # The compiled call never runs this.

        def run(self, x):
            return super().run(x) + isinstance(self, (Derived, int)) + len(type(self).__name__)

    model = Derived()
    return model.run, setter(model, "k", 2)


@change
def slot():
    @dataclasses.dataclass(slots=True)
    class Config:
        k: int

    config = Config(1)
    return lambda x: x * config.k, setter(config, "k", 2)


@change
def an_attribute_appears():
    config = types.SimpleNamespace(stream=sys.stdout)
    return lambda x: x * getattr(config, "k", 1), setter(config, "k", 2)


@change
def all_attributes():
    config = types.SimpleNamespace(a=1)
    return lambda x: x * sum(vars(config).values()), setter(config, "b", 2)


@change
def an_attribute_that_only_a_copy_reads():
    config = types.SimpleNamespace(unnamed=1)
    return lambda x: copy.copy(config), setter(config, "unnamed", 2)


@change
def module_attribute():
    module = types.ModuleType("settings")
    module.k = 1
    return lambda x: x * module.k, setter(module, "k", 2)


@change
def a_module_of_the_users_called_kernels():
    module = types.ModuleType("kernels")
    exec("k = 1\ndef rbf(x): return x * k", vars(module))
    return lambda x: module.rbf(x), setter(module, "k", 2)


@change
def function_attribute():
    def f(x):
        return x * f.k

    f.k = 1
    return f, setter(f, "k", 2)


@change
def new_code():
    def f(x):
        return x + 1

    return f, setter(f, "__code__", (lambda x: x + 2).__code__)


@change
def new_defaults():
    def f(x, *, k=1):
        return x * k

    return f, setter(f, "__kwdefaults__", {"k": 2})


@change
def a_key_appears():
    options = {}
    return lambda x: x * options.get("k", 1), lambda: options.update(k=2)


@change
def a_list_grows():
    layers = [np.tanh]
    return lambda x: [f(x) for f in layers], lambda: layers.append(np.exp)


@change
def last_item():
    history = [1]
    return lambda x: x * history[-1], lambda: history.append(2)


@change
def order_of_an_ordered_dict():
    table = collections.OrderedDict(a=1, b=2)
    return lambda x: [x * k for k in table.values()], lambda: table.move_to_end("a")


@change
def membership():
    flags = {"a"}
    return lambda x: x + ("b" in flags), lambda: flags.add("b")


@change
def one_element_of_a_large_array():
    big = np.ones(200_001)
    return lambda x: x * big.sum(), lambda: big.put(12_345, 1e6)


@change
def the_base_of_a_view():
    base = np.ones((3, 3))
    column = base[:, 1]
    return lambda x: x * column, lambda: base.fill(2)


@change
def an_array_is_rebound():
    model = types.SimpleNamespace(w=np.ones(3))
    return lambda x: x @ model.w, setter(model, "w", np.arange(3.0))


@change
def a_captured_tensor():
    t = ag.Tensor(np.ones(3))
    return lambda x: x * t, lambda: t.__setitem__(0, 5.0)


@change
def a_parameter_is_replaced():
    model = types.SimpleNamespace(w=ag.Parameter(np.ones(3)))
    return lambda x: x @ model.w, setter(model, "w", ag.Parameter(np.arange(3.0)))


@change
def a_parameter_is_frozen():
    w = ag.Parameter(np.ones(3))
    return ag.grad(lambda x: x @ w, w), setter(w, "requires_grad", False)


@change
def a_parameter_gains_a_hook():
    w = ag.Parameter(np.ones(3))
    return ag.grad(lambda x: x @ w, w), lambda: w.register_hook(lambda g: np.clip(g, -1, 1))


@change
def what_a_hook_reads():
    w = ag.Parameter(np.ones(3))
    w.register_hook(scaled)
    return ag.grad(lambda x: x @ w, w), rescale


@change
def a_method_of_a_parameter():
    class Positive(ag.Parameter):
        def value(self):
            return scaled(np.exp(self))

    w = Positive(np.ones(3))
    return lambda x: x * w.value(), rescale


def notices(fn, alter):
    compiled, before = agrees(fn, [X], [X + 1]), fn(X)
    alter()
    with pytest.raises((AssertionError, ValueError)):
        assert_identical(fn(X), before)
    for _ in range(2):
        assert_identical(compiled(X), fn(X))
    assert compiled.cache_info() == (2, 2, 0, 2)


@pytest.mark.parametrize("way", READERS)
def test_a_global_is_guarded_however_it_is_reached(way):
    notices(READERS[way], rescale)


@pytest.mark.parametrize("build", CHANGES, ids=name)
def test_a_change_is_noticed(build):
    notices(*build())


def test_what_the_function_cannot_read_may_change_freely():
    model = types.SimpleNamespace(w=ag.Parameter(X), losses=[], file=sys.stdout)
    options = {"k": 2, "step": 0}
    compiled = ag.jit(lambda x: x @ model.w * options["k"])
    for step in range(4):
        model.losses.append(compiled(X))
        model.w -= 0.5
        model.step = options["step"] = step
        assert_identical(compiled(X), X @ model.w * 2)
    assert compiled.cache_info() == (7, 1, 0, 1)


def test_an_equal_value_or_an_earlier_one_needs_no_compile():
    config, w = types.SimpleNamespace(), np.ones(3)
    compiled = ag.jit(lambda x: x * config.k * w)
    for text, fill in [("1.5", 1), ("1.5", 1), ("2.5", 1), ("1.5", 1), ("1.5", 2), ("1.5", 1)]:
        config.k = float(text)
        w.fill(fill)
        assert_identical(compiled(X), X * config.k * w)
    assert compiled.cache_info() == (3, 3, 0, 3)
