"""Finds all that a call can read or change outside its arguments, and makes a guard of each.

It starts from the function, and follows closure cells, the globals that the bytecode names, items,
and those attributes that any function on the way names. That is more than one call reads, but never
less. The search runs before the call, so a guard that fails right after the call shows an effect.

Each object is queued with a `text`, which spells it for messages, and with `paths`, the constant
subscripts that the code applies to it. For `config["rate"]`, only that one item is guarded. The
code of a *trusted* library, such as NumPy, is not searched; `purity` says which those are. What
that code really uses is found by a `witness` of the traced run.
"""

import builtins
import collections
import decimal
import enum
import importlib.util
import operator
import pathlib
import random
import re
import sys
import types
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.guards import purity, state
from autograd.compiler.guards.bytecode import DOTTED, Path, Uses, summarise
from autograd.compiler.guards.signature import Signature
from autograd.compiler.guards.state import Attribute, Item, Slot
from autograd.compiler.guards.tree import MISSING, Guard
from autograd.compiler.ir.constants import ATOMS
from autograd.core import labels, objects
from autograd.core.naming import name_of
from autograd.core.parameter import Parameter
from autograd.core.tensor import UNTRACKED, Tensor, current
from autograd.core.types import Array, NDArray
from autograd.engine.randomness import GENERATOR_MAKERS, GENERATORS, Generator
from autograd.kernels import backend
from autograd.source import twins

_BUDGET = 200_000  # The most objects and items that are guarded.
_WHOLE: set[Path] = {()}  # The code may use the object in any way.
_DOTTED: set[Path] = {DOTTED}  # The code only takes attributes of it.
_TYPE_TESTS = frozenset({"isinstance", "isscalar"})
_FIELD_WITH_ATTRIBUTE = re.compile(r"\{\w*\.\w")  # It finds a field such as "{0.rate}".
_MEMORY_TESTS = frozenset({"shares_memory", "may_share_memory", "__array_interface__", "ctypes"})
_DATES = re.compile(r"datetime|M8|busday|Timestamp|Period|date_range")
# These attributes of a class or an object are never followed or guarded.
_NEVER_RUN = frozenset(
    """__dict__ __weakref__ __doc__ __module__ __annotations__ __slots__ __slotnames__
    __dataclass_fields__ __dataclass_params__ __orig_bases__ __parameters__ __abstractmethods__
    __init_subclass__ __annotate_func__ __annotations_cache__ __static_attributes__
    __classdictcell__ __firstlineno__ _abc_impl""".split()
)


class Unsafe(Exception):
    """The function can reach something whose changes no guard would notice."""


class Sightings(NamedTuple):
    """What traced runs have used, and no code of the user's names."""

    attributes: dict[type, set[str]]  # By the class of their owners.
    functions: weakref.WeakSet[types.FunctionType]

    def update(self, other: "Sightings") -> None:
        for kind, names in other.attributes.items():
            self.attributes.setdefault(kind, set()).update(names)
        self.functions.update(other.functions)


class Reach:
    """The objects that one call can reach.

    Attributes:
        guards: While all of these hold, the traced program does what the function would do.
        generators: The random generators.
        arrays: The plain arrays.
        tensors: The arrays of the untracked Tensors, by id.
        parameters: The ids of the Parameters.
        alive: Every object found. Guards know objects by id, so none may be freed.
        attributes: The attribute names in the reachable code, each with its subscripts.
        any_attribute: Whether the code can read attributes that it does not name.
        runs_hooks: Whether the code may start a backward pass, which runs Parameters' hooks.
        compares_identities: Whether the code uses `is` or `id`, and so can notice aliases.
        compares_memory: Whether it can ask if two arrays overlap.
        codes: The code that has been searched.
        tests_for_numbers: Whether the code has a type test such as `isinstance(x, float)`.
    """

    def __init__(self, fn: Callable[..., object], call: Signature, sightings: Sightings) -> None:
        self.sightings = sightings
        self.codes: set[types.CodeType] = set()
        self._has_unfollowed_code = self._makes_generators = False
        self.attributes: Uses = {}
        self.names: set[str] = set()  # The globals and strings in the code.
        self.type_tests: set[str] = set()  # Every name used by a function that has a type test.
        self._has_unfollowed_tests = False
        self.any_attribute = self.runs_hooks = self.compares_identities = False
        names = {id(x): name for name, x in call.leaves()} if call.objects else {}
        known = None
        while known != self._learnt():  # A name found late can matter to an earlier object.
            known = self._learnt()
            self._start()
            self._push(fn, name_of(fn))
            for x in call.objects:
                self._push(x, names.get(id(x), "an argument"))
            for function in sorted(sightings.functions, key=name_of):
                self._push(function, name_of(function))
            for kind in call.container_classes():
                self._class(kind, constructs=False)
            for x, text, paths in self._queue:
                self._visit(x, text, paths)
        self.generators += call.generators
        self.tests_for_numbers = bool(self.type_tests & purity.NUMBER_TYPES)
        self.compares_memory = not _MEMORY_TESTS.isdisjoint({*self.names, *self.attributes})
        self._refuse_what_tracing_changes(call)
        self.guards = list(self._found.values())
        for guard in self.guards:
            guard.remember()

    def add(self, guard: Guard) -> None:
        """Add a guard of something that the run has read, and cannot have changed."""
        if guard.identity not in self._found:
            guard.remember()
            self._found[guard.identity] = guard
            self.guards.append(guard)

    def names_for(self, kind: type) -> frozenset[str]:
        """The attributes that a library may use, of the instances of `kind`."""
        return purity.names_used_by_library_bases(kind).union(
            self.sightings.attributes.get(kind, ())
        )

    def _learnt(self) -> tuple[int, ...]:
        """What is known about the code so far. The search repeats until this stays the same."""
        uses = sum(map(len, self.attributes.values()))
        return (
            uses,
            len(self.names),
            self.any_attribute,
            self.runs_hooks,
            self._has_unfollowed_tests,
            self._has_unfollowed_code,
        )

    def _start(self) -> None:
        self._queue: list[tuple[object, str, set[Path]]] = []
        self._seen: set[Hashable] = set()
        self._found: dict[Hashable, Guard] = {}
        self._named = frozenset(self.attributes)
        self._cost = 0
        self.alive: list[object] = []
        self.generators: list[Generator] = [np.random, random]
        self.arrays: list[NDArray] = []
        self.tensors: dict[int, Array] = {}
        self.parameters: set[int] = set()

    def _watch(self, guard: Guard) -> None:
        self._found.setdefault(guard.identity, guard)

    def _push(self, x: object, text: str, paths: set[Path] = _WHOLE) -> None:
        """Queue `x` for a visit, unless it is a plain constant or was queued with these `paths`."""
        if type(x) is str and len(x) <= 5 and x.lower() in ("now", "today"):
            self.names.add(x)
        if type(x) in ATOMS or type(x) is float or x is MISSING:
            return
        if isinstance(x, type):
            paths = _DOTTED if paths == _DOTTED else _WHOLE
        elif () in paths or DOTTED in paths or type(x) not in (dict, list, tuple):
            paths = _WHOLE
        mark = id(x) if paths is _WHOLE else (id(x), frozenset(paths))
        if mark not in self._seen:
            self._seen.add(mark)
            self.alive.append(x)
            self._queue.append((x, text, paths))
            self._spend(1, text)

    def _spend(self, amount: int, text: str) -> None:
        self._cost += amount
        if self._cost > _BUDGET:
            raise Unsafe(f"it can reach too many objects to guard, among them {text:.80}")

    def _follow(self, item: Item, paths: set[Path]) -> None:
        """Guard a variable, item or attribute, and queue the value that it holds."""
        self._watch(item)
        if item.value is np.ndarray or item.value is Tensor:
            self._note_array_type(item.value, item.name)
        self._push(item.value, item.text, paths)

    def _note_array_type(self, kind: type, name: object) -> None:
        """Note that `np.ndarray` or `Tensor` was found under `name`.

        Type tests are recognised by the names in them. If this name is an alias, any call of
        `isinstance` may be a test for an array.
        """
        if name not in purity.ARRAY_TYPES and "isinstance" in self.names:
            if kind is Tensor or self._has_unfollowed_tests:
                self.type_tests.add("ndarray")

    def _visit(self, x: object, text: str, paths: set[Path]) -> None:
        if isinstance(x, type):
            self._class(x, constructs=paths is _WHOLE, text=text)
        elif paths is not _WHOLE:
            for key in sorted({path[0] for path in paths}, key=repr):
                rest = {path[1:] for path in paths if path[0] == key}
                self._follow(Item(x, key, f"{text}[{key!r}]"), rest)
        elif isinstance(x, enum.Enum):
            self._class(type(x), constructs=False)
            self._attributes_of(x, text, vars(x), ["_value_"])
        elif isinstance(x, Tensor):
            self._tensor(x, text)
        elif isinstance(x, purity.HARMLESS) or backend.is_device_ufunc(x) or purity.is_fft(x):
            if isinstance(x, np.ufunc) and "vectorized" in x.__name__:
                raise Unsafe(f"{text} hides a Python function")
            if isinstance(x, decimal.Decimal):
                self._watch(state.DecimalContext())
            if isinstance(x, np.void):
                raise Unsafe(f"{text} is a record, which changes with the array that it is from")
        elif backend.is_array(x):
            self._array(x, text)
        elif purity.module_of(type(x)).startswith("cupy.random"):  # No guard can read its state.
            raise Unsafe(f"{text} draws random numbers on a GPU")
        elif isinstance(x, GENERATORS):
            if isinstance(x, random.SystemRandom):
                raise Unsafe(f"{text} draws random numbers from the system")
            self.generators.append(x)
        elif isinstance(x, types.ModuleType):
            self._module(x, text)
        elif isinstance(x, pathlib.PurePath):
            if not purity.FILE_METHODS.isdisjoint(self.attributes):
                raise Unsafe(f"it can use the file {text}, which may change between calls")
        elif not self._callable(x, text):
            self._instance(x, text)

    def _array(self, x: NDArray, text: str) -> None:
        if x.dtype.hasobject or isinstance(x, np.ma.MaskedArray):
            raise Unsafe(f"{text} is a masked or an object array")
        self.arrays.append(x)
        self._watch(state.Contents(x, text))

    def _tensor(self, x: Tensor, text: str) -> None:
        if isinstance(x, Parameter):
            self.parameters.add(id(x))
            self._watch(state.Weight(x, self.runs_hooks, text))
            for hook in list(x.leaf_hooks.values()) if self.runs_hooks else ():
                self._push(hook, f"a hook of {text}")
            self._class(type(x), constructs=False)
            self._attributes_of(x, text, getattr(x, "__dict__", None))
            return
        if labels.bare(x) is not x:
            raise Unsafe(f"{text} stands for a pandas object: call .to_numpy() on it beforehand")
        now = current(x)
        if now.traced_by is not UNTRACKED or now.trace_note:
            raise Unsafe(f"{text} is tracked or came from a Parameter: pass it as an argument")
        self.tensors[id(now.primal)] = now.primal
        self._watch(state.Contents(x, text))

    def _callable(self, x: object, text: str) -> bool:
        """Follow `x` if it is a function or wraps one, and say whether it was."""
        parts: Iterable[object]
        type_module = purity.module_of(type(x))
        if isinstance(x, types.FunctionType):
            self._function(x, text)
            return True
        if (wrapped := objects.wrapped_by(x)) is not None:
            parts = wrapped
        elif isinstance(x, types.MethodType):
            self._push(x.__self__, "self" if x.__self__ is not None else text)
            parts = [x.__func__]
        elif isinstance(x, operator.attrgetter | operator.methodcaller | operator.itemgetter):
            self.any_attribute, parts = True, []
        elif hasattr(type(x), "__self__") or type_module.startswith(("numpy", "_cython")):
            if not callable(x) or isinstance(type(x).__call__, types.FunctionType):
                return False  # It is an object with state, such as a polynomial.
            owner = getattr(x, "__self__", None)
            if owner is None or isinstance(owner, types.ModuleType):
                self._library_function(x, text)
            elif isinstance(owner, type) and not purity.is_trusted(owner):
                raise Unsafe(f"it can call {text}, whose result may change between calls")
            parts = [] if isinstance(owner, types.ModuleType) else [owner]
        else:
            return False
        for part in parts:
            self._push(part, text)
        return True

    def _library_function(self, x: object, text: str) -> None:
        if not purity.is_trusted(x) or purity.touches_the_world(x):
            raise Unsafe(f"it can call {text}, whose result may change between calls")
        self._makes_generators |= any(x is maker for maker in GENERATOR_MAKERS)
        if purity.module_of(x) == "decimal":
            self._watch(state.DecimalContext())
        if purity.tests_for_an_array(x):
            self.type_tests.add("ndarray")
        self.any_attribute |= purity.reads_any_attribute(x)
        self.runs_hooks |= purity.runs_hooks(x)

    def _function(self, fn: types.FunctionType, text: str) -> None:
        cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
        if purity.is_trusted(fn):  # It may wrap the user's function, as `grad(f)` does.
            self._library_function(fn, text)
            if purity.is_array_api_wrapper(fn):
                return
            for name, cell in cells.items():
                self._push(Slot(cell, "cell_contents").get(), name)
            return
        name, summary = fn.__qualname__, summarise(fn.__code__)
        self.codes.update(summary.codes)
        is_generated = fn.__code__.co_filename == "<string>" and fn.__name__.startswith("__")
        if not (twins.is_own(fn) or is_generated or twins.is_followed(fn)):
            self._has_unfollowed_code = True
        self._watch(state.Definition(fn))
        self._push(fn.__defaults__, f"the defaults of {name}")
        self._push(fn.__kwdefaults__, f"the defaults of {name}")
        for attribute, paths in summary.attributes.items():
            self.attributes.setdefault(attribute, set()).update(paths)
        self.names.update(summary.globals, summary.strings)
        self.any_attribute |= summary.matches_classes or "__dict__" in summary.attributes
        if "format" in summary.attributes:
            self.any_attribute |= any(map(_FIELD_WITH_ATTRIBUTE.search, summary.strings))
        used = {*summary.globals, *summary.cells, *summary.attributes}
        tests = summary.matches_classes or "type" in summary.globals or used & _TYPE_TESTS
        if not purity.module_of(fn).startswith("autograd."):  # Our own tests allow for Tensors.
            told = {*(used if tests else ()), *map(_type_told_by, summary.asked)}
            if told and twins.is_followed(fn):  # Its type tests answer as for plain values.
                told &= {"Tensor"}
            else:
                self._has_unfollowed_tests |= bool(tests)
            self.type_tests |= told
            self.compares_identities |= summary.compares_identities
        for variable, cell in cells.items():
            by_super = variable == "__class__" and "super" in used
            paths = _DOTTED if by_super else summary.cells.get(variable, _WHOLE)
            self._follow(Slot(cell, "cell_contents", variable), paths)
        for variable, paths in summary.globals.items():
            self._follow(Item(fn.__globals__, variable, variable), paths)
            if variable not in fn.__globals__:
                self._push(vars(builtins).get(variable), variable)
        for module in sorted(summary.imports):
            module = importlib.util.resolve_name(module, fn.__globals__.get("__package__"))
            for each in (module, module.partition(".")[0]):
                self._follow(Item(sys.modules, each, f"the module {each}"), _WHOLE)
        self._attributes_of(fn, name, vars(fn))

    def _module(self, module: types.ModuleType, text: str) -> None:
        if not purity.is_trusted(module):
            self._attributes_of(module, text, vars(module), vars(module).keys() & {"__getattr__"})
            return
        # `autograd.numpy` looks some of its names up in NumPy's namespace only when asked.
        mirrored = sys.modules.get(module.__name__.removeprefix("autograd."), module)
        for name in sorted({*self.attributes, *(self.names if self.any_attribute else ())}):
            for namespace in {id(m): vars(m) for m in (module, mirrored)}.values():
                found = namespace.get(name)
                if callable(found) or isinstance(found, types.ModuleType):
                    self._watch(Item(namespace, name, f"{text}.{name}"))
                    self._push(found, f"{text}.{name}")

    def _class(self, kind: type, constructs: bool, text: str = "") -> None:
        """Follow the attributes of a class and of its bases.

        Python calls special methods without naming them, so all of those are followed. The
        constructors are the exception, unless `constructs` says that the code may make an instance.
        """
        if purity.is_trusted(kind):
            self.runs_hooks |= purity.runs_hooks(kind)
            if text:  # The code names the class, and does not just hold an instance.
                self._library_function(kind, text)
            return
        if purity.hides_state(kind) and not issubclass(kind, Tensor | BaseException):
            raise Unsafe(f"it can use the class {kind.__name__}, whose state no guard can see")
        if (id(kind), constructs) in self._seen:
            return
        self._seen.add((id(kind), constructs))
        self.alive.append(kind)
        self._class(type(kind), constructs=False)
        bases = [base for base in kind.__mro__ if not purity.is_trusted(base)]
        constructs |= bool(
            self.names & {"type", "replace"}
            or self._named & {"__class__", "replace", "_replace"}
            or any(
                type(vars(base).get(name)) is classmethod for base in bases for name in self._named
            )
        )
        unused = {*(() if constructs else objects.CONSTRUCTORS)}
        if not self._has_unfollowed_code:  # Followed code reports each `repr`.
            unused.add("__repr__")
        for base in bases:
            own = [name for name in vars(base) if name.startswith("__") and name.endswith("__")]
            always = set(own).difference(unused).union(self.names_for(kind))
            skipped = unused.difference(always, self.attributes)
            self._attributes_of(base, base.__name__, vars(base), always, skipped)

    def _instance(self, x: object, text: str) -> None:
        kind = type(x)
        if labels.is_pandas(x) or labels.derives_from(kind, "pandas", "Index"):
            self._class(kind, constructs=False)
            self._table(x, text)
            return
        if (package := purity.module_of(kind).partition(".")[0]) in ("pandas", "xarray"):
            raise Unsafe(
                f"{text} is a {package} {kind.__name__}: call .to_numpy() on it beforehand"
            )
        if purity.hides_state(kind):
            raise Unsafe(f"{text} is a {kind.__name__}, whose state no guard can see")
        if isinstance(x, state.COLLECTIONS):
            self._collection(x, text)
        self._class(kind, constructs=False)
        # A library's code is not read, so it may use any attribute, or any field of a dataclass.
        unread = purity.is_trusted(kind) or hasattr(kind, "__dataclass_fields__")
        reachable = getattr(kind, "_reachable", None) if purity.is_ours(kind) else None
        for name in state.slots_of(kind) if reachable is None else ():
            if unread or self.any_attribute or name in {*self.attributes, *self.names_for(kind)}:
                self._follow(Slot(x, name, f"{text}.{name}"), _WHOLE)
        namespace = getattr(x, "__dict__", None)
        if namespace is not None and purity.is_ours(kind):  # These attributes never change.
            for name in namespace if reachable is None else reachable:
                value = namespace[name] if name in namespace else getattr(x, name)
                self._push(value, name.strip("_"))
            if hasattr(kind, "cache_info"):  # A compiled function takes attributes, as others do.
                private = [name for name in namespace if name.startswith("_")]
                self._attributes_of(x, text, namespace, skipped=private)
        elif namespace is not None:
            unread &= kind is not types.SimpleNamespace
            always, skipped = list(namespace) if unread else [], []
            if isinstance(x, np.vectorize):  # Its cached ufuncs only wrap `pyfunc`.
                always, skipped = [*always, "pyfunc"], ["_ufunc"]
            self._attributes_of(x, text, namespace, always, skipped)

    def _table(self, x: Any, text: str) -> None:
        """Guard a pandas object, with what a copy of it leaves out or shares."""
        self._watch(state.Table(x, text))
        for name in sorted(vars(x)):
            is_the_users = not (name.startswith("_") or hasattr(type(x), name))
            if is_the_users and (self.any_attribute or name in self.attributes):
                self._follow(Attribute(x, name, f"{text}.{name}"), _WHOLE)
        for column in [each for _, each in x.items()] if x.ndim > 1 else [x]:
            for cell in column.to_numpy() if column.dtype == object else ():
                if isinstance(cell, list | dict | set | np.ndarray):
                    self._push(cell, f"a cell of {text}")

    def _collection(self, x: Any, text: str) -> None:
        items = state.Items(x, text)
        pairs = items.pairs()
        self._spend(len(pairs), text)
        if not isinstance(x, tuple | frozenset):
            self._watch(items)
        for key, item in pairs:
            self._push(key, text)
            if item is np.ndarray or item is Tensor:
                self._note_array_type(item, None)
            if type(item) not in ATOMS and type(item) is not float:
                self._push(item, f"{text}[{key!r}]")
        if isinstance(x, collections.defaultdict):
            self._push(x.default_factory, text)

    def _attributes_of(
        self,
        x: object,
        text: str,
        namespace: Mapping[str, object] | None,
        always: Collection[str] = (),
        skipped: Iterable[str] = (),
    ) -> None:
        """Follow the attributes in `namespace` that the code names, and those in `always`."""
        if namespace is None:
            return
        always = {*always, *self.names_for(type(x))}
        named, every = self._named.union(always), self.any_attribute
        chosen = {name for name in namespace if not name.startswith("__")} if every else set()
        chosen.update(named.intersection(namespace))
        chosen -= _NEVER_RUN.union(skipped)
        self._watch(state.Names(x, None if every else named, text))
        for name in sorted(chosen):
            paths = _WHOLE if every or name in always else self.attributes[name]
            self._follow(Attribute(x, name, f"{text}.{name}"), paths)

    def _refuse_what_tracing_changes(self, call: Signature) -> None:
        """Raise `Unsafe` if the code could behave differently when it is traced or compiled."""
        used = self.names.union(self.attributes)
        scalars = any(isinstance(x, np.generic) for x in call.arrays)
        if self.type_tests & {*purity.ARRAY_TYPES, "isscalar"} or (
            scalars and self.tests_for_numbers
        ):
            raise Unsafe("it tests whether a value is an array or a scalar, which tracing changes")
        setters = {"seed", "set_state", "setstate", "bit_generator", "spawn"}
        # The first two generators are the modules `np.random` and `random`, which are always there.
        if len(self.generators) > 2 and used & setters:
            raise Unsafe("it can set the state of a random generator")
        if purity.PANDAS_EFFECTS & used and any(
            type(x) is state.Table for x in self._found.values()
        ):
            raise Unsafe("it can call a method of pandas's that has an effect, or reads variables")
        if self._makes_generators and self._has_unfollowed_code:
            raise Unsafe("it can make a random generator, and has code that is not followed")
        if {"now", "today"} & {name.lower() for name in self.names} and any(
            map(_DATES.search, used)
        ):
            raise Unsafe("it can read the clock")
        if {"errstate", "raise"} <= used or "catch_warnings" in used:
            raise Unsafe("it listens for floating-point faults, which a program does not report")


def _type_told_by(attribute: str) -> str:
    """The type that `hasattr(x, attribute)` tells apart from a Tensor, or "" if none."""
    if hasattr(Tensor, attribute) and not hasattr(np.ndarray, attribute):
        return "Tensor"
    if hasattr(Tensor, attribute) != hasattr(np.ndarray, attribute):
        return "ndarray"
    return "float" if hasattr(Tensor, attribute) != hasattr(0.0, attribute) else ""
