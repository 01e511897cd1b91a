import numpy as np
import pytest

import autograd as ag
from autograd import nn
from tests.checks import assert_same


def network(classes=2):
    return nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Linear(2, classes))


def test_a_state_dict_is_a_copy_and_so_is_its_load():
    model, other = network(), network()
    state = model.state_dict()
    other.load_state_dict(state)
    state["0.bias"][:] = 7
    assert list(state) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert_same(other.parameters(), model.parameters())
    assert not np.any(model[0].bias == 7)


def test_a_partial_load_reports_what_it_skips(tmp_path):
    source, model = network()[:1], network(3)
    before, state = model.state_dict(), {**source.state_dict(), "head": 1}
    for given, strict, text in [
        (state, True, "missing from the dict: 2.weight, 2.bias\n  unexpected in the dict: head"),
        (network().state_dict(), False, r"2.bias has shape \(2,\)"),
        ({**state, "2.bias": np.full(3, 1e300)}, False, "too large"),
    ]:
        with pytest.raises(ValueError, match=text):
            model.load_state_dict(given, strict)
    assert_same(model.state_dict(), before)
    assert model.load_state_dict(state, strict=False) == (["2.weight", "2.bias"], ["head"])
    source.save(tmp_path / "file")
    for each in (model, network().load(tmp_path / "file", strict=False)):
        assert_same(each[0].parameters(), source.parameters())
    with pytest.raises(ValueError, match="missing from the file"):
        nn.Linear(2, 2).load(tmp_path / "file", strict=False)


def test_a_tied_weight_has_all_its_names_and_needs_only_one():
    model = network()
    model[2].weight, model[0].owner = model[0].weight, model
    assert list(model.state_dict()) == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert model.load_state_dict(dict(model.named_parameters())) == ([], [])


def test_repr():
    model = nn.Module()
    model.scale, model.itself = ag.Parameter(np.ones(2)), model
    model.blocks = [nn.Sequential(nn.Linear(2, 3), nn.relu)]
    assert repr(model).splitlines() == [
        "Module(",
        "  (scale): Parameter(shape=(2,), dtype=float64)",
        "  (itself): ...",
        "  (blocks.0): Sequential(",
        "    (0): Linear(in_features=2, out_features=3, bias=True)",
        "    (1): relu",
        "  )",
        ")",
    ]
