"""`scipy.spatial.distance`, with derivatives."""

import scipy.spatial.distance

from autograd.overloads.scipy.answers import following
from autograd.overloads.scipy.spatial.distances import cdist, directed_hausdorff, pdist, squareform

__all__ = ["cdist", "directed_hausdorff", "pdist", "squareform"]

__getattr__ = following(
    scipy.spatial.distance,
    """braycurtis canberra chebyshev cityblock correlation cosine euclidean hamming jensenshannon
    mahalanobis minkowski seuclidean sqeuclidean""",
)
