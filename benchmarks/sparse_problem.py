"""A sparse Poisson problem, which is assembled from its conductivities and then solved."""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import spsolve


def poisson(rows=250, columns=400):
    """`(loss, x)` for heat flow on a grid. `x` has the logarithm of each cell's conductivity."""
    n = rows * columns
    cells = np.arange(n).reshape(rows, columns)
    first = np.concatenate([cells[:, :-1].ravel(), cells[:-1].ravel()])
    second = np.concatenate([cells[:, 1:].ravel(), cells[1:].ravel()])
    edge = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    i = np.concatenate([first, second, first, second, edge])
    j = np.concatenate([first, second, second, first, edge])
    source = np.full(n, 1 / n)

    def loss(x):
        k = np.exp(x)
        faces = 2 * k[first] * k[second] / (k[first] + k[second])
        entries = np.concatenate([faces, faces, -faces, -faces, 2 * k[edge]])
        matrix = scipy.sparse.coo_array((entries, (i, j)), shape=(n, n)).tocsc()
        return np.mean(spsolve(matrix, source) ** 2)

    return loss, 0.3 * np.random.default_rng(0).normal(size=n)
