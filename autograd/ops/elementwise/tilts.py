"""The ops with which `engine.kinks` checks a second derivative. Its docstring explains them.

A *tilt* is zero, but its derivative is scaled by a different slope in each lane of a batch. Its
arguments are `(x, lanes, kink, in_rule)`. `lanes` are the `Lanes` of the differentiating trace, and
`kink` names the op for a warning. `in_rule` says whether `x` belongs to the inner derivative, as
opposed to the function's value.
"""

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.core.types import Array, ArrayType, NDArray
from autograd.kernels import backend
from autograd.ops.families import batch_unchanged
from autograd.ops.results import BOOL, same_as_first


def _zero(x: NDArray, lanes: object, kink: str, in_rule: bool) -> NDArray:
    return backend.full(x.shape, -0.0, x.dtype, x)[()]  # Adding -0.0 keeps the sign of any zero.


# This is the tilt as the outer derivative sees it. Reverse mode meets the inner derivative before
# the function's value, and forward mode after it. Only the first of the two can open the lanes.
outer_tilt = define_op(
    "outer_tilt",
    _zero,
    kind=Kind.INTERNAL,
    result=same_as_first,
    vjp=[lambda g, lanes, kink, in_rule: lanes.crossed(g, kink, in_rule)],
    jvp=[lambda t, lanes, kink, in_rule: lanes.crossed(t, kink, not in_rule)],
    batch=batch_unchanged,
    spread=lambda live: live,
    exact=True,
    kink=lambda out, *args: True,
)

# This is the tilt as the inner derivative sees it.
inner_tilt = define_op(
    "inner_tilt",
    _zero,
    kind=Kind.INTERNAL,
    result=same_as_first,
    vjp=[lambda g, kink: outer_tilt(g, None, kink, True)],
    jvp=[lambda t, lanes, kink: lanes.tilted(t, kink, True)],
    batch=batch_unchanged,
    spread=lambda live: live,
    exact=True,
)

# When a trace applies either tilt to its primals, the next trace out sees an outer tilt, and fills
# in its own lanes.
inner_tilt.call = outer_tilt.call = lambda x, lanes, *rest: outer_tilt(x, None, *rest)

any_in_batch = define_op(
    "any_in_batch",
    lambda mask: mask.any(),
    kind=Kind.INTERNAL,
    result=lambda mask: ArrayType((), BOOL),
)


def anywhere(mask: Array) -> bool:
    """Whether any element of `mask` is set, in any example of a batch. This works under `vmap`."""
    return bool(any_in_batch(mask))
