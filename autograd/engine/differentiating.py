"""What reverse and forward mode have in common."""

from typing import Any

from autograd.core.errors import ConversionError
from autograd.core.tensor import Array, Tensor, is_inexact, untracked
from autograd.core.trace import Trace

_STAY_IN_NUMPY = (
    "Keep it a Tensor: write np.sin(t) for math.sin(t), and f'{t:.3f}' for '%.3f' % t. To fill an "
    "array, make it with np.zeros_like(t), np.zeros(n, like=t) or autograd.numpy.zeros(n)."
)
_REMEDIES = {
    "float()": _STAY_IN_NUMPY,
    "complex()": _STAY_IN_NUMPY,
    "an array": (
        "NumPy does not hand this call to the Tensor. Write np.stack([a, b]) or "
        "autograd.numpy.array([a, b]) for a list, and plain @ t for plain.dot(t). To fill an "
        "array, make it with np.zeros_like(t), np.zeros(n, like=t) or autograd.numpy.zeros(n). "
        "For r_, vectorize and the like use autograd.numpy, and for SciPy use autograd.scipy."
    ),
    "a write to a plain array": (
        "Write plain = plain + t, or make the array with np.zeros_like(t), np.zeros(n, like=t) or "
        "autograd.numpy.zeros(n)."
    ),
}


class Differentiating(Trace):
    differentiates = True

    def convert(self, t: Tensor, how: str) -> Any:
        remedy = _REMEDIES.get(how, "Keep it a Tensor, or return it as aux with has_aux=True.")
        raise ConversionError(
            f"converting a tracked Tensor for {how} would cut its gradient. {remedy} "
            "To cut it on purpose, use autograd.stop_gradient(t)."
        )


def without_derivative(out: Any) -> Array:
    """A result that has no derivative. A floating one stays a Tensor, to accept tracked writes."""
    if isinstance(out, tuple):
        return tuple(map(without_derivative, out))
    return out if isinstance(out, Tensor) or not is_inexact(out) else untracked(out)
