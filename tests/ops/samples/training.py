"""Sample arguments for the ops of `autograd._training.ops`."""

import numpy as np

from tests.ops.samples.common import elementwise


def along_each_axis(array):
    return [(array(2, 3, real=True), axis) for axis in (0, 1)]


SAMPLES = {
    "nn_softmax": along_each_axis,
    "nn_log_softmax": along_each_axis,
    "surprise": lambda array: [(array(3, 4, real=True), np.array([3, 0, 1]))],
    "project": lambda array: [(array(2, 3), array(4, 3)), (array(0, 2), array(1, 2))],
    **dict.fromkeys(["tanh_gelu", "normal_cdf", "gelu"], elementwise(1, real=True)),
    "scramble": lambda array: [(np.array([0, 1, 2**32 - 1], np.uint32),)],
}
