import pytest

from autograd.compiler.staging import entry
from autograd.kernels.cpu import toolchain


@pytest.fixture(autouse=True)
def _staging(native, monkeypatch, request):
    """Even a short loop is staged. The C compiler is told to be quick, except for `optimised`."""
    monkeypatch.setattr(entry, "_SHORT", -1)
    if "optimised" not in request.fixturenames:
        monkeypatch.setattr(toolchain, "_FLAGS", ["-O0", *toolchain._FLAGS[1:]])


@pytest.fixture
def optimised():
    """A test that asks for this is compiled as users' code is."""
