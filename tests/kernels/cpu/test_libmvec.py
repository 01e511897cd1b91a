"""Loops call the C library's vector functions with any compiler, and are built without them too."""

import ctypes
import os
import re

import numpy as np
import pytest
import scipy.special

import autograd as ag
from autograd.kernels.cpu import libmvec, runtime
from tests.checks import assert_same

pytestmark = [
    pytest.mark.usefixtures("native"),
    pytest.mark.skipif(libmvec._library() is None, reason="it needs glibc on x86-64"),
]
FUNCTIONS = {
    **{f"v_{name}": getattr(np, name) for name in "sin cos tan sinh expm1 log1p cbrt".split()},
    "v_erf": scipy.special.erf,
    "vv_pow": lambda x: x ** (x + 1),
    "vv_atan2": lambda x: np.arctan2(x, 1 - x),
}


@pytest.fixture
def symbols(tmp_path, monkeypatch):
    """A function that gives the vector functions that this test's compiled kernels refer to."""
    cache = tmp_path / "cache"
    monkeypatch.setenv("AUTOGRAD_CACHE_DIR", str(cache))
    monkeypatch.setattr(runtime, "_loaded", {})

    def found(instruction_sets="bcde"):  # The letters stand for SSE, AVX, AVX2 and AVX-512.
        libraries = b"".join(path.read_bytes() for path in cache.iterdir())
        pattern = rf"_ZGV[{instruction_sets}]N\d+(v+_\w+)"
        return set(re.findall(pattern, libraries.decode("latin-1"), re.ASCII))

    return found


def check(fn, x):
    compiled = ag.jit(fn)
    assert_same(compiled(x), fn(x), rtol=20 * np.finfo(x.dtype).eps)
    assert re.search("[1-9] C kernels.*, 0 calls to NumPy", compiled.explain(x))


def refusing(pattern, tmp_path, monkeypatch):
    """Make the compiler fail on arguments that match the shell `pattern`."""
    compiler, real = tmp_path / "refusing-cc", os.environ.get("CC", "cc")
    compiler.write_text(f'#!/bin/sh\ncase "$*" in {pattern}) exit 1;; esac\nexec {real} "$@"\n')
    compiler.chmod(0o700)
    monkeypatch.setenv("CC", str(compiler))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_loop_calls_the_vector_function(name, dtype, symbols):
    check(lambda x, fn=FUNCTIONS[name]: fn(x) * x, np.linspace(0.1, 0.9, 1001, dtype=dtype))
    lanes, name = (4, name + "f") if dtype == "float32" else (2, name)
    is_in_this_glibc = hasattr(ctypes.CDLL("libmvec.so.1"), f"_ZGVbN{lanes}{name}")
    assert symbols() == ({name} if is_in_this_glibc else set())


def tangled(x):
    """It has nested calls, calls in branches, values that outlive calls, and reductions."""
    wave, positive = np.sin(np.cos(x) * 3), x > 0
    y = np.where(positive, np.logaddexp(wave, x), scipy.special.log_expit(x)) + np.hypot(wave, x)
    return y * wave, np.sum(y * np.cos(x[:, :1]), 1), np.max(np.sinh(y), 0)


@pytest.mark.parametrize("length", [2, 17, 256, 531])
def test_calls_among_other_work_in_rows_of_any_length(length):
    check(tangled, np.random.default_rng(0).normal(size=(3, length)))


@pytest.mark.parametrize(("flag", "too_wide"), [("-mno-avx512f", "e"), ("-mno-avx2", "de")])
def test_narrower_vectors(flag, too_wide, symbols, monkeypatch):
    monkeypatch.setenv("CC", f"{os.environ.get('CC', 'cc')} {flag}")
    for dtype in ("float32", "float64"):
        check(lambda x: np.sin(x) ** x, np.linspace(0.1, 0.9, 1001, dtype=dtype))
    assert symbols() == {"v_sin", "v_sinf", "vv_pow", "vv_powf"}
    assert not symbols(too_wide)


def test_a_compiler_needs_no_libmvec_of_its_own(symbols, tmp_path, monkeypatch):
    refusing("*-lmvec*", tmp_path, monkeypatch)
    check(lambda x: np.sin(x) * x, np.linspace(0, 1, 1001))
    assert symbols() == {"v_sin"}


def test_if_libmvec_cannot_be_linked_the_loops_are_still_native(symbols, tmp_path, monkeypatch):
    refusing("*libmvec.so*|*-lmvec*", tmp_path, monkeypatch)
    check(lambda x: np.sin(x) * x, np.linspace(0, 1, 1001))
    assert symbols() == set()
