"""Sorts every function that NumPy lets a library override, and tries each to confirm its place.

`python -m tests.overloads.test_coverage` writes the table in docs/numpy.md.
"""

import io  # noqa: F401
import re
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import overrides

import autograd as ag
import autograd.numpy as anp
from autograd.overloads.array.creation import CREATORS
from tests import checks

PAGE = Path(__file__).parents[2] / "docs" / "numpy.md"
TABLE = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)
MODULES = {"": np, "linalg.": np.linalg, "fft.": np.fft}
LISTED = (
    overrides.get_overridable_numpy_array_functions() | overrides.get_overridable_numpy_ufuncs()
)
FUNCTIONS = {
    prefix + name: found
    for prefix, module in MODULES.items()
    for name in sorted(module.__all__)
    if callable(found := vars(module).get(name)) and (found in LISTED or found in CREATORS)
    if name != "asarray_chkfinite"  # it has no `like=`, so NumPy does not list it
}

UNSUPPORTED = dict.fromkeys(
    "busday_count busday_offset datetime_as_string is_busday isnat".split(),
    "They take dates, and a Tensor holds numbers.",
)
NO_DERIVATIVE = """
    all allclose any argmax argmin argpartition argsort argwhere around array2string array_equal
    array_equiv array_repr array_str bitwise_and bitwise_count bitwise_invert bitwise_left_shift
    bitwise_not bitwise_or bitwise_right_shift bitwise_xor can_cast ceil common_type count_nonzero
    diag_indices_from digitize einsum_path empty empty_like equal eye fix flatnonzero floor
    floor_divide frombuffer fromfile fromfunction fromstring gcd genfromtxt greater greater_equal
    identity in1d invert isclose iscomplex iscomplexobj isfinite isin isinf isnan isneginf isposinf
    isreal isrealobj ix_ lcm left_shift less less_equal lexsort linalg.matrix_rank loadtxt
    logical_and logical_not logical_or logical_xor may_share_memory min_scalar_type nanargmax
    nanargmin ndim nonzero not_equal ones ones_like packbits ravel_multi_index result_type
    right_shift rint round save savetxt savez savez_compressed searchsorted shape shares_memory
    signbit size spacing tri tril_indices_from triu_indices_from trunc unpackbits unravel_index
    zeros zeros_like
""".split()
SUPPORTED = [name for name in FUNCTIONS if name not in UNSUPPORTED and name not in NO_DERIVATIVE]

# A function is tried on the first of these that NumPy accepts, unless it has arguments of its own.
USUAL = ["f(m)", "f(v)", "f(m, w)", "f(v, w)", "f(m, 1)", "f(i)", "f(i, i)", "f(m, 0, 1)"]
OWN = {
    "append insert": "f(v, [0, 1], w[:2]) if f is np.insert else f(v, w)",
    "angle imag sign conj conjugate": "f(v + 1j * w)",
    "apply_along_axis": "f(np.cumsum, 0, m)",
    "apply_over_axes": "f(np.sum, m, 0)",
    "arange": "f(v[0], 1.0, w[0], like=v)",
    "arccosh acosh": "f(1 + v)",
    "array asarray asanyarray ascontiguousarray asfortranarray require": "f([v, w], like=v)",
    "astype": "f(v, complex)",
    "bincount": "f(i, v)",
    "block column_stack concat concatenate dstack hstack stack vstack": "f([m, m])",
    "linalg.multi_dot": "f([m, m, v])",
    "broadcast_to reshape resize": "f(v, (1, 3))",
    "can_cast": "f(v, int)",
    "choose": "f(i, m)",
    "clip": "f(m, v, 0.7)",
    "common_type": "np.finfo(f(v)).bits",
    "delete": "f(v, 1)",
    "roll": "f(v, i[0])",
    "tensordot linalg.tensordot": "f(m, m)",
    "vecmat": "f(v, m)",
    "compress extract": "f([True, False, True], v)",
    "copyto": "f(m, v), m",
    "dsplit": "f(m[None], 3)",
    "digitize searchsorted": "f(np.sort(v), np.sort(w))",
    "einsum einsum_path": "f('ij,j', m, v)",
    "empty empty_like": "f(3, like=v).shape if f is np.empty else f(v).shape",
    "eye identity ones tri zeros": "f(3, like=v)",
    "fill_diagonal": "f(m, v), m",
    "frombuffer": "f(bytes(8), like=v)",
    "fromfile": "f(__file__, np.uint8, 4, like=v)",
    "fromfunction": "f(np.add, (2, 2), like=v)",
    "fromiter": "f(iter(v), float, like=v)",
    "fromstring": "f('1 2', sep=' ', like=v)",
    "full": "f(3, v, like=v)",
    "genfromtxt loadtxt": "f(['1 2'], like=v)",
    "heaviside": "f([0.0, 1.0, -1.0], v)",
    "histogram": "f(v, 2, (0, 1), weights=w)",
    "histogram2d": "f(v, w, 2, [(0, 1)] * 2, weights=w)",
    "histogramdd": "f(m, 2, [(0, 1)] * 3, weights=w)",
    "interp": "f(w, np.sort(v), m[0])",
    "intersect1d": "f(v, v[1:])",
    "ix_": "f(np.argsort(v))",
    "ldexp take repeat": "f(v, i)",
    "take_along_axis": "f(v, i, 0)",
    "packbits unpackbits": "f(v.argsort().astype(np.uint8))",
    "percentile quantile nanpercentile nanquantile": "f(m, v)",
    "piecewise": "f(v, [v > 0.5], [np.sin, np.cos])",
    "place putmask": "f(v, i > 0, w), v",
    "poly": "f(v)",
    "polyfit": "f(v, w, 1)",
    "put": "f(v, i, w), v",
    "put_along_axis": "f(v, i, w, 0), v",
    "ravel_multi_index": "f([v.argsort()], (3,))",
    "save savetxt savez savez_compressed": "f(file := io.BytesIO(), i), file.tell()",
    "select": "f([v > 0.5], [v], w)",
    "linalg.tensorinv": "f(m, 1)",
    "unravel_index": "f(m.argmax(), m.shape)",
    "where": "f(v > 0.5, v, w)",
}
CALLS = {name: call for names, call in OWN.items() for name in names.split()}
SHAPED_BY_VALUES = ("arange", "trim_zeros")

M = np.array([[0.91, 0.12, 0.23], [0.17, 0.74, 0.08], [0.29, 0.05, 0.62]])
ARRAYS = M, np.array([0.33, 0.81, 0.58]), np.array([0.45, 0.27, 0.66])


def trial(name):
    """A function of three floating arrays that calls `name`."""

    def calling(source):
        call = eval(f"lambda m, v, w, i: ({source})", {**globals(), "f": FUNCTIONS[name]})

        def fn(m, v, w):
            return call(m, v, w, np.array([1, 0, 2], like=m))

        return fn

    for source in [CALLS[name]] if name in CALLS else USUAL:
        try:
            calling(source)(*checks.copies(ARRAYS))
        except (TypeError, ValueError, IndexError, RuntimeWarning):
            continue
        return calling(source)
    raise AssertionError(f"NumPy accepts none of the arguments tried for {name}")


def slopes(fn):
    directions = [np.cos(7 * x) for x in ARRAYS]
    return checks.plain(ag.jvp(checks.floating_outputs(fn), ARRAYS, directions)[1])


def listed_on_the_page():
    """For each name in the page's table, the heading that it stands under."""
    found = {}
    for row in TABLE.search(PAGE.read_text())[0].split("\n### ")[1:]:
        heading, _, body = row.partition("\n")
        found.update(dict.fromkeys(re.findall(r"`([\w.]+)`", body), heading))
    return found


def page_is_of_this_numpy():
    return f"NumPy {np.__version__.rsplit('.', 1)[0]} " in TABLE.search(PAGE.read_text())[0]


@pytest.fixture(autouse=True)
def _without_deprecations():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


@pytest.mark.parametrize("name", SUPPORTED)
def test_a_supported_function_has_the_right_derivative(name):
    if not page_is_of_this_numpy() and name not in listed_on_the_page():
        pytest.skip("the table does not claim it, since it is not in the table's NumPy")
    fn = trial(name)
    assert any(slope.any() for slope in slopes(fn))
    checks.check_function(fn, *ARRAYS, order=1, batches=name not in SHAPED_BY_VALUES)


@pytest.mark.parametrize("name", [name for name in NO_DERIVATIVE if name in FUNCTIONS])
def test_a_function_without_a_derivative_runs_on_tracked_values(name):
    fn = trial(name)
    checks.check_forward(fn, ARRAYS)
    assert not any(slope.any() for slope in slopes(fn))


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_function_takes_no_floats_in_numpy_either(name):
    with pytest.raises(AssertionError, match="accepts none"):
        trial(name)
    assert getattr(anp, name).__wrapped__ is FUNCTIONS[name]


def groups():
    return {
        "Supported": SUPPORTED,
        "Without a derivative": [name for name in FUNCTIONS if name in NO_DERIVATIVE],
        "Unsupported": list(UNSUPPORTED),
    }


def table():
    version = np.__version__.rsplit(".", 1)[0]
    lines = [f"| Names in NumPy {version} | " + " | ".join(groups()) + " |", "|---|--:|--:|--:|"]
    for prefix, module in MODULES.items():
        counts = [sum(n.rpartition(".")[0] == prefix[:-1] for n in g) for g in groups().values()]
        lines.append(f"| `{module.__name__}` | " + " | ".join(map(str, counts)) + " |")
    for heading, names in groups().items():
        reasons = {UNSUPPORTED[name] for name in names if name in UNSUPPORTED}
        text = " ".join([", ".join(f"`{name}`" for name in names) + ".", *sorted(reasons)])
        lines += ["", f"### {heading}", "", *textwrap.wrap(text, 100)]
    return "\n".join(lines) + "\n"


def test_the_page_holds_the_generated_table():
    if page_is_of_this_numpy():
        assert TABLE.search(PAGE.read_text())[0] == table()
    page = listed_on_the_page()
    ours = {name: heading for heading, names in groups().items() for name in names}
    shared = page.keys() & ours.keys()
    assert len(shared) > 0.95 * len(ours)
    assert {name: page[name] for name in shared} == {name: ours[name] for name in shared}


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(lambda _: table(), PAGE.read_text()))
