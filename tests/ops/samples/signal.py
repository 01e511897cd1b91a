"""Sample arguments for the ops of `autograd.ops.signal`."""

import numpy as np

from autograd.kernels.windows import Window

# Each entry has the two operands' shapes, and the start and length of the result's window.
WINDOWS = [((4,), (2,), 0, 5), ((2,), (5,), 1, 4), ((2, 4), (3,), 1, 4), ((4,), (2, 4), 2, 3)]
KNOTS = np.array([-1.5, -0.5, 0.25, 1.5])
# Its windows overlap and reach into the padding, and they miss the odd columns.
SLIDING = Window((3, 3), (2, 2), (1, 2), (1, 0), (1, 2))
IMAGE, FILTERS, OUTPUT = (2, 4, 3, 3), (2, 2, 2, 2), (2, 2, 4, 1)


def transforms(*lengths, real=False):
    """A sample for each pair of the operand's length and the signal's length."""
    return lambda array: [
        (array(size, 2, real=real), n, 0, norm)
        for (size, n), norm in zip(lengths, [None, "ortho"], strict=False)
    ]


SAMPLES = {
    "convolve": lambda array: [(array(*x), array(*y), *window) for x, y, *window in WINDOWS],
    "meets": lambda array: [(np.array([True, False, False]), np.array([False, True]), 0, 4)],
    "conv2d": lambda array: [(array(*IMAGE), array(*FILTERS), SLIDING, 2)],
    "conv2d_to_image": lambda array: [(array(*FILTERS), array(*OUTPUT), SLIDING, 2)],
    "conv2d_to_filters": lambda array: [(array(*IMAGE), array(*OUTPUT), SLIDING, 2)],
    "unfold": lambda array: [(array(2, 3, 3), SLIDING, 1)],
    "fold": lambda array: [(array(4, 2, 4, 1), SLIDING)],
    "window_sum": lambda array: [(array(3, 3), SLIDING), (array(2, 1, 2), Window((1, 2), (1, 1)))],
    "interp": lambda array: [(np.array([[-2, -1], [0, 1]]), KNOTS, array(4, real=True))],
    "fft": transforms((3, 3)),
    "ifft": transforms((4, 4)),
    "rfft": transforms((4, 4), (3, 3), real=True),
    "irfft": transforms((3, 4), (3, 5)),
    "trimmed": lambda array: [(array(3, low=0.5), 0.0), (array(1), 0.0)],
    "roots": lambda array: [
        (array(2, low=0.5),),
        (array(3, low=0.9, high=1.1) * np.array([1, 5, 1], np.int8),),
    ],
    "real_if_paired": lambda array: [(array(3), np.array([1, 2]))],
}
