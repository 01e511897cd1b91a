import collections
import dataclasses
import functools
import time

import numpy as np
import pytest

import autograd as ag
from autograd.core import trees

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Positive:
    value: float
    absent: None = None

    def __post_init__(self):
        assert self.value > 0


def nest(a, b, c, d, e):
    return {
        "z": [a, (Point(b, None), Positive(c))],
        1: collections.OrderedDict(k=d, empty=()),
        "a": collections.defaultdict(list, k=e),
    }


def test_a_gradient_has_the_structure_of_its_argument():
    tree = nest(1.0, 2.0, 3.0, 4.0, 5.0)
    g = ag.grad(lambda t: -sum(x * x for x in trees.flatten(t)[0]))(tree)
    leaves, structure = trees.flatten(g)
    assert leaves == [-2, -4, -6, -8, -10] and structure == trees.flatten(tree)[1]
    assert type(g["z"][1][1]) is Positive and g["a"].default_factory is list


def test_a_refusal_spells_the_path_to_the_leaf():
    with pytest.raises(TypeError, match=r"argument 0\['z'\]\[1\]\[0\]\.x"):
        ag.grad(lambda t: 1.0)(nest(1.0, np.arange(2), 3.0, 4.0, 5.0))


def test_dicts_are_matched_by_key():
    tangent = ag.jvp(lambda d: d["a"], ({"a": 1.0, "b": 2.0},), ({"b": 5.0, "a": 7.0},))[1]
    assert tangent == 7


def test_replace_keeps_untouched_and_cyclic_containers():
    loop = [1]
    loop.append(loop)
    out = trees.replace(lambda x: 3 if x == 2 else x, (loop, [2]))
    assert out[0] is loop and out[1] == [3]


class Named(dict):
    def __init__(self, name, **items):
        super().__init__(items)
        self.name = name

    def __getattr__(self, key):
        return self[key]


class Mirrored(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Pair(tuple):
    def __new__(cls, a, b):
        return super().__new__(cls, (a, b))


class Layers(list):
    def __init__(self, *layers):
        super().__init__(layers)
        self.depth = len(layers)


@dataclasses.dataclass
class Scale:
    log: float

    @functools.cached_property
    def value(self):
        return np.exp(self.log)


def test_subclasses_keep_their_type_and_attributes():
    def f(named, mirrored, pair, layers, scale):
        return (
            named.a * len(named.name)
            + mirrored.a * pair[0]
            + layers[1] * layers.depth
            + scale.value
        )

    args = Named("abc", a=1.0), Mirrored(a=4.0), Pair(5.0, 1.0), Layers(1.0, 1.0), Scale(0.0)
    assert f(*args) == 26
    gs = ag.grad(f, "all")(*args)
    assert gs == ({"a": 3}, {"a": 5}, (4, 0), [0, 2], Scale(1.0))
    assert list(map(type, gs)) == list(map(type, args))
    assert trees.map_leaves(int, time.gmtime(0)).tm_year == 1970
