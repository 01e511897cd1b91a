"""`numpy.linalg`, which also takes lists of Tensors."""

from typing import TYPE_CHECKING, Any

from autograd.numpy import _namespace

__all__: list[str]
_namespace.mirror("numpy.linalg", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
