"""Each routine in the catalogue gives SciPy's value, and its true derivatives in both modes."""

import copy
import os
import zlib

import pytest
import scipy

import autograd as ag
from tests.checks import assert_same
from tests.scipy import catalogue

# `make test` checks one case in this many, and `make test-scipy` checks them all.
ONE_IN = int(os.environ.get("SCIPY_ONE_IN", "24"))
CHOSEN = [name for name in catalogue.CASES if zlib.crc32(name.encode()) % ONE_IN == 0]


@pytest.mark.parametrize("name", CHOSEN)
def test_values_and_two_derivatives(name):
    f, *args = catalogue.CASES[name]
    assert_same(ag.vjp(f, *args)[0], f(*copy.deepcopy(args)), rtol=1e-10)
    ag.testing.check_grads(f, args, order=2)


@pytest.mark.skipif(not scipy.__version__.startswith("1.17"), reason="each SciPy has other names")
def test_the_manual_lists_the_catalogue():
    assert catalogue.START in catalogue.page() and catalogue.PAGE.read_text() == catalogue.page()
