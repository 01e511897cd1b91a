"""Lets einops take a Tensor, in code that is not followed too.

einops finds its backends among the subclasses of its own base class, so ours can be defined only
once einops is being imported. That may be before this module is loaded, or after.
"""

import sys

from autograd.core.tensor import Tensor

_backends: list[type] = []  # einops refers to a subclass only weakly.


def _define_backend() -> None:
    base = getattr(sys.modules.get("einops._backends"), "NumpyBackend", None)
    if base is not None and not _backends:
        members = {
            "framework_name": "autograd",
            "is_appropriate_type": lambda self, x: isinstance(x, Tensor),
        }
        _backends.append(type("TensorBackend", (base,), members))


class _ImportListener:
    """A finder that finds nothing. It hears of the modules that einops loads after its backends."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith("einops."):
            _define_backend()


_define_backend()
if not _backends:
    sys.meta_path.insert(0, _ImportListener())
