"""The projector onto some eigenvectors of a Gram matrix, with which an SVD is truncated.

Unlike the vectors themselves, the projector has a derivative even if eigenvalues tie, as long as no
kept one ties with a dropped one.

`cut` is three constants: the square roots of the eigenvalues, the eigenvectors, and the mask of the
ones to keep. An op that is given no `cut` keeps only the largest eigenvalue.
"""

from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.linalg.factors import Factors, batch_all
from autograd.ops.linalg.masks import live_matrices
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.results import square_result
from autograd.ops.linalg.solvers import adjoint, hermitian_part, identity
from autograd.ops.results import broadcast_shape, promoted_dtype, type_of
from autograd.ops.shape import swap


def _default_cut(gram: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    w, v = backend.gaps.eigh(hermitian_part(gram))
    return np.sqrt(w), v, w == w[..., -1:]


def _projector(gram: NDArray, *cut: NDArray) -> NDArray:
    _, v, kept = cut or _default_cut(gram)
    return (v * kept[..., None, :]) @ adjoint(v)


def _projector_result(gram: Shaped, *cut: Shaped) -> ArrayType:
    return type_of(cut[1]) if cut else square_result(gram)


projector: Op = define_op(
    "projector",
    _projector,
    kind=Kind.GENERAL,
    result=_projector_result,
    vjp=[lambda g, gram, cut: swap(hermitian_part(projector_slope(gram, swap(g), *cut)))],
    spread=live_matrices,
    batch=batch_all,
)


def _slope_result(gram: Shaped, b: Shaped, *cut: Shaped) -> ArrayType:
    onto = _projector_result(gram, *cut)
    return ArrayType(broadcast_shape(onto, b), promoted_dtype(onto, b))


def _slope_vjp(
    g: Array, gram: Array, b: Array, cut: Factors, out: Array, wanted: Sequence[bool]
) -> tuple[Array | None, Array]:
    c = swap(g)
    y = projector_slope(gram, c, *cut)
    if not wanted[0]:
        return None, swap(y)
    # This follows from differentiating `gram @ P == P @ gram` and `P @ P == P` twice.
    sign = 2 * projector(gram, *cut) - identity(gram)
    across = matmul(matmul(b, y) - matmul(y, b) + matmul(c, out) - matmul(out, c), sign)
    second = projector_slope(gram, across, *cut) - matmul(sign, matmul(out, y) + matmul(y, out))
    return swap(hermitian_part(second)), swap(y)


# This is the change of the projector when the Gram matrix changes by `b`.
projector_slope: Op = define_op(
    "projector_slope",
    lambda gram, b, *cut: linalg.spectra.projector_slope(b, *cut or _default_cut(gram)),
    kind=Kind.GENERAL,
    result=_slope_result,
    vjp=Joint(_slope_vjp, "gram b"),
    spread=live_matrices,
    batch=batch_all,
)
