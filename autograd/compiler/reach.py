"""Finds all that a call can read or change outside its arguments, and makes a guard of each.

It starts from the function, and follows closure cells, the globals that the bytecode names, items,
and those attributes that any function on the way names. That is more than one call reads, but never
less. It happens before the call, so a guard that fails right after it shows an effect.
"""

import builtins
import collections
import functools
import importlib.util
import operator
import random
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from autograd.compiler import purity
from autograd.compiler.bytecode import Path, Uses, summarise
from autograd.compiler.guards import ATOMS, MISSING, Contents, Expression, Guard, key_of
from autograd.compiler.places import Attribute, Place, Slot
from autograd.core.parameter import Parameter
from autograd.core.tensor import UNTRACKED, Tensor, current
from autograd.engine.randomness import GENERATORS
from autograd.kernels import backend

_BUDGET = 200_000  # objects and items
_WHOLE: set[Path] = {()}
_COLLECTIONS = (tuple, list, dict, set, frozenset, collections.deque, types.MappingProxyType)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_NEVER_RUN = frozenset(
    """__dict__ __weakref__ __doc__ __module__ __annotations__ __slots__ __slotnames__ __hash__
    __dataclass_fields__ __dataclass_params__ __orig_bases__ __parameters__ __abstractmethods__
    __init_subclass__ __repr__ __annotate_func__ __annotations_cache__ _abc_impl""".split()
)


class Unsafe(Exception):
    """The function can reach something whose changes no guard would notice."""


class Reach:
    """guards:     hold for as long as replaying a trace of the call is the same as the call.
    generators: the random generators, which the call must not draw from.
    repairs:    by expression, how to replace what the call stored there.
    """

    def __init__(self, roots: Iterable[tuple[str, Any]]) -> None:
        self.attributes: Uses = {}
        self.names: set[str] = set()  # globals and strings in the code
        self.any_attribute = False
        roots = list(roots)
        known = None
        while known != self._learnt():  # a name found late can matter to an object met early
            known = self._learnt()
            self._start()
            for text, root in roots:
                self._push(root, text)
            for x, text, paths in self._queue:
                self._visit(x, text, paths)
        self._refuse_what_tracing_changes()
        self.guards = [self._guard(*found) for found in self._found.values()]

    def _learnt(self) -> tuple[int, ...]:
        return sum(map(len, self.attributes.values())), len(self.names), self.any_attribute

    def _start(self) -> None:
        self._queue: list[tuple[Any, str, set[Path]]] = []
        self._seen: set[Hashable] = set()
        self._found: dict[Hashable, tuple[Expression, Any]] = {}
        self._cost = 0
        self.alive: list[Any] = []  # whatever a key knows by its id
        self.generators: list[Any] = [np.random, random]
        self.arrays: list[Any] = []
        self.tensors: set[int] = set()
        self.parameters: set[int] = set()
        self.repairs: dict[Hashable, Callable[[Callable[[Any], Any]], None]] = {}

    def _guard(self, expression: Expression, shown: Any) -> Guard:
        key = expression.probe(())
        if isinstance(key, Contents):
            return Guard(expression, Contents(backend.copy(key.array)), "has the same contents")
        simple = type(shown) in ATOMS or isinstance(shown, float | np.generic)
        return Guard(expression, key, f"== {shown!r:.60}" if simple else "is unchanged")

    def _watch(self, identity: Hashable, text: str, probe: Any, shown: Any = MISSING) -> None:
        self._found.setdefault(identity, (Expression(identity, text, probe), shown))

    def _push(self, x: Any, text: str, paths: set[Path] = _WHOLE) -> None:
        if type(x) in ATOMS or type(x) is float or x is MISSING:
            return
        paths = _WHOLE if () in paths or type(x) not in (dict, list, tuple) else paths
        mark = id(x) if paths is _WHOLE else (id(x), frozenset(paths))
        self.alive.append(x)
        if mark not in self._seen:
            self._seen.add(mark)
            self._queue.append((x, text, paths))
            self._spend(1, text)

    def _spend(self, amount: int, text: str) -> None:
        self._cost += amount
        if self._cost > _BUDGET:
            raise Unsafe(f"it can reach too many objects to guard, among them {text:.80}")

    def _follow(self, place: Place, text: str, paths: set[Path]) -> None:
        identity, value = (id(place.owner), place.key), place.get()
        self._watch(identity, text, place.probe(), value)
        self.repairs[identity] = place.repair
        self._push(value, text, paths)

    def _visit(self, x: Any, text: str, paths: set[Path]) -> None:
        if paths is not _WHOLE:
            for key in sorted({path[0] for path in paths}, key=repr):
                rest = {path[1:] for path in paths if path[0] == key}
                self._follow(Place(x, key), f"{text}[{key!r}]", rest)
        elif isinstance(x, Tensor):
            self._tensor(x, text)
        elif isinstance(x, purity.HARMLESS):
            if isinstance(x, np.ufunc) and "vectorized" in x.__name__:
                raise Unsafe(f"{text} hides a Python function")
        elif backend.is_array(x):
            self._array(x, text)
        elif isinstance(x, GENERATORS):
            if isinstance(x, random.SystemRandom):
                raise Unsafe(f"{text} draws random numbers from the system")
            self.generators.append(x)
        elif isinstance(x, types.ModuleType):
            self._module(x, text)
        elif isinstance(x, type):
            self._class(x, constructs=True)
        elif not self._callable(x, text):
            self._instance(x, text)

    def _array(self, x: Any, text: str) -> None:
        if x.dtype.hasobject or isinstance(x, np.ma.MaskedArray):
            raise Unsafe(f"{text} is a masked or an object array")
        self.arrays.append(x)
        self._watch((id(x), Contents), text, lambda _: Contents(x))

    def _tensor(self, x: Tensor, text: str) -> None:
        if isinstance(x, Parameter):
            self.parameters.add(id(x))
            hooks = x._hooks

            def state(_: Any) -> Hashable:
                return x.requires_grad, x.name, x._value.shape, x._value.dtype, x.device, *hooks

            self._watch((id(x), Parameter), f"{text}, but for its values,", state)
            for hook in list(hooks.values()):
                self._push(hook, f"a hook of {text}")
            self._attributes_of(x, text, getattr(x, "__dict__", None))
            return
        now = current(x)
        if now._trace is not UNTRACKED or now._meta:
            raise Unsafe(f"{text} is tracked or came from a Parameter: pass it as an argument")
        self.tensors.add(id(now._value))
        self._watch((id(x), Contents), text, lambda _: Contents(current(x)._value))

    def _callable(self, x: Any, text: str) -> bool:
        """Follow `x` if it is a function or wraps one, and say whether it was."""
        parts: Iterable[Any]
        if isinstance(x, types.FunctionType):
            self._function(x, text)
            return True
        if isinstance(x, functools.partial):
            parts = x.func, x.args, x.keywords
        elif isinstance(x, types.MethodType):
            self._push(x.__self__, "self" if x.__self__ is not None else text)
            parts = [x.__func__]
        elif isinstance(x, staticmethod | classmethod):
            parts = [x.__func__]
        elif isinstance(x, property):
            parts = x.fget, x.fset, x.fdel
        elif isinstance(x, functools.cached_property):
            parts = [x.func]
        elif isinstance(x, functools._lru_cache_wrapper):
            parts = [x.__wrapped__]
        elif isinstance(x, operator.attrgetter | operator.methodcaller | operator.itemgetter):
            self.any_attribute, parts = True, []
        elif hasattr(type(x), "__self__") or type(x).__module__.startswith(("numpy", "_cython")):
            if not callable(x) or hasattr(type(x), "__array__") or isinstance(x, np.vectorize):
                return False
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

    def _library_function(self, x: Any, text: str) -> None:
        if not purity.is_trusted(x) or purity.touches_the_world(x):
            raise Unsafe(f"it can call {text}, whose result may change between calls")
        self.any_attribute |= purity.reads_any_attribute(x)

    def _function(self, fn: types.FunctionType, text: str) -> None:
        cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
        if purity.is_trusted(fn):  # it may wrap the user's function, as `grad(f)` does
            self._library_function(fn, text)
            for name, cell in cells.items():
                self._push(Slot(cell, "cell_contents").get(), name)
            return
        name, summary = fn.__qualname__, summarise(fn.__code__)
        self.alive += fn.__code__, fn.__defaults__

        def definition(_: Any) -> Hashable:
            return id(fn.__code__), id(fn.__defaults__)

        self._watch((id(fn), types.CodeType), f"the code of {name}", definition)
        self._push(fn.__defaults__, f"the defaults of {name}")
        self._push(fn.__kwdefaults__, f"the defaults of {name}")
        for attribute, paths in summary.attributes.items():
            self.attributes.setdefault(attribute, set()).update(paths)
        self.names.update(summary.globals, summary.strings)
        self.any_attribute |= summary.matches_classes or "__dict__" in summary.attributes
        for variable, cell in cells.items():
            self._follow(Slot(cell, "cell_contents"), variable, summary.cells.get(variable, _WHOLE))
        for variable, paths in summary.globals.items():
            self._follow(Place(fn.__globals__, variable), variable, paths)
            if variable not in fn.__globals__:
                self._push(vars(builtins).get(variable), variable)
        for module in sorted(summary.imports):
            module = importlib.util.resolve_name(module, fn.__globals__.get("__package__"))
            for each in (module, module.partition(".")[0]):
                self._follow(Place(sys.modules, each), f"the module {each}", _WHOLE)
        self._attributes_of(fn, name, vars(fn))

    def _module(self, module: types.ModuleType, text: str) -> None:
        if not purity.is_trusted(module):
            self._attributes_of(module, text, vars(module), vars(module).keys() & {"__getattr__"})
            return
        # `autograd.numpy` looks some of its names up in NumPy's namespace only when asked.
        mirrored = sys.modules.get(module.__name__.removeprefix("autograd."), module)
        for name in list(self.attributes):
            for found in {id(m): vars(m).get(name) for m in (module, mirrored)}.values():
                if callable(found) or isinstance(found, types.ModuleType):
                    self._push(found, f"{text}.{name}")

    def _class(self, kind: type, constructs: bool) -> None:
        if purity.is_trusted(kind):
            if constructs:
                self._library_function(kind, kind.__name__)
            return
        if purity.hides_state(kind) and not issubclass(kind, Tensor | BaseException):
            raise Unsafe(f"it can use the class {kind.__name__}, whose state no guard can see")
        constructs = constructs or "type" in self.names or "__class__" in self.attributes
        if (id(kind), constructs) in self._seen:
            return
        self._seen.add((id(kind), constructs))
        for base in kind.__mro__:
            if not purity.is_trusted(base):
                own = [name for name in vars(base) if name.startswith("__") and name.endswith("__")]
                implicit = [name for name in own if constructs or name not in _CONSTRUCTORS]
                skipped = set(own).difference(implicit).difference(self.attributes)
                self._attributes_of(base, base.__name__, vars(base), implicit, skipped)

    def _instance(self, x: Any, text: str) -> None:
        kind = type(x)
        if purity.hides_state(kind):
            raise Unsafe(f"{text} is a {kind.__name__}, whose state no guard can see")
        if isinstance(x, _COLLECTIONS):
            self._collection(x, text)
        self._class(kind, constructs=False)
        slots = [
            name
            for base in kind.__mro__
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType) and base.__flags__ & purity.HEAP_TYPE
        ]
        # A library's code is not read, so it may use any attribute, or any field of a dataclass.
        unread = purity.is_trusted(kind) or hasattr(kind, "__dataclass_fields__")
        for name in slots:
            if unread or self.any_attribute or name in self.attributes:
                self._follow(Slot(x, name), f"{text}.{name}", _WHOLE)
        namespace = getattr(x, "__dict__", None)
        if namespace is not None and purity.is_ours(kind):  # we do not change these
            for name in getattr(kind, "_reachable", namespace):
                self._push(namespace[name], name.lstrip("_"))
        elif namespace is not None:
            unread &= kind is not types.SimpleNamespace
            self._attributes_of(x, text, namespace, list(namespace) if unread else ())

    def _collection(self, x: Any, text: str) -> None:
        is_mapping = isinstance(x, Mapping)
        self._spend(len(x), text)

        def items(_: Any) -> Hashable:
            return tuple(map(key_of, [*x, *x.values()] if is_mapping else x))

        def repair(plain: Callable[[Any], Any]) -> None:
            if isinstance(x, dict | list | collections.deque):
                for key in list(x) if is_mapping else range(len(x)):
                    x[key] = plain(x[key])

        if not isinstance(x, tuple | frozenset):
            self._watch((id(x), list), text, items)
            self.repairs[id(x), list] = repair
        for key, item in list(x.items() if is_mapping else enumerate(x)):
            self._push(key, text)
            if type(item) not in ATOMS and type(item) is not float:
                self._push(item, f"{text}[{key!r}]")
        self._push(getattr(x, "default_factory", None), text)

    def _attributes_of(
        self, x: Any, text: str, namespace: Any, always: Iterable[str] = (), skipped: Any = ()
    ) -> None:
        if namespace is None:
            return
        named = frozenset(self.attributes)
        every = self.any_attribute
        chosen = {name for name in namespace if not name.startswith("__")} if every else set()
        chosen.update(named.intersection(namespace), always)
        chosen -= _NEVER_RUN.union(skipped)

        def present(_: Any) -> Hashable:
            names = vars(x)
            return id(type(x)), len(names) if every else named.intersection(names)

        def repair(plain: Callable[[Any], Any]) -> None:
            for name in named.intersection(vars(x)):
                Attribute(x, name).repair(plain)

        self._watch((id(x), every, named), f"which attributes {text} has", present)
        self.repairs[id(x), every, named] = repair
        for name in sorted(chosen):
            paths = _WHOLE if every or name in always else self.attributes[name]
            self._follow(Attribute(x, name), f"{text}.{name}", paths)

    def _refuse_what_tracing_changes(self) -> None:
        used = self.names.union(self.attributes)
        if "isscalar" in used or ("ndarray" in used and used & {"isinstance", "type"}):
            raise Unsafe(
                "it asks whether a value is an ndarray or a scalar, and a Tensor is neither"
            )
        if len(self.generators) > 2 and used & {"seed", "set_state", "setstate", "bit_generator"}:
            raise Unsafe("it can set the state of a random generator")
        if {"errstate", "raise"} <= used:
            raise Unsafe(
                "it makes floating-point faults raise, which compiled code does not report"
            )
