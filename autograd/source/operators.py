"""The hooks for operators. Each returns a *step*: a function, followed by its arguments."""

import operator
from collections.abc import Sequence
from functools import partial
from types import WrapperDescriptorType
from typing import Any, TypeAlias

import numpy as np

from autograd.core import labels
from autograd.core.dispatch import is_weak
from autograd.core.op import Op
from autograd.core.operands import as_operand
from autograd.core.overloading import UFUNCS
from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.source import caches, leftovers, special
from autograd.source.calls import callee, prepare
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, Lifter, bare, is_plain_array, is_subclassed, lifted
from autograd.source.rewriting import HOOKS, hook
from autograd.source.routes import Function
from autograd.source.showing import shown

Step: TypeAlias = tuple[Any, ...]
_ndarray = np.ndarray
_SIMPLE = (ATOMS | {Tensor}) - {str, type}  # Python's own dispatch is right for any two of these.
_NUMERIC = _SIMPLE | {_ndarray}
_SEQUENCES = (list, tuple)
BINARY: dict[Function, special.Operator] = {
    getattr(operator, each.method): each for each in special.OPERATORS
}
# For the function of `+=` it has that of `+`, and so on.
IN_PLACE = {getattr(operator, each.in_place): op for op, each in BINARY.items() if each.in_place}
OPS: dict[Function, Op] = {}  # The operators that are one op each; see `link_ops`.
vars(HOOKS).update({op.__name__.rstrip("_"): op for op in (*BINARY, *IN_PLACE)})
vars(HOOKS).update(call=operator.call, neg=operator.neg, pos=operator.pos, invert=operator.invert)


def link_ops() -> None:
    """Note the op of each operator. Call it once the ops have been registered."""
    others = (operator.matmul, operator.eq, operator.ne)
    OPS.update({op: UFUNCS[each.ufunc] for op, each in BINARY.items() if op not in others})


@hook
def are_simple(*operands: object) -> bool:
    """Whether arithmetic on `operands` needs no hook."""
    for x in operands:
        if type(x) not in _SIMPLE:
            return False
    return True


@hook
def binary(op: Function, a: Any, b: Any) -> Step:
    first, second = type(a), type(b)
    if first in _SIMPLE and second in _SIMPLE:
        # A Tensor's method would only pass the op on to its trace.
        if first is Tensor and op in OPS:
            return a.traced_by.binary, OPS[op], a, b
        if second is Tensor and op in OPS:
            return b.traced_by.binary, OPS[op], a, b
        return op, a, b
    if first in _NUMERIC and second in _NUMERIC:
        if SHADOWS:
            a = buffers.read(a) if first is _ndarray else a
            b = buffers.read(b) if second is _ndarray else b
        array, other = (a, b) if type(a) is _ndarray else (b, a)
        if type(other) is not Tensor or type(array) is not _ndarray or not array.dtype.hasobject:
            if type(other) is Tensor and op in OPS:
                return other.traced_by.binary, OPS[op], a, b
            return op, a, b
    return _general(op, a, b)


@hook
def comparison(op: Function, a: Any, b: Any) -> Step:
    """`binary` for a comparison. That of two Python numbers gives a Python bool."""
    if caches.SUSPICIONS:
        caches.check_bound(a, b)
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
    elif caches.TEXTS and type(a) is str and type(b) is str:
        caches.check_equal_texts(a, b)
    return binary(op, a, b) if op is operator.sub else comparison(op, a, b)


def _general(op: Function, a: Any, b: Any) -> Step:
    if type(a) is str:
        return op, a, shown(b) if op is operator.mod else b
    names = BINARY[op]
    left, right = (
        special.followed_method(a, names.method),
        special.followed_method(b, names.reflected),
    )
    if left is None and _is_numpys(a) and (type(b) not in ATOMS or is_subclassed(a)):
        if right is None or not _defers(a, b):
            return _on_arrays(op, a, b)
    if left is not None or right is not None:
        return _by_methods, op, a, b, left, right
    if op is operator.matmul and labels.is_pandas(a):
        return (prepare(a.__matmul__, b),)
    if _is_numpys(b) and (type(a) not in ATOMS or is_subclassed(b)):
        return _on_arrays(op, a, b)
    return op, lifted(a), lifted(b)


def _is_numpys(x: object) -> bool:
    """Whether NumPy's rules for operators apply to `x`."""
    return isinstance(x, Tensor | np.generic) or is_plain_array(x)


def _defers(a: Any, b: Any) -> bool:
    """Whether the array or number `a` leaves an operator to the reflected method of `b`."""
    if views.is_number(a) or isinstance(b, _ndarray):  # A subclass has the first turn.
        return True
    override = special.lookup(type(b).__mro__, "__array_ufunc__")
    if override is not special.MISSING:
        return override is None
    is_array_like = hasattr(type(b), "__array__") or hasattr(type(b), "__len__")
    is_scalar = views.is_scalar(a) if isinstance(a, Tensor) else isinstance(a, np.generic)
    return getattr(b, "__array_priority__", -1) > 0 or (is_scalar and not is_array_like)


def _on_arrays(op: Function, a: Any, b: Any) -> Step:
    """An operator that NumPy would hand to a ufunc, with an operand that is not a plain number."""
    ufunc = BINARY[op].ufunc
    for protocol in ("__array_ufunc__", "__array__"):
        if any(special.followed_method(x, protocol) and not is_subclassed(x) for x in (a, b)):
            return (prepare(ufunc, a, b),)
    lift = Lifter()
    x, y = lift(a), lift(b)
    if lift.subclassed and lift.has_tracked():
        return (prepare(ufunc, a, b),)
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


def _by_methods(
    op: Function, a: Any, b: Any, left: Function | None, right: Function | None, suffix: str = ""
) -> Any:
    """Python's protocol for a binary operator, of which at least one method is to be followed.

    `suffix` is "=" for an augmented assignment.
    """
    names, first, second = BINARY[op], type(a), type(b)
    is_comparison = names.in_place is None
    turns = [(a, names.method, b)]
    if first is not second or is_comparison:
        is_first = first is not second and first in second.__mro__
        if is_first and not is_comparison:
            own = special.lookup(second.__mro__, names.reflected)
            is_first = own is not special.lookup(first.__mro__, names.reflected)
        turns.insert(0 if is_first else 1, (b, names.reflected, a))
    last_resort = None
    for x, name, other in turns:
        method = special.lookup(type(x).__mro__, name)
        if method is special.MISSING:
            continue
        if method is not None and (method is left or method is right):
            result = callee(method)(x, other)
        elif _is_numpys(x):
            if not isinstance(other, _ndarray) and _defers(x, other):
                last_resort = partial(op, a, b)
                continue
            result = _by_compiled_method(op, a, b)
        elif _joins_or_repeats(op, method, x):
            last_resort = last_resort or partial(method, x, other)
            continue
        else:
            result = special.bound(method, x)(other)
        if result is not NotImplemented:
            return result
    return _declined(op, a, b, suffix) if last_resort is None else last_resort()


def _declined(op: Function, a: object, b: object, suffix: str) -> bool:
    """Python's answer or error when both operands have declined. They are not asked again."""
    if op is operator.eq or op is operator.ne:
        return (a is b) == (op is operator.eq)
    kinds = f"'{type(a).__name__}' and '{type(b).__name__}'"
    symbol = BINARY[op].symbol + (suffix or " or pow()" * (op is operator.pow))
    if BINARY[op].in_place is None:
        raise TypeError(f"'{symbol}' not supported between instances of {kinds}")
    raise TypeError(f"unsupported operand type(s) for {symbol}: {kinds}")


def _by_compiled_method(op: Function, a: Any, b: Any) -> Any:
    return operator.call(*_on_arrays(op, a, b))


def _joins_or_repeats(op: Function, method: object, x: object) -> bool:
    """Whether `method` is the `+` or `*` of a built-in sequence, which Python tries last."""
    is_compiled = type(method) is WrapperDescriptorType
    return is_compiled and op in (operator.add, operator.mul) and isinstance(x, Sequence)


@hook
def unary(op: Function, a: Any) -> Step:
    if type(a) in _SIMPLE:
        return op, a
    name = f"__{op.__name__}__"
    if special.followed_method(a, name) is not None or is_subclassed(a):
        return (prepare(getattr(type(a), name), a),)
    return op, lifted(a)


@hook
def in_place(op: Function, a: Any, b: Any) -> Step:
    """The step for `a += b` and its kin."""
    kind = type(a)
    if kind in _SIMPLE and type(b) in _SIMPLE:
        return op, a, b
    if (method := special.followed_method(a, f"__{op.__name__}__")) is not None:
        return _by_own_method, op, method, a, b
    if is_subclassed(a) or (is_subclassed(b) and is_plain_array(a)):
        lift = Lifter()
        lift((a, b))
        if lift.has_tracked():
            return (prepare(BINARY[IN_PLACE[op]].ufunc, a, b, out=(a,)),)
    if is_plain_array(a):
        return _on_buffer(op, a, b)
    if kind is list and not _is_numpys(b):
        leftovers.note(a)
        return op, a, iterated(b) if op is operator.iadd and not hasattr(type(b), "__radd__") else b
    step = _augmented(op, a, b)
    if step[0] is IN_PLACE[op] or (len(step) == 4 and isinstance(step[1], Op)):
        return op, *step[-2:]
    if isinstance(a, Tensor) and not views.is_scalar(a):
        return _assign, a, step
    return (op, a, b) if hasattr(kind, f"__{op.__name__}__") and not isinstance(a, Tensor) else step


def _augmented(op: Function, a: Any, b: Any) -> Step:
    """The step for `a + b`, when it stands in for `a += b`."""
    step = binary(IN_PLACE[op], a, b)
    return (*step, "=") if step[0] is _by_methods else step


def _by_own_method(op: Function, method: Function, a: Any, b: Any) -> Any:
    result = callee(method)(a, b)
    return operator.call(*_augmented(op, a, b)) if result is NotImplemented else result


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
            return _assign, a, binary(IN_PLACE[op], a, b)
        return op, a, b
    if is_subclassed(a):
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
        caches.check_membership(item, container)
    return operator.contains, bare(container), bare(item)


@hook
def tested_difference(x: Any) -> Any:
    """`tested`, for a value that may say whether a key differs from the one in a cache."""
    if caches.SUSPICIONS and type(x) in (bool, np.bool_, Tensor) and getattr(x, "size", 1) == 1:
        caches.check_difference(x)
    return tested(x)


@hook
def tested(x: Any) -> Any:
    """An object with the truth value of `x`."""
    if type(x) in _SIMPLE:
        return x
    method = special.followed_method(x, "__bool__")
    if method is not None and type(result := callee(method)(x)) is bool:
        return result
    return bare(x)
