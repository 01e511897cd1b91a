"""The product by blocks agrees with the plain product of the triangles."""

import itertools

import numpy as np

from autograd.kernels.linalg import triangular
from tests.checks import assert_same, draw

PARTS = {"L": np.tril, "U": np.triu, "G": np.asarray}


def test_blocks_give_the_product_of_the_triangles():
    rng = np.random.default_rng(0)
    x, y = draw(rng, (197, 197)), draw(rng, (1, 197, 197))
    for forms in map("".join, itertools.product(PARTS, repeat=3)):
        left, right, result = (PARTS[form] for form in forms)
        assert_same(triangular.product(x, y, forms), result(left(x) @ right(y)))
