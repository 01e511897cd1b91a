"""`__array_ufunc__`: calls of ufuncs, with keywords such as `out`, `where` and `dtype`.

A call with no keywords of a ufunc that is a single op does not come here. The Tensor applies that
op directly.
"""

import functools
from collections.abc import Sequence
from types import FrameType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core import labels
from autograd.core.devices import beside_operands
from autograd.core.dispatch import is_weak
from autograd.core.frames import is_rewritten
from autograd.core.operands import as_operand
from autograd.core.overloading import FUNCTIONS, UFUNCS, Implementation, implements_method
from autograd.core.tensor import Tensor
from autograd.core.types import Array, DType, OpArgument, Operand, Outputs
from autograd.kernels import backend
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.shape import astype
from autograd.overloads.arguments import Casting, Order, Out
from autograd.overloads.interop import foreign
from autograd.overloads.protocols import CONSTANT, as_mask, deliver, name_of, run_plain

Signature: TypeAlias = str | tuple[DType | None, ...]  # The dtypes of a ufunc's inner loop.

# The implementations of `reduce` and the other methods, by name. Each takes the ufunc first.
UFUNC_METHODS: dict[str, Implementation] = {}


@implements_method("ufunc")
def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[ArrayLike], kwargs: dict[str, Any]
) -> Outputs:
    """Call a ufunc or one of its methods.

    `engine.nans.sites` finds this frame by its name, and reads `ufunc` and `method` from it.
    """
    if backend.gpu_in_use():
        return beside_operands(lambda *xs: _call_ufunc(ufunc, method, xs, kwargs), inputs, {})
    return _call_ufunc(ufunc, method, inputs, kwargs)


def has_rule(ufunc: np.ufunc) -> bool:
    """Whether the ufunc is an op or has an overload."""
    return ufunc in UFUNCS or ufunc in FUNCTIONS


def _call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[ArrayLike], kwargs: dict[str, Any]
) -> Outputs:
    if not has_rule(ufunc) and getattr(np, ufunc.__name__, None) is not ufunc:
        foreign.load_ufunc_rules()
    if method != "__call__":
        # NumPy puts operands that were given by name among the inputs too.
        kwargs = {name: x for name, x in kwargs.items() if name not in ("array", "indices")}
        if method in UFUNC_METHODS:
            return UFUNC_METHODS[method](ufunc, *inputs, **kwargs)
        return run_plain(getattr(ufunc, method), inputs, kwargs, constant=False)
    if (adapter := labels.adapter_among(inputs)) is not None:
        return adapter.combine(functools.partial(ufunc, **kwargs), ufunc.__name__, inputs)
    return _call_with_keywords(ufunc, [as_operand(x) for x in inputs], **kwargs)


def _call_with_keywords(
    ufunc: np.ufunc,
    operands: list[OpArgument],
    out: tuple[Out, ...] | None = None,
    where: ArrayLike = True,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
    signature: Signature | None = None,
    order: Order = "K",
    subok: bool = True,  # It is ignored, because a Tensor stands for no subclass.
    **core: object,
) -> Outputs:
    """Call a ufunc with NumPy's keywords. `core` holds a generalized ufunc's, such as `axes`."""
    if order != "K":
        np.empty(0).copy(order)  # NumPy checks the order.
    loop: Sequence[DType] = ()
    loop_requested = dtype is not None or signature is not None or casting != "same_kind"
    # Python numbers alone must be converted too, or the op would use Python's arithmetic.
    if loop_requested or all(map(is_weak, operands)):
        loop = _loop_dtypes(ufunc, operands, dtype, signature, casting)
    if where is not True:
        # Elements outside the mask must neither warn nor raise, so they get a harmless operand.
        where, harmless = as_mask(where), 0 if ufunc is np.arctanh else 1
        operands = [
            x if is_weak(x) else where_op(where, x, x.dtype.type(harmless)) for x in operands
        ]
    if loop:
        operands = [_as_loop_dtype(x, to) for x, to in zip(operands, loop, strict=False)]
    if ufunc in FUNCTIONS:
        result = FUNCTIONS[ufunc](*operands, **core)
    elif ufunc in UFUNCS and not core:
        result = UFUNCS[ufunc](*operands)
    else:
        result = run_plain(ufunc, operands, core, ufunc in CONSTANT)
    if ufunc.nout == 1:
        return _apply_output_options(result, out[0] if out else None, casting, where, order)
    pairs = zip(result, out or (None,) * ufunc.nout, strict=True)
    return tuple(_apply_output_options(y, o, casting, where, order) for y, o in pairs)


def _apply_output_options(
    result: Array, out: Out, casting: Casting, where: ArrayLike, order: Order
) -> Array:
    """One result of a ufunc, as its `out`, `where` and `order` arguments ask for it."""
    if out is not None:
        return deliver(result, out, casting, where)
    if where is not True:  # The other elements are zero, where NumPy leaves them uninitialised.
        result = where_op(where, result, result.dtype.type(0))
    return result.copy(order) if order in ("C", "F", "c", "f") else result


def _loop_dtypes(
    ufunc: np.ufunc,
    operands: list[Operand],
    dtype: DTypeLike | None,
    signature: Signature | None,
    casting: Casting,
) -> tuple[DType, ...]:
    """The input and output dtypes of the inner loop that NumPy would choose."""
    if dtype is not None:
        if signature is not None:
            raise TypeError("cannot specify both 'signature' and 'dtype'")
        is_class = isinstance(dtype, type) and issubclass(dtype, np.dtype)  # As `Float64DType`.
        output: Any = dtype if is_class else np.dtype(dtype)
        signature = (None,) * ufunc.nin + (output,) * ufunc.nout
    given = [np.dtype(bool) if type(x) is bool else promotes_as(x) for x in operands]
    kinds = [x if isinstance(x, np.dtype) else type(x) for x in given]
    options: dict[str, Any] = {} if signature is None else {"signature": signature}
    loop = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout), casting=casting, **options)
    if any(to.kind not in "biufc" for to in loop):
        raise TypeError(f"a Tensor holds numbers, so {name_of(ufunc)} cannot use the loop {loop}")
    return loop


def promotes_as(x: object) -> Any:
    """The stand-in for `x` in type promotion: a dtype, or a Python number if `x` is weak."""
    if isinstance(x, Tensor) and x.is_weak:
        return x.dtype.type(0).item()
    return x.dtype if isinstance(x, Tensor) or backend.is_array(x) else x


def _as_loop_dtype(x: OpArgument, dtype: DType) -> Array:
    if not hasattr(x, "dtype"):
        return dtype.type(x)
    return x if x.dtype == dtype and not is_weak(x) else astype(x, dtype)


@implements_method("check_series")
def _refuse_several_series(caller: FrameType) -> None:
    """Refuse a call from `numpy.polynomial` that would give a wrong result for a Tensor.

    Functions such as `polyval` there evaluate every polynomial at every point only if `x` is an
    ndarray. With a Tensor they would silently pair the polynomials with the points. NumPy does not
    dispatch them, so they can have no overload. In followed code, their type test is answered.
    """
    if is_rewritten(caller.f_code):
        return
    x = caller.f_locals.get("x")
    is_numpys = caller.f_globals.get("__package__") == "numpy.polynomial"
    if is_numpys and caller.f_locals.get("tensor") and isinstance(x, Tensor) and x.ndim:
        raise TypeError(
            f"{caller.f_code.co_name} cannot evaluate several polynomials at a Tensor of points: "
            "pass c.reshape(c.shape + (1,) * x.ndim) as the coefficients, and tensor=False"
        )
