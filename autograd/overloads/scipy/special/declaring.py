"""Three ways to give one of SciPy's ufuncs its derivatives. SciPy always computes the value.

    slopes(ufunc, "a x", by_a, by_x)    the partial derivatives are written out
    like(ufunc, formula)                they are those of an equal formula
    solves(ufunc, residual)             they follow from an equation that the result satisfies

A ufunc is given by its name, and one that this version of SciPy lacks is passed over.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.special
from scipy.special import _ufuncs

from autograd.core.op import Op
from autograd.core.overloading import implements
from autograd.core.rules import Rule, parameter_names, unknown
from autograd.core.types import Array
from autograd.ops.families import elementwise, filled
from autograd.ops.results import by_broadcasting
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import with_bare_ufuncs
from autograd.transforms.jvp import jvp

# Its parameters are filled by name, with the op's operands and with `out`, its result.
Formula: TypeAlias = Callable[..., Any]

sp = with_bare_ufuncs(scipy.special)
private: Any = _ufuncs


def derivative(formula: Formula, position: int, *args: Any) -> Array:
    """The slope of the elementwise `formula` by its argument at `position`."""

    def varied(x: Array) -> Any:
        return formula(*args[:position], x, *args[position + 1 :])

    x = args[position]
    x = x if hasattr(x, "dtype") else np.asarray(x)[()]
    x = x if x.dtype.kind in "fc" else x.astype(np.float64)
    found: Array = jvp(varied, (x,), (filled(x.shape, 1, x.dtype, x),))[1]
    return found


def _named(fn: Formula, names: Sequence[str]) -> Formula:
    kind = inspect.Parameter.POSITIONAL_ONLY
    vars(fn)["__signature__"] = inspect.Signature([inspect.Parameter(x, kind) for x in names])
    return fn


def by(name: str, formula: Formula) -> Formula:
    """The slope of `formula` by its parameter `name`, as a formula of the same parameters."""
    names = parameter_names(formula)
    return _named(lambda *args: derivative(formula, names.index(name), *args), names)


def _as_precise_as(out: Array, x: Any) -> Any:
    """SciPy often computes in float64 for a float32 operand, and then the slope must do so too."""
    if getattr(x, "dtype", None) in (np.float32, np.complex64) and np.finfo(out.dtype).bits == 64:
        return cast(x, np.result_type(x.dtype, np.float64))
    return x


def as_rule(slope: Formula | None) -> Rule:
    """The rule that multiplies by `slope`. With None, a derivative by that operand raises."""
    if slope is None:
        return unknown
    wanted = parameter_names(slope)
    names = [*wanted] if "out" in wanted else [*wanted, "out"]
    result = names.index("out")

    def rule(g: Array, *args: Array) -> Any:
        with np.errstate(all="ignore"):  # A formula also runs on the branches that it discards.
            found = slope(*[_as_precise_as(args[result], x) for x in args[: len(wanted)]])
        return g * found

    return _named(rule, ["g", *names])


def helper(name: str, fn: Callable[..., object], params: str, *partials: Formula | None) -> Op:
    """Declare the elementwise op that `fn` computes, with a slope for each leading operand."""
    # The dtype is found without computing, since some of the quantiles raise at a probability of 1.
    probe = functools.partial(fn, out=None, where=False) if isinstance(fn, np.ufunc) else fn
    rules, result = map(as_rule, partials), by_broadcasting(probe)
    return elementwise(fn, *rules, name=f"scipy_{name}", params=params, result=result)


def slopes(names: str, params: str, *partials: Formula | None) -> None:
    """Declare the ufuncs `names`, which have these `partials` by the operands `params`."""
    for name in names.split():
        ufunc = getattr(private if name.startswith("_") else sp, name, None)
        if ufunc is not None:
            helper(name, ufunc, params, *partials)


def like(names: str, formula: Formula, lacks: str = "") -> None:
    """Declare ufuncs that equal `formula`. They have no derivative by the operands in `lacks`."""
    params = parameter_names(formula)
    partials = [None if x in lacks.split() else by(x, formula) for x in params]
    slopes(names, " ".join(params), *partials)


def solves(names: str, residual: Formula, lacks: str = "") -> None:
    """Declare ufuncs whose result makes `residual`, which takes the operands and `out`, zero."""
    *params, _ = names_and_out = parameter_names(residual)

    def implicit(position: int) -> Formula:
        def slope(*args: Array) -> Array:
            top = derivative(residual, position, *args)
            bottom = derivative(residual, len(params), *args)
            # A quantile that is at the edge of the support stays there.
            return -top / np.where((top == 0) & (bottom == 0), 1, bottom)

        return _named(slope, names_and_out)

    partials = [None if x in lacks.split() else implicit(k) for k, x in enumerate(params)]
    slopes(names, " ".join(params), *partials)


def outputs(name: str, params: str, *partials: Sequence[Formula]) -> list[Op]:
    """Declare a ufunc with several results as one op for each, from that result's slopes."""
    ufunc = getattr(sp, name)

    def one(k: int) -> Op:
        return helper(f"{name}_{k}", lambda *args: ufunc(*args)[k], params, *partials[k])

    ops = [one(k) for k in range(ufunc.nout)]
    implements(ufunc)(lambda *args: tuple(op(*args) for op in ops))
    return ops
