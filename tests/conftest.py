import os

import pytest
from hypothesis import HealthCheck, settings

from autograd.compiler.passes import rewriting

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
rewriting.VERIFY = True


@pytest.fixture(scope="session", autouse=True)
def _kernel_cache(tmp_path_factory):
    """Tests compile into a cache of their own, and only those that ask for `native` do at all."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTOGRAD_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        patch.setenv("AUTOGRAD_NATIVE", os.environ.get("AUTOGRAD_NATIVE", "0"))
        yield


@pytest.fixture(scope="module")
def native():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTOGRAD_NATIVE", "1")
        patch.setenv("OMP_NUM_THREADS", "3")
        yield
