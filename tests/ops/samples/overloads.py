"""Sample arguments for the ops that `autograd.overloads` declares."""

SAMPLES = {
    "lstsq": lambda array: [
        (array(3, 2), array(3, 2), None),
        (array(3, 2), array(3), None),
        (array(2, 3), array(2), 0.1),
    ],
}
