"""Samples for the ops of `autograd.overloads.scipy.filters`."""


def recurrence(array):
    a = array(3, low=-0.3, high=0.3)
    a[0] += 1.5
    return [(array(2, 4), array(2, 2), array(3), a)]


SAMPLES = {
    "scipy_trigonometric": lambda array: [
        (array(3, 2), 0, "dct", 1, 0, False),
        (array(2, 3), 1, "dst", 2, 1, True),
    ],
    "scipy_recurrence": recurrence,
    "scipy_polyphase": lambda array: [(array(2, 3), array(4), 3, 2, 1, 6)],
    "scipy_window_sums": lambda array: [(array(2, 3, 4), array(2, 3)), (array(4), array(2))],
    "scipy_spline_filter": lambda array: [(array(4, 2), 0, 3, "reflect")],
}
