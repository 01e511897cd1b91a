"""Every NumPy function, on the arguments that the table in docs/numpy.md is made with."""

import re

import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from tests.gpu.checks import assert_same, check_on_gpu, gpu
from tests.overloads import test_coverage as coverage

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
PAGE = coverage.PAGE.with_name("gpu.md")
NAMES = [name for name in coverage.FUNCTIONS if name not in coverage.UNSUPPORTED]
OWN = {"heaviside": "f(v - 0.5, w)", "insert": "f(v, [0, 1], w[:2])"}


def documented_waits():
    return re.findall(
        r"`([\w.]+)`", re.search(r"These functions wait:(.*?)\n\n", PAGE.read_text(), re.S)[1]
    )


def source_of(name):
    if name in OWN or name in coverage.CALLS:
        return OWN.get(name) or coverage.CALLS[name]
    for source in coverage.USUAL:
        try:
            calling(source, coverage.FUNCTIONS[name])(*coverage.checks.copies(coverage.ARRAYS))
        except (TypeError, ValueError, IndexError, RuntimeWarning):
            continue
        return source


def calling(source, function):
    call = eval(f"lambda m, v, w, i: ({source})", {**vars(coverage), "f": function})

    def fn(m, v, w):
        i = np.array([1, 0, 2])
        if isinstance(m, ag.Tensor):
            return call(m, v, w, ag.Tensor(i if m.device == "cpu" else gpu(i)))
        return call(m, v, w, i if isinstance(m, np.ndarray) else gpu(i))

    return fn


@pytest.mark.parametrize("name", NAMES)
def test_function(name):
    fn = calling(source_of(name), coverage.FUNCTIONS[name])
    batches = name in coverage.SUPPORTED and name not in coverage.SHAPED_BY_VALUES
    check_on_gpu(fn, coverage.ARRAYS, 1, batches, waits=name in documented_waits())


@pytest.mark.parametrize(
    "name",
    """vecdot matvec insert block unstack polyder nanquantile spacing linalg.svdvals linalg.outer
    linalg.multi_dot linalg.vector_norm linalg.eigvals put_along_axis cumulative_sum""".split(),
)
def test_autograd_numpy_has_what_cupy_lacks_for_plain_arrays(name):
    if name not in NAMES:
        pytest.skip("this NumPy does not have it")
    ours = eval(f"anp.{name}", {"anp": anp})
    fn, arrays = calling(source_of(name), ours), gpu(coverage.ARRAYS)
    with arrays[0].device:
        found = fn(*arrays)
    assert not any(isinstance(y, ag.Tensor) for y in coverage.checks.trees.flatten(found)[0])
    assert_same(found, fn(*coverage.checks.copies(coverage.ARRAYS)))
