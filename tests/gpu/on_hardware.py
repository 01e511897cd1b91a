"""`python -m tests.gpu.on_hardware [pytest options]` runs these tests on real CuPy and a GPU."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    try:
        from autograd.kernels import backend

        backend.full_name("cuda")
    except (ImportError, RuntimeError) as error:
        print(f"skipped: {error}")
        sys.exit()
    import pytest

    os.environ["AUTOGRAD_TEST_GPU"] = "real"
    sys.exit(pytest.main(["-q", "-rs", str(Path(__file__).parent), *sys.argv[1:]]))
