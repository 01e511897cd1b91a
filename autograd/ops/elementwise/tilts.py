"""The ops with which `engine.kinks` checks a second derivative. Its docstring explains them."""

from typing import Any

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.types import Array
from autograd.kernels import backend


def _zero(x: Any, lanes: Any, kink: str, in_rule: bool) -> Any:
    return backend.full(x.shape, -0.0, x.dtype, x)[()]  # adding -0.0 changes no value


def _tilt(name: str, vjp: Any, jvp: Any, **record: Any) -> Op:
    """`in_rule` says whether `x` belongs to the inner derivative, or to the function's value."""
    return define_op(
        name,
        _zero,
        vjp=[vjp],
        jvp=[jvp],
        batch=lambda op, _, *args: op(*args),
        exact=True,
        spread=lambda live: live,
        kind=Kind.INTERNAL,
        **record,
    )


# The tilt as the outer derivative sees it. Reverse mode meets the inner derivative before the
# function's value, and forward mode after it. Only the first of the two can open the lanes.
outer_tilt = _tilt(
    "outer_tilt",
    lambda g, lanes, kink, in_rule: lanes.crossed(g, kink, in_rule),
    lambda t, lanes, kink, in_rule: lanes.crossed(t, kink, not in_rule),
    kink=lambda out, *args: True,
)

# The tilt as the inner derivative sees it.
inner_tilt = _tilt(
    "inner_tilt",
    lambda g, kink: outer_tilt(g, None, kink, True),
    lambda t, lanes, kink: lanes.tilted(t, kink, True),
)
inner_tilt.call = lambda x, lanes, *rest: outer_tilt(x, None, *rest)
outer_tilt.call = inner_tilt.call

# Whether any element of a mask is set, in any example of a batch. Python can branch on that.
any_in_batch = define_op("any_in_batch", lambda mask: mask.any(), kind=Kind.INTERNAL)


def anywhere(mask: Array) -> bool:
    return bool(any_in_batch(mask))
