"""These tests run on the stand-in with AUTOGRAD_TEST_GPU=standin, and on a GPU with `real`."""

import importlib
import os

import pytest

from autograd.source import twins

MODE = os.environ.get("AUTOGRAD_TEST_GPU")


if MODE == "standin":
    importlib.import_module("tests.gpu.standin").install()
    twins.CLOSED_PACKAGES += tuple(
        f"tests.gpu.standin{part}." for part in ("", "_array", "_values")
    )


class _Skipped(pytest.Item):
    def runtest(self):
        pytest.skip("run `make test-cuda-offline`, or `make test-gpu` on a GPU")


class _Unimported(pytest.File):
    def collect(self):
        yield _Skipped.from_parent(self, name="all")


def pytest_pycollect_makemodule(module_path, parent):
    return None if MODE else _Unimported.from_parent(parent, path=module_path)


@pytest.fixture(autouse=True)
def _no_fallback_goes_unnoticed(monkeypatch):
    """A kernel that does not compile gives a warning, and so an error, but only one per process."""
    monkeypatch.setattr("autograd.kernels.notices._given", [])
