"""Turns an elementwise op and its rules into programs of ufuncs, for the compiled core.

No rule is written a second time for the core. The op's own Python runs once on *symbols*, which
note each ufunc that they meet. For `log`, whose rule is `if_defined(g / x, out)`, that gives

    r6 = divide(g, x);  r7 = isnan(out);  r8 = where(r7, out, 1);  r9 = multiply(r6, r8)

The core runs this with NumPy's own inner loops; see `_compiled/programs.h`. A rule that does
anything else, such as branching on a value, gets no program, and its Python runs as it is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from autograd.core.op import Op
from autograd.core.partial import Partial, keep, value_of
from autograd.core.rules import BoundRule
from autograd.core.types import Array, DType
from autograd.ops.results import BOOL

_MOST_REGISTERS = 40  # `programs.h` has this limit too.
_AS_UFUNCS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal, 1: np.positive}  # As in `array ** y`.


class Step(NamedTuple):
    """One register. An input has neither a `function` nor a `constant`."""

    dtype: DType
    function: np.ufunc | str | None = None  # The strings are "where" and "cast".
    operands: tuple[int, ...] = ()
    constant: Any = None


class Listing(NamedTuple):
    """A program. Its inputs are the gradient, the op's result, its two operands and a mask."""

    steps: list[Step]
    result: int
    live: int  # The register of the result's mask, or -1.


class Symbol(NDArrayOperatorsMixin):
    """Stands for a number or an array of any shape."""

    shape, ndim = (), 0

    def __init__(self, dtype: DType, is_scalar: bool, function: Any = None, *operands: Any) -> None:
        if dtype.char not in "?fd":
            raise TypeError(f"a program has no registers of {dtype}")
        self.dtype, self.is_scalar = dtype, is_scalar
        self.function, self.operands = function, operands

    def _as(self, x: Any, dtype: DType) -> Any:
        if not isinstance(x, Symbol):
            return dtype.type(np.asarray(x).reshape(())[()])
        return x if x.dtype == dtype else Symbol(dtype, self.is_scalar, "cast", x)

    def astype(self, dtype: DType) -> Symbol:
        return self._as(self, np.dtype(dtype))

    def __bool__(self) -> bool:
        raise TypeError("a program cannot branch")

    def __array__(self, *args: object, **kwargs: object) -> Any:
        raise TypeError("a symbol has no values")

    def __pow__(self, y: Any) -> Any:
        if not self.is_scalar and type(y) in (int, float) and y in _AS_UFUNCS:
            return _AS_UFUNCS[y](self)
        return np.power(self, y)

    def __imul__(self, y: Any) -> Any:
        return self * y

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, dtype: Any = None
    ) -> Symbol:
        if method != "__call__" or ufunc.nout != 1 or ufunc.nin > 3 or ufunc.signature:
            raise TypeError(f"{ufunc.__name__}.{method} is not elementwise")
        if self.dtype == np.float32 and getattr(np, ufunc.__name__, None) is not ufunc:
            raise TypeError("beside a Python number, SciPy may compute in double precision")
        kinds = [type(x) if type(x) in (int, float) else np.result_type(x) for x in inputs]
        chosen = None if dtype is None else np.dtype(dtype)
        *given, out = ufunc.resolve_dtypes((*kinds, None), signature=(*[None] * ufunc.nin, chosen))
        if f"{''.join(each.char for each in given)}->{out.char}" not in ufunc.types:
            raise TypeError(f"{ufunc.__name__} has no inner loop for these dtypes")
        return Symbol(out, self.is_scalar, ufunc, *map(self._as, inputs, given))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.result_type:
            return np.result_type(*[x.dtype if isinstance(x, Symbol) else x for x in args])
        if function is not np.where or len(args) != 3:
            return NotImplemented
        dtype = np.result_type(*args[1:])
        operands = map(self._as, args, (BOOL, dtype, dtype))
        return Symbol(dtype, self.is_scalar, "where", *operands)


def _listing(inputs: list[Symbol], result: Symbol, live: Symbol | None) -> Listing | None:
    """The steps that the result and its mask need, with the constants first and the result last."""
    constants: list[Any] = []
    computed: list[Symbol] = []
    seen = set(map(id, inputs))

    def visit(x: Any) -> None:
        if id(x) not in seen:
            seen.add(id(x))
            for operand in getattr(x, "operands", ()):
                visit(operand)
            (computed if isinstance(x, Symbol) else constants).append(x)

    for x in [result] if live is None else [live, result]:
        visit(x)
    number = {id(x): k for k, x in enumerate([*inputs, *constants, *computed])}
    steps = [Step(x.dtype) for x in inputs] + [Step(x.dtype, constant=x) for x in constants]
    steps += [Step(x.dtype, x.function, tuple(number[id(y)] for y in x.operands)) for x in computed]
    if len(steps) > _MOST_REGISTERS:
        return None
    return Listing(steps, number[id(result)], number.get(id(live), -1))


class Tracer:
    """Makes the programs of `op` for operands of one floating dtype.

    Args:
        op: An elementwise op with one or two operands.
        dtype: That of its operands and its result.
        is_scalar: Whether they are NumPy's scalars, whose `**` differs from that of arrays.
        exponent: A Python number to build in as the second operand, or None.
    """

    def __init__(self, op: Op, dtype: DType, is_scalar: bool, exponent: float | None) -> None:
        self._op, self._dtype = op, dtype
        self._inputs = [Symbol(each, is_scalar) for each in (*[dtype] * 4, BOOL)]
        x, y = self._inputs[2:4]
        self._operands = [x, y if exponent is None else exponent][: len(op.params)]

    def _traced(self, compute: Callable[[], Any]) -> Listing | None:
        try:
            with np.errstate(all="ignore"):
                found = compute()
        except (TypeError, AttributeError, ValueError, NotImplementedError):
            return None
        value, live = value_of(found), found.live if type(found) is Partial else None
        if not isinstance(value, Symbol) or value.dtype != self._dtype:
            return None
        if live is not None and not (isinstance(live, Symbol) and live.dtype == BOOL):
            return None
        return _listing(self._inputs, value, live)

    def _applied(self, rule: BoundRule) -> Any:
        return rule(self._inputs[0], [self._inputs[1], *self._operands])

    def forward(self) -> Listing | None:
        """The op itself, if it is one ufunc. NumPy's warnings then have that one's name."""
        found = self._traced(lambda: self._op.forward(*self._operands))
        functions = [] if found is None else [x.function for x in found.steps if x.function]
        return found if len(functions) == 1 and isinstance(functions[0], np.ufunc) else None

    def vjp(self, k: int, is_masked: bool) -> Listing | None:
        """The gradient of operand `k`, for a gradient of the result with or without a mask."""
        rule, live = self._op.rules[k], cast(Array, self._inputs[4])
        if rule is None or rule.is_unknown or rule.handles_live or rule.spread is not None:
            return None
        if not is_masked:
            return self._traced(lambda: self._applied(rule.vjp))

        def masked() -> Any:
            d = self._applied(rule.vjp)
            return Partial(d, live) if self._op.exact and type(d) is not Partial else keep(d, live)

        return self._traced(masked)

    def vjp_of_both(self) -> Listing | None:
        """The gradient of a value that is both operands, unless either term has a mask."""
        if self.vjp(0, False) is None or self.vjp(1, False) is None:
            return None
        first, second = (rule.vjp for rule in self._op.rules if rule is not None)
        return self._traced(lambda: self._applied(first) + self._applied(second))

    def jvp(self, k: int) -> Listing | None:
        """The term that the tangent of operand `k` adds, unless it has a mask."""
        rules = self._op.jvp_rules
        rule = rules[k] if rules is not None and k < len(rules) else None
        if rule is None or self._op.lacks_rule(k):
            return None
        found = self._traced(lambda: self._applied(rule))
        return found if found is not None and found.live < 0 else None
