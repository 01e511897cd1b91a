"""A tracked value passes through each construct, and meets `math` there, which needs following."""

import asyncio
import collections
import contextlib
import copy
import dataclasses
import functools
import heapq
import itertools
import operator
import sys
import threading
import types
import typing
from concurrent.futures import ThreadPoolExecutor
from math import cos, sin

import numpy as np
import pytest

from tests.source.language import Cases, check_gradient, each, load

case = Cases()
T = typing.TypeVar("T")
STORED = None


@case
def parameters(x):
    def f(a, /, b=x[1], *rest, c, d=x[2], **more):
        return sin(a) * sin(b) + sin(rest[0] if rest else c) * sin(d) + sum(map(sin, more.values()))

    return f(x[0], c=x[1]) + f(*x, c=0, **{"f": x[0], "self": x[2]})


@case
def lambdas_on_one_line(x):
    f, g, h = lambda v: sin(v), lambda v: cos(v), lambda v: lambda w: sin(v * w)
    return f(x[0]) + 2 * g(x[1]) + h(x[0])(x[2])


@case
def lambdas_that_differ_only_in_their_parameters(x):
    f, g = lambda *v: v, lambda **v: v
    return sin(f(x[0])[0]) + sin(g(a=x[1])["a"])


class Base:
    def __init__(self, v):
        self.__v = sin(v)

    def method(self, v):
        return self.__v * self.__private(v)

    def __private(self, __v):
        self.__v += sin(__v)
        return (lambda: self.__v)()

    @classmethod
    def make(cls, v):
        return cls(cos(v))

    @staticmethod
    def static(v):
        return sin(v)

    @property
    def wave(self):
        return sin(self.__v)

    @wave.setter
    def wave(self, v):
        self.__v = cos(v)


class Derived(Base):
    def __init__(self, v):
        super().__init__(sin(v))

    def method(self, v):
        return sin(super().method(v)) + super().wave


@case
def methods(x):
    return Derived.make(x[0]).method(x[1]) + Base.static(x[2]) + Base.method(Base(x[0]), x[2])


@case
def properties(x):
    b = Base(x[0])
    b.wave = x[1] + b.wave
    b.wave *= x[2]
    return b.wave + operator.attrgetter("wave")(b)


@case
def new_and_metaclass(x):
    class Meta(type):
        def __call__(cls, v):
            return super().__call__(sin(v))

        def __getitem__(cls, v):
            return cos(v)

    class Made(metaclass=Meta):
        def __new__(cls, v):
            self = super().__new__(cls)
            self.a = sin(v)
            return self

        def __init__(self, v):
            self.b = cos(v)

        def __call__(self, v):
            return self.a * self.b * sin(v)

    return Made(x[0])(x[1]) + Made[x[2]]


@case
def generic_class(x):
    class Box(typing.Generic[T]):
        def __init__(self, v):
            self.v = sin(v)

    box = Box[float](x[0])
    assert box.__orig_class__ == Box[float]
    return box.v


@dataclasses.dataclass
class Point:
    a: float
    scale: dataclasses.InitVar[float] = 1.0
    log: list = dataclasses.field(default_factory=list)

    def __post_init__(self, scale):
        self.b = sin(self.a * scale)


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    a: float
    b: float = dataclasses.field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "b", cos(self.a))


@case
def data_classes(x):
    return Point(x[0], scale=x[1]).b + dataclasses.replace(Frozen(x[0]), a=x[2]).b


@case
def subclass_of_a_data_class(x):
    class Shifted(Point):
        def __init__(self, a):
            super().__init__(a + 1)

    return Shifted(x[0]).b


@case
def named_tuples(x):
    class Pair(typing.NamedTuple):
        a: float
        b: float

        def wave(self):
            return sin(self.a * self.b)

    return Pair(x[0], b=x[1])._replace(a=x[2]).wave() + sin(Pair._make(x[:2]).a)


class Number:
    def __init__(self, v):
        self.v = v

    def __add__(self, other):
        return Number(sin(self.v + other.v)) if isinstance(other, Number) else NotImplemented

    def __rmul__(self, other):
        return Number(sin(other * self.v))

    def __isub__(self, other):
        self.v = cos(self.v - other)
        return self

    def __neg__(self):
        return Number(-sin(self.v))

    def __abs__(self):
        return cos(self.v)

    def __lt__(self, other):
        return sin(self.v) < sin(other.v)

    def __bool__(self):
        return bool(sin(self.v) > 0)

    def __float__(self):
        return sin(self.v)


class Eager(Number):
    def __radd__(self, other):
        return Number(2 * cos(self.v * other.v))


@case
def operators(x):
    n = 2.0 * (Number(x[0]) + Number(x[1]))
    n -= x[2]
    n += Eager(x[0])
    return abs(-n) + (x[1] * n).v + float(n)


@case
def comparisons(x):
    a, b = Number(x[0]), Number(x[1])
    return (a.v if b > a else b.v) * (x[2] if a and not -b else 1.0)


@case
def descriptors(x):
    class Sine:
        def __get__(self, owner, kind):
            return sin(owner.raw)

        def __set__(self, owner, v):
            owner.raw = cos(v)

    class Owner:
        v = Sine()

        @functools.cached_property
        def once(self):
            return sin(self.raw)

        def __getattr__(self, name):
            if name != "other":
                raise AttributeError(name)
            return cos(self.raw)

    owner = Owner()
    owner.v = x[0]
    first = owner.once
    owner.v = x[1]
    return owner.v * owner.once + first + owner.other


@case
def containers(x):
    class Table:
        def __init__(self):
            self.data = np.zeros(3)

        def __getitem__(self, key):
            return sin(self.data[key])

        def __setitem__(self, key, v):
            self.data[key] = cos(v)

        def __contains__(self, v):
            return sin(v) > 0

    table = Table()
    table[0], table[1] = x[:2]
    table[1] += x[2]
    return sum(table) if x[0] in table else 0.0


class Stream:
    def __init__(self, values):
        self.values = list(values)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.values:
            raise StopIteration
        return sin(self.values.pop())


@case
def iterators(x):
    first, *rest = Stream(x)
    return first * next(Stream(x)) + sum(rest) + max(v for v in Stream(x))


@case
def generators(x):
    def inner(v):
        sent = yield sin(v)
        return cos(sent)

    def outer():
        yield (yield from inner(x[0]))

    running = outer()
    return next(running) * running.send(x[1])


@case
def coroutines(x):
    @types.coroutine
    def old_style(v):
        yield
        return sin(v)

    async def values():
        for v in x:
            yield await old_style(v)

    @contextlib.asynccontextmanager
    async def manager():
        yield cos(x[0])

    async def main():
        async with manager() as scale:
            return scale * sum([sin(v) async for v in values()])

    return asyncio.run(main())


@case
def asynchronous_protocols(x):
    class Source:
        left = 2

        async def __aenter__(self):
            return sin(x[2])

        async def __aexit__(self, *error):
            self.last = cos(x[0])

        def __aiter__(self):
            return self

        async def __anext__(self):
            if not self.left:
                raise StopAsyncIteration
            self.left -= 1
            return sin(x[self.left])

    async def main():
        source = Source()
        async with source as total:
            async for v in source:
                total = total * v
        return total + source.last + sum([v async for v in Source()])

    return asyncio.run(main())


@case
def comprehensions(x):
    table = {k: [last := sin(v * w) for w in x if w > 0.5] for k, v in enumerate(x)}
    late = [lambda v=v: cos(v) for v in x]
    return sum(sin(v) for row in table.values() for v in row) + last + late[0]()


@case
def unpacking(x):
    (a, b), *c = d, e = np.array([[x[0], x[1]], [x[2], 1.0]])
    total = 0.0
    for k, (p, q) in enumerate([d, e]):
        total += k * sin(p * q)
    return sin(a) * b + c[0][0] + total


@case
def patterns(x):
    total = 0.0
    for subject in x[0], x, [x[1], {"k": x[2]}], Point(x[0]):
        match subject:
            case float(v):
                total += sin(v)
            case np.ndarray(shape=(3,)):
                total += 2 * cos(subject[1])
            case [a, {"k": float() as b}] if sin(a) > 0:
                total += sin(a * b)
            case Point(a):
                total += 3 * sin(a)
    return total


@case
def context_managers(x):
    class Manager:
        def __enter__(self):
            return sin(x[0])

        def __exit__(self, kind, error, traceback):
            self.v = cos(error.args[0])
            return True

    @contextlib.contextmanager
    def scaled(v):
        yield sin(v)

    manager = Manager()
    with manager as a, scaled(x[1]) as b, contextlib.ExitStack() as stack:
        c = stack.enter_context(scaled(x[2]))
        raise KeyError(a * b * c)
    return manager.v


@case
def decorators(x):
    def scaled(v):
        def decorate(fn):
            scale = sin(v)
            return functools.wraps(fn)(lambda w: scale * cos(fn(w)))

        return decorate

    @scaled(x[0])
    @scaled(x[1])
    def f(w):
        return sin(w)

    return f(x[2])


@case
def outer_variables(x):
    total = 0.0

    def add(v):
        global STORED
        nonlocal total
        STORED = sin(v)
        total += STORED

    add(x[0])
    add(x[1])
    return total * STORED


@case
def callbacks(x):
    kept = sorted(filter(lambda v: sin(v) > 0.4, map(lambda v: cos(v), x)), key=lambda v: -sin(v))
    folded = functools.reduce(lambda a, b: sin(a * b), kept)
    sums = list(itertools.accumulate(x, lambda a, b: cos(a + b)))
    pairs = itertools.starmap(functools.partial(lambda s, a, b: s * sin(a * b), 2), [x[:2]])
    return folded + sums[-1] + next(pairs) + heapq.nlargest(1, x, key=sin)[0] + min(x, key=cos)


@functools.singledispatch
def dispatched(v):
    return 0.0


dispatched.register(float, lambda v: sin(v))
dispatched.register(np.ndarray, lambda v: 2 * cos(v[1]))


@functools.lru_cache
def cached(v):
    return sin(v)


@case
def dispatch_and_caches(x):
    return cached(0.3) * cached(x[0]) + dispatched(x[2]) + dispatched(x)


@case
def standard_containers(x):
    class Sines(collections.UserDict):
        def __getitem__(self, key):
            return sin(self.data[key])

    class Missing(dict):
        def __missing__(self, key):
            return cos(x[key])

    return sum(Sines(a=x[0]).values()) + Missing()[1] + sin(copy.deepcopy([x[2]])[0])


@case
def threads(x):
    found = []
    thread = threading.Thread(target=lambda v: found.append(sin(v)), args=(x[0],))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(1) as pool:
        return found[0] + pool.submit(lambda: cos(x[1])).result() + sum(pool.map(Base.static, x))


@case
def rewritten_assertions(x):
    def inner(v):
        assert sin(v) > 0, "positive"
        return sin(v)

    assert all(cos(v) > 0 for v in x) and inner(x[0])
    return inner(x[1])


@each(case)
def test_gradient(fn):
    check_gradient(fn)


NEWER = {
    (3, 12): """
        class Box[T]:
            def get[U](self, v: U) -> T:
                type Alias = list[T]
                return sin(v) * len({T, U, Alias})

        def f[T: float](x):
            def inner[V](v: V, w=sin(x[1])) -> V:
                return sin(v) * w + len(f"{f"{v:.{2}f}"}")
            return Box[int]().get(x[0]) + inner(x[2])
    """,
    (3, 14): """
        from functools import Placeholder, partial

        def f(x):
            def inner(v: Undefined) -> Undefined:
                return sin(v)
            class Record:
                field: Undefined
            template = t"{inner(x[0]):.2f} and {sin(x[1])!r}"
            assert template.interpolations[0].expression == "inner(x[0])"
            assert not isinstance(Placeholder, float)
            return partial(lambda a, b: sin(a) * b, Placeholder, x[2])(sum(template.values))
    """,
    (3, 15): """
        lazy import math

        def f(x):
            table = {**{k: math.cos(v)} for k, v in enumerate(x)}
            return sum([*(math.sin(v), v) for v in x]) + table[1]
    """,
}


@pytest.mark.parametrize("version", NEWER, ids=str)
def test_newer_syntax(version, tmp_path):
    if sys.version_info < version:
        pytest.skip("this Python does not have the syntax")
    check_gradient(load(tmp_path / "newer.py", " " * 8 + "from math import sin" + NEWER[version]).f)
