"""Sample arguments for the ops of `autograd.ops.linalg`."""

import numpy as np


def well_conditioned(array, *shape):
    """Square matrices that are close to twice the identity, and therefore far from singular."""
    a = array(*shape, low=-0.5, high=0.5)
    return a + 2 * np.eye(shape[-1], dtype=a.dtype)


def full_rank(shapes, low, high):
    """Samples of one operand: the identity of each shape, plus entries from `low` to `high`."""

    def samples(array):
        drawn = [array(*shape, low=low, high=high) for shape in shapes]
        return [(a + np.eye(*a.shape[-2:], dtype=a.dtype),) for a in drawn]

    return samples


def one_matrix(*statics):
    return lambda array: [(array(2, 2), *statics)]


def eigenproblems(array, problems=("L", "U", "general")):
    """Matrices whose eigenvalues are well apart. Those of a real one are real."""
    for problem in problems:
        a = array(*[2] * (problem == "U"), 3, 3, low=0.2, high=0.5)
        yield a + np.diag([1, 3, 5]).astype(a.dtype), problem


def gram(array):
    a = array(3, 3, low=-0.3, high=0.3)
    return a + np.diag([1, 2, 4]).astype(a.dtype)


PRODUCT_SHAPES = [
    ((2, 3), (3, 2)),
    ((3,), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3,)),
    ((2,), (3, 2, 2)),
    ((2, 2, 3), (3,)),
    ((2, 2, 3), (3, 2)),
    ((2, 3), (2, 3, 1)),
    ((2, 1, 1, 2), (3, 2, 2)),
    ((2, 2, 0), (0, 3)),
    ((0, 2), (2, 3)),
]

SAMPLES = {
    "matmul": lambda array: [(array(*x), array(*y)) for x, y in PRODUCT_SHAPES],
    # Linear systems and determinants.
    "solve": lambda array: [
        (well_conditioned(array, 3, 3), array(2, 3, 2)),
        (well_conditioned(array, 2, 2, 2), array(2, 1)),
    ],
    "inv": lambda array: [
        (well_conditioned(array, 3, 3), True),
        (well_conditioned(array, 2, 2, 2), False),
    ],
    "triangular_product": lambda array: [
        (array(3, 3), array(2, 3, 3), "ULL"),
        (array(2, 2), array(2, 2), "GUG"),
    ],
    "invert_lower": lambda array: [(well_conditioned(array, 2, 3, 3),)],
    "cholesky": lambda array: [
        (well_conditioned(array, *shape),) for shape in [(3, 3), (2, 2, 2), (0, 0)]
    ],
    "cofactors": lambda array: [(array(3, 3),), (array(2, 2, 2), array(2, 2))],
    "det": lambda array: [(array(3, 3),), (array(2, 2, 2),), (array(1, 1),), (array(0, 0),)],
    "slogdet": lambda array: [
        (well_conditioned(array, 3, 3),),
        (well_conditioned(array, 2, 2, 2),),
    ],
    "undefined": lambda array: [(array(2, 3), np.zeros(3, bool))],
    # The eigendecomposition.
    "eigh": one_matrix("L"),
    "eig": one_matrix("general"),
    "eigvals": one_matrix(),
    "matched": lambda array: [(array(3), array(3))],
    "pivots": one_matrix("L"),
    "eigenvalue_shares": one_matrix("L"),
    "eigenvalues": eigenproblems,
    "eigenvectors": eigenproblems,
    "left_vectors": lambda array: eigenproblems(array, ["general"]),
    "resolvent": lambda array: [
        (a, array(*a.shape), problem == "L", problem)
        for a, problem in eigenproblems(array, ["L", "general"])
    ],
    # The singular value decomposition.
    "svd": lambda array: [(array(2, 2), False), (array(2, 3, 2), True), (array(2, 3), False)],
    "svd_or_nan": one_matrix(),
    "singular_shares": one_matrix(),
    "singular_values": lambda array: [(array(3, 2),), (array(2, 2, 3),)],
    "pseudoinverse": full_rank([(3, 2), (2, 2, 3)], -0.3, 0.3),
    "projector": lambda array: [(gram(array),)],
    "projector_slope": lambda array: [(gram(array), array(3, 3))],
    # The QR decomposition.
    "qr": lambda array: [
        (array(2, 2), "reduced"),
        (array(2, 3, 2), "complete"),
        (array(2, 3), "raw"),
    ],
    "dependent_columns": one_matrix(),
    "orthonormal": full_rank([(3, 2), (2, 2, 2)], 0.1, 0.4),
}
