"""NumPy's namespace, plus what NumPy cannot dispatch.

Without a Tensor, each function is NumPy's. Lists of Tensors keep their gradient, and inside a
transform `zeros`, `ones`, `empty`, `full`, `eye` and `identity` accept tracked writes.
"""

from typing import TYPE_CHECKING, Any

from autograd.numpy import _namespace

__all__: list[str]
_namespace.mirror("numpy", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
