"""The transforms and HIPS's operators document each argument, and their examples run."""

import doctest
import inspect
import re

import numpy as np
import pytest

import autograd as ag

MODULES = [ag, ag.testing, ag.builtins, ag.differential_operators, ag.extend, ag.misc]
MODULES += [ag.test_util, ag.tracer]
FUNCTIONS = {
    f"{module.__name__}.{name}": (module, member)
    for module in MODULES
    for name in module.__all__
    if not isinstance(member := getattr(module, name), type)
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_its_docstring(name):
    module, function = FUNCTIONS[name]
    text = inspect.getdoc(function)
    documented = re.findall(r"^    \**(\w+): ", text.partition("Args:")[2], re.MULTILINE)
    assert set(inspect.signature(function).parameters) <= set(documented)
    names = {each: getattr(m, each) for m in (ag.extend, ag, module) for each in m.__all__}
    examples = doctest.DocTestParser().get_doctest(text, {**names, "np": np}, name, None, 0)
    assert examples.examples or module is not ag
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
