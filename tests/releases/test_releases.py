"""Programs, checkpoints and pickles of every release must go on working."""

import importlib
import json
import pickle
import sys
import types

import numpy as np
import pytest

from autograd.core.tensor import Tensor
from tests.releases.stored import HERE, IMAGES, OPTIMISERS, Net, keyword_arguments, train

FACTS = {path.parent.name: json.loads(path.read_text()) for path in HERE.glob("*/facts.json")}
RELEASES = sorted(FACTS)
PAGES = [(release, page) for release in RELEASES for page in FACTS[release]["programs"]]


def test_the_first_release_is_among_them():
    assert "5002631" in RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_no_name_or_argument_is_lost(release):
    for key, expected in FACTS[release]["names"].items():
        module, name = key.split(":")
        found = keyword_arguments(getattr(importlib.import_module(module), name))
        assert set(expected) <= set(found), key


@pytest.mark.parametrize(("release", "page"), PAGES)
def test_the_programs_of_its_manual_run(release, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    for block in FACTS[release]["programs"][page]:
        exec(compile(block, page, "exec"), vars(module))


@pytest.mark.parametrize("kind", OPTIMISERS)
@pytest.mark.parametrize("release", RELEASES)
def test_training_resumes_from_its_checkpoints(release, kind):
    model = Net(1).load(HERE / release / f"{kind}-model.safetensors")
    optimiser = OPTIMISERS[kind](model)
    optimiser.load(HERE / release / f"{kind}-optimiser.safetensors")
    np.testing.assert_allclose(train(model, optimiser), FACTS[release]["losses"][kind], rtol=1e-4)


@pytest.mark.parametrize("kind", OPTIMISERS)
@pytest.mark.parametrize("release", RELEASES)
def test_training_resumes_from_its_pickles(release, kind, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Net", Net, raising=False)
    model, optimiser, tensor = pickle.loads((HERE / release / f"{kind}.pickle").read_bytes())
    np.testing.assert_allclose(train(model, optimiser), FACTS[release]["losses"][kind], rtol=1e-4)
    np.testing.assert_array_equal(tensor.data, IMAGES)


@pytest.mark.parametrize("name", ["reshape", "clone", "astype"])
def test_a_method_that_the_first_release_pickled_loads(name):
    assert pickle.loads(f"cautograd.numpy._methods\n{name}\n.".encode()) is getattr(Tensor, name)
