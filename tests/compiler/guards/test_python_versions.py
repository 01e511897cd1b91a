"""`jit` reads bytecode and the insides of classes, and both change with each version of Python."""

import sys
import textwrap
import types

import pytest

import autograd as ag
from autograd.compiler.guards.bytecode import summarise
from tests.compiler.same import X, assert_identical, warnings_of

PRELUDE = """
import abc, copy, dataclasses, enum, functools
from typing import *
import numpy as np
T, scale = TypeVar("T"), np.ones(3)
"""
# Each source defines `f`, which reads `scale`. It is listed with the first Python that can run it.
PROGRAMS = {
    "NamedTuple": (11, """
        class Pair(NamedTuple):
            x: np.ndarray
            k: float = 2.0
            def product(self) -> np.ndarray: return self.x * self.k * scale
        def f(x): return Pair(Pair(x).product())._replace(k=3.0)
    """),
    "generic NamedTuple": (11, """
        class One(NamedTuple, Generic[T]):
            x: T
        held = One[np.ndarray](scale)
        def f(x): return x * held.x
    """),
    "dataclass": (11, """
        @dataclasses.dataclass(frozen=True, slots=True)
        class State(Generic[T]):
            x: T
            steps: list[int] = dataclasses.field(default_factory=list)
            rate: ClassVar[float] = 0.5
        held = State(scale)
        def f(x): return dataclasses.replace(held, x=x * held.x * State.rate).x
    """),
    "enum": (11, """
        class Mode(enum.IntFlag):
            A, B = 1, 2
            def apply(self, x): return x * self.value * scale
        def f(x): return Mode.B.apply(x)
    """),
    "TypedDict": (11, """
        class Batch(TypedDict):
            x: np.ndarray
            y: NotRequired[np.ndarray]
        def f(x): return Batch(x=x * scale)
    """),
    "Protocol": (11, """
        @runtime_checkable
        class Layer(Protocol[T]):
            @abc.abstractmethod
            def apply(self, x: T) -> T: ...
        class Scaler(Layer[float]):
            def apply(self, x): return x * scale
        def f(x): return Scaler().apply(x)
    """),
    "a descriptor for __module__, as in Cython 3.1": (11, """
        class Function:
            __module__ = property(lambda self: "program")
            def __call__(self, x): return x * scale
        f = Function()
    """),
    "type parameters": (12, """
        type Vector = np.ndarray
        class Holder[U]:
            def __init__(self, x: U): self.x = x
        def f[U](x: U) -> U: return cast(Vector, Holder[U](x * scale).x)
    """),
    "copy.replace": (13, """
        @dataclasses.dataclass
        class State:
            x: np.ndarray
            def __post_init__(self): self.x = self.x * scale
        held = State(np.ones(3))
        def f(x): return copy.replace(held, x=x).x
    """),
    "lazy annotations": (14, """
        class Pair(NamedTuple):
            x: Undefined
        @dataclasses.dataclass
        class State:
            x: Undefined
        def f(x: Undefined): return State(Pair(x * scale).x).x
    """),
    "Placeholder": (14, """
        divide = functools.partial(np.divide, functools.Placeholder, scale)
        def f(x): return divide(x)
    """),
    "frozendict": (15, """
        options = frozendict(scale=scale)
        def f(x): return x * options["scale"]
    """),
    "sentinel": (15, """
        UNSET = sentinel("UNSET")
        def f(x, k=UNSET): return x * (scale if k is UNSET else k)
    """),
    "unused lazy import": (15, """
        lazy import no_such_module
        def f(x): return x * scale if x.ndim else no_such_module.f(x)
    """),
}  # fmt: skip
RUNNABLE = [name for name, (minor, _) in PROGRAMS.items() if sys.version_info >= (3, minor)]


def module_from(source, monkeypatch, name="program"):
    module = types.ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(PRELUDE + textwrap.dedent(source), vars(module))
    return module


@pytest.mark.parametrize("name", RUNNABLE)
def test_it_compiles_and_notices_a_change(name, monkeypatch):
    program = module_from(PROGRAMS[name][1], monkeypatch)
    compiled = ag.jit(program.f)
    for value in (1, 1, 2):
        program.scale.fill(value)
        assert_identical(compiled(X), program.f(X))
    assert compiled.cache_info() == (1, 2, 0, 2)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports need Python 3.15")
@pytest.mark.parametrize("read", ["settings.rate", "facade.settings.rate"])
def test_what_a_lazy_import_brings_is_guarded(read, monkeypatch):
    settings = module_from("rate = 2", monkeypatch, "settings")
    module_from("lazy import settings", monkeypatch, "facade")
    source = f"import facade\nlazy import settings\ndef f(x): return x * {read}"
    compiled = ag.jit(module_from(source, monkeypatch).f)
    warnings_of(lambda: compiled(X))  # This call makes the import, which is an effect.
    for settings.rate in (3, 3, 4):
        assert_identical(compiled(X), X * settings.rate)
    assert compiled.cache_info() == (1, 2, 1, 2)


@pytest.mark.parametrize(
    ("source", "field", "expected"),
    [
        ("table[-1][0]['k']", "globals", {"table": {(-1, 0, "k")}}),
        ("table['']", "globals", {"table": {("",)}}),
        ("getattr(x, 'rate', None)", "asked", {"rate"}),
        ("getattr(x, 'rate', False)", "globals", {}),
        ("'load'", "strings", {"load"}),
        ("x is None, x is True", "compares_identities", False),
        ("all(y for y in x)", "compares_identities", False),
        ("x is table", "compares_identities", True),
    ],
)
def test_bytecode_has_one_summary_in_every_version(source, field, expected):
    assert getattr(summarise(eval(f"lambda x: ({source})").__code__), field) == expected
