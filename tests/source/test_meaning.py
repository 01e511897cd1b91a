"""Followed code does what plain code does: each case has the same result either way."""

import collections
import dataclasses
import enum
import inspect
import itertools
import os
import sys
import tempfile
import typing
import warnings
from unittest import mock

import numpy as np
import pytest

from tests.source.language import Cases, each, followed

case = Cases()


def failure(fn, *args):
    try:
        return fn(*args)
    except Exception as error:
        return type(error), str(error)


class Logged:
    """Every operator is noted, and declined."""

    def __init__(self, log):
        self.log = log

    def decline(self, other):
        self.log.append((type(self).__name__, type(other).__name__))
        return NotImplemented

    __add__ = __radd__ = __iadd__ = __rmul__ = __eq__ = __lt__ = __gt__ = __rmod__ = decline

    def __index__(self):
        return 2


@case
def order_of_evaluation():
    log = []

    def note(name, value):
        log.append(name)
        return value

    table, box = {0: [1, 2]}, mock.Mock(a=1)
    note(1, table)[note(2, 0)][note(3, 0) : note(4, 1)] = note(5, [3])
    note(6, table[0])[note(7, 0)] += note(8, 1)
    note(9, box).a *= note(10, 2)
    note(11, max)(note(12, 1), *note(13, [2]), key=note(14, abs))
    note(15, box).b, note(16, table)[1] = (c, d) = note(17, (1, 2))
    _ = note(18, 1) < note(19, 0) < note(20, 2) or note(21, 1) in note(22, [1])
    _ = {note(23, 1): note(24, 2)}, f"{note(25, 1):{note(26, 3)}}"
    return log, table, box.a, c, d


@case
def declined_operators():
    log = []
    a, b = Logged(log), Logged(log)

    def add_in_place(x, y):
        x += y

    results = [a == b, a != b, a == a, [1] * a, None == a, b"%d" % a]  # noqa: E711
    results += [failure(lambda: a + b), failure(lambda: a < 1), failure(lambda: [1] + a)]  # noqa: RUF005
    return results, failure(add_in_place, a, b), log


@case
def the_left_operand_has_the_first_turn():
    class Odd(tuple):
        def __eq__(self, other):
            return "odd"

    return collections.namedtuple("Plain", "a")(1) == Odd([1]), (1,) == Odd([1])


@case
def a_special_method_that_is_no_function():
    class Declines:
        def __call__(self, other):
            return NotImplemented

    class Left:
        __add__ = Declines()

    class Right:
        def __radd__(self, other):
            return "right"

    return Left() + Right(), mock.MagicMock() == Logged([])


@case
def subclasses_of_arrays():
    class Own(np.ndarray):
        def __getitem__(self, key):
            return super().__getitem__(key)

    return Own((2, 2))[0].shape, np.poly1d([1, 2]) != None, np.poly1d([1, 2]) == None  # noqa: E711


@case
def record_arrays():
    records = np.rec.array([(1.0, 2.0)], names="a,b")
    return records[0].a, type(records[:1]), records.__getitem__("b").tolist()


@case
def mappings():
    source = collections.UserDict(ab=1, cd=2)
    return dict(source), dict(source, e=3), {**source}, dict(collections.ChainMap(source))


@case
def a_missing_key():
    class Hidden(dict):
        def __contains__(self, key):
            return False

        def __missing__(self, key):
            return "missing"

    return Hidden(a=1)["a"], Hidden()["a"]


@case
def delegation_to_an_iterator():
    class Echo:
        def __iter__(self):
            return self

        def __next__(self):
            return "next"

        def send(self, value):
            return value

    def outer():
        yield from Echo()

    running = outer()
    return next(running), running.send("sent")


@case
def an_iterator_is_started_once():
    log = []

    class Counted:
        def __iter__(self):
            log.append("iter")
            yield from "ab"

    a, b = Counted()
    return [*Counted()], list(zip(Counted(), Counted(), strict=True)), a, b, log


@case
def a_chain_starts_each_iterator_in_its_turn():
    class Snapshot:
        def __iter__(self):
            return iter(list(values))

    values = [1]
    chained = itertools.chain(Snapshot(), Snapshot())
    values.append(next(chained) + 1)
    return list(chained)


@case
def a_file_is_closed_when_it_is_dropped():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        open(os.path.join(folder, "file"), "w").write("text")
        return open(os.path.join(folder, "file")).read()


@case
def a_query_of_pandas_sees_local_variables():
    least = 1
    return least, len(pytest.importorskip("pandas").DataFrame({"a": [1, 2]}).query("a > @least"))


@case
def local_variables():
    a, b = c = 1, 2
    match c:
        case tuple():
            inside = sorted(locals())
    return inside, sorted(vars()), eval("a + b"), dir()


@case
def a_class_pattern_that_is_not_reached():
    match 1:
        case int():
            return "int"
        case np.no_such_class():
            return "other"


@case
def attributes_of_a_bool():
    return hasattr(True, "shape"), getattr(False, "dtype", None), hasattr(True, "real")


@case
def an_attribute_of_a_fortran_routine():
    routine = pytest.importorskip("scipy.linalg").blas.dasum
    routine.noted = 1
    return vars(routine).pop("noted")


@case
def fallback_for_attributes():
    class Proxy:
        def __getattribute__(self, name):
            raise AttributeError(name)

        __getattr__ = staticmethod(str.upper)

    return Proxy().name


@case
def the_module_of_a_new_class():
    class Meta(type):
        def __init__(cls, *args):
            super().__init__(*args)

    make = type
    made = [
        make("A", (), {}),
        type("A", (), {}),
        Meta("A", (), {}),
        collections.namedtuple("A", "a"),
        enum.Enum("A", "a"),
        typing.TypeVar("A"),
        dataclasses.make_dataclass("A", ["a"]),
    ]
    return [each.__module__ for each in made]


@case
def the_callers_frame():
    class Spy:
        def __getitem__(self, key):
            return sys._getframe().f_back.f_code.co_name, sys._getframe(1).f_code.co_name

        @property
        def caller(self):
            return inspect.currentframe().f_back.f_code.co_name

    return Spy()[0], Spy().caller


@case
def names_and_first_lines():
    @staticmethod
    def generator(a):
        yield sys._getframe().f_code.co_firstlineno

    generator.__func__.__qualname__ = "renamed"
    return generator(1).__qualname__, next(generator(1)), failure(generator), generator.__name__


@case
def errors():
    class Returns:
        def __init__(self):
            return 1

    def unpack(x):
        _a, (_b, _c) = x

    def enter(x):
        with x:
            pass

    found = [
        failure(Returns),
        failure(lambda x=None: x()),
        failure(lambda: (1).a),
        failure(enter, 1),
    ]
    return found, [failure(unpack, x) for x in (1, [1], [1, 2], [1, [1, 2, 3]])]


@case
def a_list_that_holds_itself():
    loop = []
    loop.append(loop)
    return str(loop), f"{loop}", repr(loop)


@each(case)
def test_same_result(fn):
    assert followed(fn) == fn()
