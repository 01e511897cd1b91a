"""`scipy.spatial.distance`, with derivatives."""

import scipy.spatial.distance

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.spatial.distances import cdist, directed_hausdorff, pdist, squareform

__all__ = ["cdist", "directed_hausdorff", "pdist", "squareform"]

__getattr__ = rest_of(scipy.spatial.distance)
