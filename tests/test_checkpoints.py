import json
import os
import pickle
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import autograd as ag
from autograd import nn, optim
from tests.checks import assert_same
from tests.models import Classifier, batch, trainer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def refused(model, path):
    """The message of the error, which must have left the model as it was."""
    before = [p.data.copy() for p in model.parameters()]
    with pytest.raises(ValueError, match="nothing was changed") as error:
        model.load(path)
    assert_same(model.parameters(), before, 1e-300)
    return str(error.value)


@pytest.mark.parametrize("kind", [optim.AdamW, lambda ws: optim.SGD(ws, momentum=0.9)])
def test_a_resumed_run_equals_an_uninterrupted_one(kind, path):
    model, resumed = Classifier(), Classifier(seed=1)
    optimiser, other = kind(model.parameters()), kind(resumed.parameters())
    optimiser.lr = 0.05
    for k in range(5):
        if k == 2:
            model.save(path)
            optimiser.save(path.with_suffix(".state"))
        trainer(model, optimiser)(*batch(k))
    resumed.load(path)
    other.load(path.with_suffix(".state"))
    for k in range(2, 5):
        trainer(resumed, other)(*batch(k))
    assert_same(resumed.parameters(), model.parameters(), 1e-300)
    assert "'module'" in refused(model, path.with_suffix(".state"))


def test_any_layout_and_dtype_survives(path):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.float16(2), np.array([1j, 2]), np.array(1 + 2j)]
    arrays += [np.array([True]), np.zeros((0, 2)), np.array([np.nan, np.inf])]
    model, twin = nn.Module(), nn.Module()
    model.x, twin.x = ([ag.Parameter(f(x)) for x in arrays] for f in (np.asarray, np.zeros_like))
    model.save(str(path))
    assert_same(twin.load(path).parameters(), arrays, 1e-300)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == {"format": "autograd", "format_version": "1", "holds": "module"}


def test_a_file_that_is_cut_anywhere_or_is_a_pickle_is_refused(path):
    Classifier(seed=1).save(path)
    whole, model = path.read_bytes(), Classifier()
    for contents in [b"", whole[:5], whole[:100], whole[:-1], whole + b"\n", pickle.dumps(model)]:
        path.write_bytes(contents)
        assert "truncated" in refused(model, path)


def test_every_wrong_name_shape_and_dtype_is_listed(path):
    arrays = {name: p.data for name, p in Classifier(seed=1).named_parameters()}
    arrays["extra"] = arrays.pop("norm.bias")
    arrays.update({"head.bias": np.ones(1), "conv.bias": np.ones(2, int)})
    arrays["norm.weight"] = np.full(4, 1e300)
    safetensors.numpy.save_file(arrays, path)
    assert refused(Classifier(), path).splitlines()[1:] == [
        "  missing from the file: norm.bias",
        "  unexpected in the file: extra",
        "  norm.weight has values that are too large for float32",
        "  conv.bias is int64 in the file, but should be float32",
        "  head.bias has shape (1,) in the file, but should have (3,)",
    ]


def test_plain_weights_load_but_not_a_later_version_or_bfloat16(path):
    source, model = Classifier(seed=1), Classifier()
    arrays = {name: p.data.astype(float) for name, p in source.named_parameters()}
    safetensors.numpy.save_file(arrays, path, {"format_version": "2"})
    assert "version 2" in refused(model, path)
    safetensors.numpy.save_file(arrays, path)
    assert_same(model.load(path).parameters(), source.parameters(), 1e-300)
    header = json.dumps({"weight": {"dtype": "BF16", "shape": [1, 1], "data_offsets": [0, 2]}})
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + b"\0\0")
    assert "BF16" in refused(nn.Linear(1, 1, bias=False), path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupted(arrays, name, metadata):
        with open(name, "wb") as file:
            file.write(b"half")
        raise KeyboardInterrupt

    Classifier().save(path)
    before = path.read_bytes()
    monkeypatch.setattr(safetensors.numpy, "save_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Classifier(seed=1).save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


def test_paths(path):
    model, link, usual = nn.Linear(1, 1), path.with_name("link"), path.with_name("usual")
    with pytest.raises(FileNotFoundError):
        model.load(path)
    with pytest.raises(FileNotFoundError, match="make the folder"):
        model.save(path / "model")
    link.symlink_to(path)
    usual.touch()
    model.save(link)
    assert link.is_symlink() and path.stat().st_mode == usual.stat().st_mode


def test_a_load_is_never_compiled_away_and_a_program_sees_it(path):
    model, x = nn.Linear(1, 1), np.zeros(1, np.float32)
    compiled, loading = ag.jit(model), ag.jit(lambda: model.load(str(path))(x))
    for seed in range(2):
        source = nn.Linear(1, 1, seed=seed)
        source.save(path)
        with pytest.warns(match="eagerly") if not seed else np.errstate():
            assert_same([loading(), compiled(x)], [source.bias] * 2)
