"""NumPy's namespace, plus what NumPy cannot dispatch."""

from autograd.numpy import _loading

_loading.load()

__all__: list[str] = []
