"""What tracebacks, warnings, debuggers and the garbage collector see of followed code."""

import bdb
import gc
import math
import sys
import traceback
import warnings
import weakref

import numpy as np
import pytest

import autograd as ag
from tests.source.language import Cases, each, followed, load


class Layers:
    """Calls `action` from beneath a constructor, an operator, an item and a property."""

    def __init__(self, action):
        self.action = action
        self + 1

    def __add__(self, other):
        return self[0]

    def __getitem__(self, key):
        return self.last

    @property
    def last(self):
        return self.action()


def lines(error):
    frames = traceback.extract_tb(error.__traceback__)
    names = [frame.name for frame in frames]
    return [(x.filename, x.lineno, x.colno, x.name) for x in frames[names.index("fail") :]]


def test_tracebacks():
    def fail():
        try:
            Layers(lambda: [][0])
        except IndexError as error:
            raise KeyError from error

    with pytest.raises(KeyError) as plain:
        fail()
    with pytest.raises(KeyError) as caught:
        followed(fail)
    assert lines(caught.value) == lines(plain.value)
    assert lines(caught.value.__cause__) == lines(plain.value.__cause__)


warner = Cases()


@warner
def by_stack_level():
    for level in range(1, 7):
        Layers(lambda level=level: warnings.warn("here", stacklevel=level))


@warner
def by_numpy():
    x = np.zeros(2)
    y = 1 / x
    y -= y
    np.log(x)
    x[:0].mean()
    return x[0] / x[1]


@warner
def by_an_update():
    table = np.ones(2)
    table[:] /= 0
    table[0] *= 0


@each(warner)
def test_the_line_of_a_warning(fn):
    def heard(run):
        with warnings.catch_warnings(record=True, action="always") as found:
            run()
        return [(x.filename, x.lineno, str(x.message)) for x in found]

    assert heard(lambda: followed(fn)) == heard(fn) != []


def stepped(x):
    total = 0.0
    for k in range(2):
        match k:
            case int(0):
                total += math.sin(x)
            case int():
                total = total * x + 1
    while total > 1:
        total -= 1
    return total


def test_line_events():
    def visited(fn):
        found, before = [], sys.gettrace()

        def trace(frame, event, arg):
            if frame.f_code.co_name == "stepped":
                found.append((event, frame.f_lineno))
                return trace

        sys.settrace(trace)
        try:
            fn(0.5)
        finally:
            sys.settrace(before)
        return found

    assert visited(ag.grad(stepped)) == visited(stepped) != []


def test_a_breakpoint():
    stops, before = [], sys.gettrace()

    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            if self.break_here(frame):
                stops.append((frame.f_locals["k"], frame.f_locals["total"] > 0))
            self.set_continue()

    debugger = Debugger()
    debugger.set_break(__file__, stepped.__code__.co_firstlineno + 7)
    try:
        debugger.runcall(ag.grad(stepped), 0.5)
    finally:
        debugger.clear_all_breaks()
        sys.settrace(before)
    assert stops == [(1, True)]


def test_recursion_goes_as_deep_and_meets_new_functions_there():
    def bottom(x):
        return math.sin(1 + (1 + (1 + (1 + (1 + (1 + (1 + (1 + (1 + (1 + (1 + x)))))))))))

    def descend(x, n):
        return descend(x, n - 1) if n else bottom(x)

    room = sys.getrecursionlimit() - len(traceback.extract_stack())
    assert ag.grad(descend)(0.0, room - 50) == pytest.approx(math.cos(11))


def test_nothing_is_kept_alive(tmp_path):
    text = """
        import math
        def make(payload):
            class Local:
                scale = 2.0
                def wave(self, x):
                    return self.scale * math.sin(x) * len(payload)
            return Local
    """
    payload = np.ones(3)
    kind = load(tmp_path / "passing.py", text).make(payload)
    assert ag.grad(kind().wave)(0.0) == 6
    watched = [weakref.ref(x) for x in (payload, kind, kind.wave, kind.wave.__code__)]
    del payload, kind
    gc.collect()
    assert [ref() is None for ref in watched] == [True] * 4


def test_what_outlives_the_call_is_ordinary():
    def make():
        return lambda: math.sin(1)

    assert followed(make).__code__.co_code == make().__code__.co_code
