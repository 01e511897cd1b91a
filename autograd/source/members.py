"""The hooks that read and write attributes and items."""

import functools
import itertools
import operator
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from autograd.core.frames import outwards
from autograd.core.overloading import METHODS
from autograd.core.sizes import TABLES, first_size
from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.batching import is_batched
from autograd.engine.mutation import buffers
from autograd.engine.mutation.loans import before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.source import caches, leftovers, specimens
from autograd.source.calls import callee
from autograd.source.iteration import iterated
from autograd.source.leftovers import LEFT
from autograd.source.lifting import ATOMS, Lifter, is_plain_array, is_subclassed
from autograd.source.operators import in_place
from autograd.source.rewriting import hook, is_hook
from autograd.source.routes import Function
from autograd.source.special import MISSING, bound, followed_method, lookup
from autograd.source.twins import is_followed
from autograd.source.witnesses import WITNESSES, note_use

# How to write to an attribute or an item, its owner, its name or key, and its present value.
Place: TypeAlias = tuple[Callable[[Any, Any, Any], None], Any, Any, Any]
_ndarray = np.ndarray
_NO_DESCRIPTORS = ATOMS - {type, bool} | {_ndarray, list, dict, tuple, set, types.ModuleType}
_NUMPYS = frozenset({_ndarray, *[np.dtype(code).type for code in np.typecodes["All"]]})
_CONTAINERS = frozenset({list, tuple, str})

# For each class, the names that Python's own lookup handles without running followable code. An
# entry that is out of date only leaves a property unfollowed.
_NAMES: weakref.WeakKeyDictionary[type, set[str]] = weakref.WeakKeyDictionary()
# The part of that table which is in use. It is quicker, but keeps its classes alive, so it is
# emptied when the outermost transform ends.
RECENT: dict[type, set[str]] = {}
_MOST_RECENT = 2000
_WATCHERS: dict[tuple[type, str], Callable[[Any, str], None]] = {}


def watch(kind: type, names: Iterable[str], watcher: Callable[[Any, str], None]) -> None:
    """Have `watcher(x, name)` called before followed code reads one of these attributes."""
    for name in names:
        _WATCHERS[kind, name] = watcher
        _ordinary_names(kind).discard(name)


@hook
def attribute(x: Any, name: str) -> Any:
    if WITNESSES:
        note_use(x, name)
    kind = type(x)
    if kind in _NO_DESCRIPTORS:
        return getattr(x, name)
    if name in RECENT.get(kind, ()) or name in _ordinary_names(kind):
        value = getattr(x, name)
        return leftovers.recalled(value, x, name) if LEFT and id(value) in LEFT else value
    if issubclass(kind, Tensor) and name in specimens.ASKED_OF_THE_SPECIMEN:
        return specimens.attribute(x, name)
    if kind is bool:  # A program may count on NumPy's bool from comparing a float argument.
        return getattr(x if hasattr(x, name) or not hasattr(np.bool_, name) else np.bool_(x), name)
    if kind is types.FrameType and name == "f_back":
        return next((each for each in outwards(x.f_back) if not is_hook(each)), None)
    if kind is super:
        classes = x.__self_class__.__mro__ if x.__self_class__ else ()
        found = lookup(classes[classes.index(x.__thisclass__) + 1 :] if classes else (), name)
        getter = None if isinstance(x.__self__, type) else _getter(found, x.__self__)
        return getattr(x, name) if getter is None else getter()
    if (watcher := _WATCHERS.get((kind, name))) is not None:
        watcher(x, name)
    fallback, method, getter = followed_method(x, "__getattr__"), None, None
    try:
        if (method := followed_method(x, "__getattribute__")) is not None:
            return callee(method)(x, name)
        found = lookup(kind.__mro__, name)
        if (getter := _getter(found, x)) is not None:
            is_hidden = not hasattr(type(found), "__set__") and name in getattr(x, "__dict__", ())
            if not is_hidden:
                return getter()
        elif fallback is None and watcher is None:
            _ordinary_names(kind).add(name)
        value = (
            getattr(x, name)
            if fallback is None
            else lookup(kind.__mro__, "__getattribute__")(x, name)
        )
        return leftovers.recalled(value, x, name) if LEFT and id(value) in LEFT else value
    except AttributeError:
        if fallback is None:
            # `getattr` has already tried a `__getattr__` that is not followed.
            if (method or getter) is None or lookup(kind.__mro__, "__getattr__") is MISSING:
                raise
    if fallback is None:
        return callee(bound(lookup(kind.__mro__, "__getattr__"), x))(name)
    return callee(fallback)(x, name)


def _ordinary_names(kind: type) -> set[str]:
    if (names := RECENT.get(kind)) is None:
        if len(RECENT) >= _MOST_RECENT:
            RECENT.clear()
        names = RECENT[kind] = _NAMES.setdefault(kind, set())
    return names


def _getter(descriptor: Any, x: object) -> Callable[[], Any] | None:
    """The followed call that gets the value of a class attribute for `x`, if it needs one."""
    if type(descriptor) is types.FunctionType or descriptor is MISSING:
        return None
    if (get := followed_method(descriptor, "__get__")) is not None:
        return functools.partial(callee(get), descriptor, x, type(x))
    if isinstance(descriptor, property) and is_followed(descriptor.fget):
        return functools.partial(callee(descriptor.fget), x)
    return None


def set_attribute(x: Any, name: str, value: Any) -> None:
    if WITNESSES:
        note_use(x, name)
    if (method := followed_method(x, "__setattr__")) is not None:
        callee(method)(x, name, value)
    elif lookup(type(x).__mro__, "__setattr__") is object.__setattr__ or is_plain_array(x):
        # A compiled class may set attributes in its own way, and yet show no `__setattr__`.
        set_by_default(x, name, value, setattr)
    else:
        leftovers.note(x)
        setattr(x, name, Lifter()(value) if isinstance(x, Tensor) else value)


def set_by_default(x: Any, name: str, value: Any, assign: Function = object.__setattr__) -> None:
    """What `object.__setattr__` does. `assign` does it where there is nothing to follow."""
    found = lookup(type(x).__mro__, name) if isinstance(name, str) else MISSING
    if found is MISSING:
        leftovers.note(x)
    elif (method := followed_method(found, "__set__")) is not None:
        callee(method)(found, x, value)
        return
    elif isinstance(found, property) and is_followed(found.fset):
        callee(found.fset)(x, value)
        return
    elif name in ("real", "imag", "flat") and is_plain_array(x):
        if name != "imag" or x.dtype.kind == "c":
            set_item(getattr(x, name), slice(None) if name == "flat" else ..., value)
            return
    elif isinstance(x, Tensor):
        value = Lifter()(value)
    else:
        leftovers.note(x)
    assign(x, name, value)


@hook
def attribute_target(x: Any, name: str) -> "_AttributeTarget":
    target = _AttributeTarget()
    _set_owner(target, x)
    return target


class _AttributeTarget:
    """Takes the place of the object in `x.name = value`, wherever such a target can stand."""

    __slots__ = ("owner",)
    owner: object

    def __setattr__(self, name: str, value: object) -> None:
        set_attribute(self.owner, name, value)


_set_owner = vars(_AttributeTarget)["owner"].__set__


@hook
def item(x: Any, key: Any) -> Any:
    kind = type(x)
    if kind is Tensor:
        return METHODS["getitem"](x, key)
    if kind in _CONTAINERS:
        return x[key]
    if kind is _ndarray:
        if type(key) is not int and (_is_traced(key) or (TABLES and _stays_symbolic(key))):
            return _with_traced_key(x, key)[key]
        return buffers.get(x, key) if SHADOWS else x[key]
    if kind is dict:
        value = x[key]
        if caches.TEXTS:
            caches.check_text(key, x)
        return leftovers.recalled(value, x, key) if LEFT and id(value) in LEFT else value
    if kind not in buffers.ORDINARY and (method := followed_method(x, "__getitem__")) is not None:
        return callee(method)(x, key)
    if kind is np.flatiter and SHADOWS and isinstance(t := buffers.read(x.base), Tensor):
        return t.flat[key]
    if is_plain_array(x) and (kind in buffers.ORDINARY or not isinstance(x, _ndarray)):
        if _is_traced(key):
            return _with_traced_key(x, key)[key]
        return buffers.get(x, key) if SHADOWS else x[key]
    if is_subclassed(x):
        return callee(x.__getitem__)(key)
    if issubclass(kind, dict) and (missing := followed_method(x, "__missing__")):
        if lookup(kind.__mro__, "__getitem__") is dict.__getitem__:
            return x[key] if dict.__contains__(x, key) else callee(missing)(x, key)
    if kind is np.void and SHADOWS and type(key) is str and buffers.shadow_of(x):
        return buffers.get(np.asarray(x)[key], ())
    if type(method := lookup(kind.__mro__, "__getitem__")) is types.FunctionType:
        return callee(method)(x, key)
    return x[key]


def _is_traced(key: Any) -> bool:
    """Whether `key` has an index that differs between the examples of `vmap` or the calls of `jit`.

    Under `jit`, NumPy can take a single integer: it becomes a decision.
    """
    if type(key) is tuple:
        return Tensor in map(type, key) and any(map(_is_traced, key))
    if type(key) is not Tensor or key.dtype.kind not in "biu" or not buffers.is_tracked(key):
        return False
    return bool(key.ndim) or key.dtype == bool or is_batched(key)


def _stays_symbolic(key: Any) -> bool:
    """Whether `key` has a Size or a scan's counter, which NumPy would pin to its present value."""
    indices = key if type(key) is tuple else (key,)
    is_scanned = any(type(each) is Tensor and each.traced_by.is_scanned for each in indices)
    return is_scanned or first_size([x for x in indices if type(x) is not list]) is not None


def _with_traced_key(x: Any, key: Any) -> Any:
    if x.dtype.kind not in "biufc":
        return x
    indices = key if type(key) is tuple else (key,)
    if any(getattr(index, "ndim", 0) for index in indices):  # The result is a copy.
        return Tensor(buffers.read(x))
    return buffers.window(x)


def set_item(x: Any, key: Any, value: Any) -> None:
    kind = type(x)
    if kind is Tensor or (kind is not _ndarray and issubclass(kind, Tensor)):
        x[key] = Lifter()(value) if SHADOWS and type(value) is not Tensor else value
    elif kind is _ndarray or kind in buffers.ORDINARY:
        _set_elements(x, key, value)
    elif (method := followed_method(x, "__setitem__")) is not None:
        callee(method)(x, key, value)
    elif kind is memoryview and is_plain_array(x.obj):
        before_write(x.obj)
        x[key] = value
    elif kind is np.flatiter:
        lift = Lifter()
        value = lift(value)
        before_write(x.base)
        flat = buffers.window(x.base).flat if lift.tensors else x
        flat[key] = value
    elif is_subclassed(x):
        callee(x.__setitem__)(key, value)
    elif is_plain_array(x) and not isinstance(x, _ndarray):
        _set_elements(x, key, value)
    elif kind is np.void and x.base is not None and holds_tensor(value):
        _set_elements(np.asarray(x)[key], ..., value)
    elif type(method := lookup(kind.__mro__, "__setitem__")) is types.FunctionType:
        callee(method)(x, key, value)
    else:
        leftovers.note(x)
        is_slice = type(key) is slice and isinstance(x, list)
        x[key] = iterated(value) if is_slice else value


def _set_elements(x: Any, key: Any, value: Any) -> None:
    if type(value) not in ATOMS and type(value) is not Tensor and not x.dtype.hasobject:
        if SHADOWS and is_plain_array(value) and buffers.is_view_at(value, x, key):
            return  # This is the end of `x[key] += y`.
        value = specimens.converted(value) if SHADOWS or type(value) is not _ndarray else value
    if type(key) is not int and _is_traced(key) and x.dtype.kind in "biufc":
        buffers.window(x)[key] = value
    else:
        buffers.put(x, key, value)


@hook
def item_target(x: Any) -> Any:
    if type(x) is dict:
        leftovers.note(x)
        return x
    target = _ItemTarget()
    target.owner = x
    return target


class _ItemTarget:
    """Takes the place of the object in `x[key] = value`, wherever such a target can stand."""

    __slots__ = ("owner",)
    owner: object

    def __setitem__(self, key: object, value: object) -> None:
        set_item(self.owner, key, value)


@hook
def attribute_place(x: Any, name: str) -> Place:
    return set_attribute, x, name, attribute(x, name)


@hook
def item_place(x: Any, key: Any) -> Place:
    return set_item, x, key, item(x, key)


@hook
def update(op: Function, place: Place, operand: Any) -> Iterable[None]:
    """`x.name += operand` or `x[key] += operand`, and their kin. The caller exhausts the result.

    NumPy's arithmetic is put off until then, so that its warnings name the caller's line.
    """
    store, x, key, old = place
    step = in_place(op, old, operand)
    if type(old) in _NUMPYS and step[0] is op and type(operand) is not Tensor:
        return map(store, (x,), (key,), itertools.starmap(operator.call, (step,)))
    store(x, key, operator.call(*step))
    return ()
