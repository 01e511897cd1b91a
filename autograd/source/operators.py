"""The hooks for operators. Each returns a *step*: a function, followed by its arguments."""

import operator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core import labels
from autograd.core.dispatch import is_weak
from autograd.core.operands import as_operand
from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.source import caches, leftovers, special
from autograd.source.calls import callee, prepare
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, Lifter, is_plain_array, lifted
from autograd.source.rewriting import HOOKS, hook
from autograd.source.routes import Function
from autograd.source.showing import shown

Step: TypeAlias = tuple[Any, ...]
_ndarray = np.ndarray
_SIMPLE = (ATOMS | {Tensor}) - {str, type}  # Python's own dispatch is right for any two of these.
_NUMERIC = _SIMPLE | {_ndarray}
_SEQUENCES = (list, tuple)
_UFUNCS = """add subtract multiply divide power floor_divide remainder matmul left_shift right_shift
    bitwise_and bitwise_or bitwise_xor less less_equal greater greater_equal equal not_equal"""
_NAMES = "add sub mul truediv pow floordiv mod matmul lshift rshift and or xor lt le gt ge eq ne"
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


class _Operator(NamedTuple):
    method: str  # The special method of the left operand.
    reflected: str  # That of the right operand.
    ufunc: np.ufunc


_BINARY: dict[Function, _Operator] = {}
_IN_PLACE: dict[Function, Function] = {}  # For `+=` it has `+`, and so on.
HOOKS.call = operator.call  # type: ignore[attr-defined]
for _name, _ufunc in zip(_NAMES.split(), _UFUNCS.split(), strict=True):
    _op = vars(HOOKS)[_name] = getattr(operator, f"__{_name}__")
    _reflected = f"__{_MIRRORED.get(_name, 'r' + _name)}__"
    _BINARY[_op] = _Operator(f"__{_name}__", _reflected, getattr(np, _ufunc))
    if _name not in _MIRRORED:
        vars(HOOKS)[f"i{_name}"] = getattr(operator, f"i{_name}")
        _IN_PLACE[getattr(operator, f"i{_name}")] = _op
vars(HOOKS).update(neg=operator.neg, pos=operator.pos, invert=operator.invert)
OPERATORS, IN_PLACE_OPERATORS = list(_BINARY), list(_IN_PLACE)


@hook
def binary(op: Function, a: Any, b: Any) -> Step:
    if type(a) in _SIMPLE and type(b) in _SIMPLE:
        return op, a, b
    if type(a) in _NUMERIC and type(b) in _NUMERIC:
        if SHADOWS:
            a = buffers.read(a) if type(a) is _ndarray else a
            b = buffers.read(b) if type(b) is _ndarray else b
        if type(a) is type(b) or Tensor not in (type(a), type(b)):
            return op, a, b
        if (a if type(a) is _ndarray else b).dtype.kind != "O":
            return op, a, b
    return _general(op, a, b)


@hook
def comparison(op: Function, a: Any, b: Any) -> Step:
    """`binary` for a comparison. That of two Python numbers gives a Python bool."""
    if (type(a) is Tensor or type(b) is Tensor) and is_weak(a) and is_weak(b):
        return _python_bool, op(a, b)
    return binary(op, a, b)


def _python_bool(x: Any) -> Any:
    return bool(x) if type(x) is np.bool_ else x


@hook
def compared(op: Function, a: Any, b: Any) -> Step:
    """The hook for an operator that may be testing whether a cache holds this value."""
    if type(a) not in ATOMS or type(b) not in ATOMS:
        caches.check(a, b, by_distance=op is operator.sub)
    return binary(op, a, b) if op is operator.sub else comparison(op, a, b)


def _general(op: Function, a: Any, b: Any) -> Step:
    if type(a) is str:
        return op, a, shown(b) if op is operator.mod else b
    names = _BINARY[op]
    left, right = (
        special.followed_method(a, names.method),
        special.followed_method(b, names.reflected),
    )
    if left is None and _is_numpys(a) and type(b) not in ATOMS:
        if right is None or not _defers(a, b):
            return _on_arrays(op, a, b)
    if left is not None or right is not None:
        return _by_methods, op, a, b, left, right
    if op is operator.matmul and labels.derives_from(type(a), "pandas", "Series", "DataFrame"):
        return (prepare(a.__matmul__, b),)
    if _is_numpys(b) and type(a) not in ATOMS:
        return _on_arrays(op, a, b)
    return op, lifted(a), lifted(b)


def _is_numpys(x: object) -> bool:
    """Whether NumPy's rules for operators apply to `x`."""
    return isinstance(x, Tensor | np.generic) or is_plain_array(x)


def _defers(a: Any, b: Any) -> bool:
    """Whether the array or number `a` leaves an operator to the reflected method of `b`."""
    if views.is_number(a) or isinstance(b, _ndarray):
        return True
    override = special.lookup(type(b).__mro__, "__array_ufunc__")
    if override is not special.MISSING:
        return override is None
    is_array_like = hasattr(type(b), "__array__") or hasattr(type(b), "__len__")
    is_scalar = views.is_scalar(a) if isinstance(a, Tensor) else isinstance(a, np.generic)
    return getattr(b, "__array_priority__", -1) > 0 or (is_scalar and not is_array_like)


def _on_arrays(op: Function, a: Any, b: Any) -> Step:
    """An operator that NumPy would hand to a ufunc, with an operand that is not a plain number."""
    ufunc = _BINARY[op].ufunc
    if any(
        special.followed_method(x, name)
        for x in (a, b)
        for name in ("__array_ufunc__", "__array__")
    ):
        return (prepare(ufunc, a, b),)
    lift = Lifter()
    x, y = lift(a), lift(b)
    if not lift.tensors:
        return op, a, b
    if any(isinstance(z, _ndarray) and z.dtype.hasobject for z in (x, y)):
        return (prepare(ufunc, x, y),)
    if op is operator.mul and any(_is_count(z) for z in (x, y)) and type(x) is not type(y):
        if isinstance(x, _SEQUENCES):
            return op, a, operator.index(b)
        if isinstance(y, _SEQUENCES):
            return op, operator.index(a), b
    x, y = (as_operand(z) if isinstance(z, _SEQUENCES) and holds_tensor(z) else z for z in (x, y))
    return op, x, y


def _is_count(x: object) -> bool:
    """Whether `x` is an integer scalar, by which a list is repeated and not multiplied."""
    is_scalar = views.is_scalar(x) if isinstance(x, Tensor) else isinstance(x, np.generic)
    return is_scalar and x.dtype.kind in "iu"  # type: ignore[attr-defined]


def _by_methods(op: Function, a: Any, b: Any, left: Function | None, right: Function | None) -> Any:
    """Python's protocol for a binary operator, of which at least one method is to be followed."""
    names, first, second = _BINARY[op], type(a), type(b)
    is_comparison = names.method[2:-2] in _MIRRORED
    turns = [(a, names.method, b)]
    if first is not second or is_comparison:
        overrides = is_comparison or right is not special.lookup(first.__mro__, names.reflected)
        is_first = first is not second and first in second.__mro__ and overrides
        turns.insert(0 if is_first else 1, (b, names.reflected, a))
    for x, name, other in turns:
        method = special.lookup(type(x).__mro__, name)
        if method is left or method is right:
            result = callee(method)(x, other)
        elif method is special.MISSING or method is None or _leaves_it(x, other):
            continue
        else:
            result = method.__get__(lifted(x))(other) if x is a else op(lifted(a), lifted(b))
        if result is not NotImplemented:
            return result
    return op(a, b)  # Python gives its own answer or error.


def _leaves_it(x: Any, other: Any) -> bool:
    """Whether the compiled method of `x` would give `NotImplemented`, or repeat a sequence."""
    return _defers(x, other) if _is_numpys(x) else isinstance(x, list | tuple | str | bytes)


@hook
def unary(op: Function, a: Any) -> Step:
    if type(a) in _SIMPLE:
        return op, a
    method = special.followed_method(a, f"__{op.__name__}__")
    return (op, lifted(a)) if method is None else (callee(method), a)


@hook
def in_place(op: Function, a: Any, b: Any) -> Step:
    """The step for `a += b` and its kin."""
    kind = type(a)
    if kind in _SIMPLE and type(b) in _SIMPLE:
        return op, a, b
    if (method := special.followed_method(a, f"__{op.__name__}__")) is not None:
        return _by_own_method, op, method, a, b
    if is_plain_array(a):
        return _on_buffer(op, a, b)
    if kind is list and not _is_numpys(b):
        leftovers.note(a)
        return op, a, iterated(b) if op is operator.iadd else b
    step = binary(_IN_PLACE[op], a, b)
    if step[0] is _IN_PLACE[op]:
        return op, *step[1:]
    if isinstance(a, Tensor) and not views.is_scalar(a):
        return _assign, a, step
    return (op, a, b) if hasattr(kind, f"__{op.__name__}__") and not isinstance(a, Tensor) else step


def _by_own_method(op: Function, method: Function, a: Any, b: Any) -> Any:
    result = callee(method)(a, b)
    return operator.call(*binary(_IN_PLACE[op], a, b)) if result is NotImplemented else result


def _assign(t: Tensor, step: Step) -> Any:
    result = operator.call(*step)
    if not _is_numpys(result):
        return result
    t[...] = result
    return t


def _on_buffer(op: Function, a: Any, b: Any) -> Step:
    if LOANS:
        before_write(a)
    if type(b) in ATOMS or type(b) is _ndarray:
        if not SHADOWS:
            return op, a, b
    lift = Lifter()
    x, y = lift(a), lift(b)
    if not lift.tensors or (a.dtype.hasobject and not lift.pairs and not np.ndim(y)):
        if a.dtype.hasobject and lift.tensors:
            return _assign, a, binary(_IN_PLACE[op], a, b)
        return op, a, b
    if not backend.is_buffer(a) and type(a) not in buffers.ORDINARY:
        return op, a, y
    return _update_buffer, op, a, x, y


def _update_buffer(op: Function, array: Any, value: Any, other: Any) -> Any:
    t = value if isinstance(value, Tensor) else buffers.snapshot(array)
    buffers.put(array, ..., op(t if t.ndim else views.as_own_array(t), other))
    return array


@hook
def contains(item: Any, container: Any) -> Step:
    if type(container) not in ATOMS:
        if (method := special.followed_method(container, "__contains__")) is not None:
            return bool, callee(method)(container, item)
        if type(item) is str:
            caches.check_text(item, container)
    return operator.contains, lifted(container), lifted(item)


@hook
def tested(x: Any) -> Any:
    """An object with the truth value of `x`."""
    if type(x) in _SIMPLE:
        return x
    method = special.followed_method(x, "__bool__")
    if method is not None and type(result := callee(method)(x)) is bool:
        return result
    return lifted(x)
