"""`scipy.integrate`, with an `odeint` that has derivatives of every order in both modes."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate
from numpy.typing import ArrayLike

from autograd.core.callback import Packed, call
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import reached_by, rest_of
from autograd.overloads.scipy.odeint_rules import Field, Solution
from autograd.source.following import for_tensors

__all__ = ["odeint"]

__getattr__ = rest_of(scipy.integrate)

_SIGNATURE = inspect.signature(scipy.integrate.odeint)


def odeint(
    func: Callable[..., ArrayLike], y0: ArrayLike, t: ArrayLike, *args: object, **kwargs: object
) -> Any:
    """SciPy's `odeint`, with derivatives by `y0`, `t` and the arrays in its `args` option.

    Args:
        func: The right-hand side, `func(y, t, *args)`. The backward pass calls it again, so it
            must get whatever is differentiated, or changes in the meantime, through `args`.
        y0: The state at the first time.
        t: The times at which the state is wanted.
        *args: SciPy's further arguments in its order, of which the first is the tuple `args`.
        **kwargs: The same by name, such as `args`, `rtol`, `atol` and `tfirst`.

    Returns:
        The states, with a row for each time. With `full_output`, those and SciPy's report.

    Example:
        >>> def remaining(rate):
        ...     return odeint(lambda y, t, k: -k * y, 1.0, [0.0, 2.0], args=(rate,))[-1, 0]
        >>> round(float(grad(remaining)(0.5)), 4)
        -0.7358
    """
    options = dict(_SIGNATURE.bind(func, y0, t, *args, **kwargs).arguments)
    extra, time_first = options.get("args", ()), options.get("tfirst", False)
    if not isinstance(extra, tuple):
        raise TypeError("odeint's extra arguments must be in a tuple: write args=(x,)")
    for name in ("func", "y0", "t", "args", "tfirst"):
        options.pop(name, None)
    packed = Packed(extra)
    arrays = packed.take()
    y0, t = as_array(y0), as_array(t)
    if any(isinstance(x, Tensor) and x.dtype.kind == "c" for x in (y0, t, *arrays)):
        raise TypeError("odeint is for real values: pass the real and imaginary parts apart")

    def on_arrays(fn: Callable[..., Any]) -> Field:
        def adapted(y: Array, time: Array | float, *arrays: Array) -> Array:
            rule = for_tensors(fn, (y, time, *arrays))
            return rule(*((time, y) if time_first else (y, time)), *packed.fill(arrays))

        return adapted

    def field(y: Array, time: Array | float, *arrays: Array) -> Array:
        return cast(as_array(rate(y, time, *arrays)), np.float64).reshape(y.shape)

    rate = on_arrays(func)
    if options.get("Dfun") is not None:
        options["Dfun"] = on_arrays(options["Dfun"])
    inputs = [*[cast(x if x.ndim else x[None], np.float64) for x in (y0, t)], *arrays]
    solution = Solution(field, options, inputs)
    (y,) = call.outputs(solution, *inputs)
    return (y, solution.report) if options.get("full_output") else y


reached_by(scipy.integrate.odeint, odeint)
