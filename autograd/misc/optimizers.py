"""HIPS autograd's optimisers. New code can use `autograd.optim`."""

from autograd.hips.misc import flatten as flatten  # HIPS has this name here too.
from autograd.hips.optimizers import adam, rmsprop, sgd, unflatten_optimizer

__all__ = ["adam", "rmsprop", "sgd", "unflatten_optimizer"]
