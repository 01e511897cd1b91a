import json
import os
import pickle
import random
import struct
import subprocess
import sys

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
        metadata = file.metadata()
    assert json.loads(metadata.pop("checksums")).keys() == dict(model.named_parameters()).keys()
    assert metadata == {"format": "autograd", "format_version": "1", "holds": "module"}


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


class Stateful(nn.Module):
    def __init__(self):
        self.weight = ag.Parameter(np.ones(2))
        self.mean, self.variance, self.peak, self.cache = np.zeros(2), ag.Tensor([1.0]), 0.0, None
        self.pair, self.log, self.names = (np.zeros(1, complex), 3), [], np.array(["a", "bc"])
        self.table = np.broadcast_to(np.arange(2), (3, 2))
        self.rngs = {"new": np.random.default_rng(0), "old": np.random.RandomState(0)}
        self.python = random.Random(0)

    def step(self):
        draws = [rng.random() for rng in (*self.rngs.values(), self.python)]
        self.mean += draws[:2]
        self.variance = self.variance * draws[2]
        self.peak = np.maximum(self.peak, self.mean.sum())
        self.cache = np.full(len(self.log) + 1, self.peak)
        self.pair[0][...] += 1j
        self.log.append(self.mean.copy())
        self.names = self.names[::-1]
        return self.mean, self.variance, self.peak, self.cache, self.pair, self.log, self.table


def test_arrays_and_generators_are_restored(path):
    model = Stateful()
    for _ in range(3):
        model.step()
    model.save(path)
    resumed = Stateful().load(path)
    assert_same(resumed.cache, model.cache, 1e-300)
    assert_same(resumed.step(), model.step(), 1e-300)
    assert resumed.names.tolist() == model.names.tolist() and type(resumed.variance) is ag.Tensor


def test_a_generator_of_another_kind_is_refused(path):
    Stateful().save(path)
    model = Stateful()
    model.rngs["new"] = np.random.Generator(np.random.Philox(0))
    assert "rngs.new is a random generator of another kind" in refused(model, path)


def test_an_array_that_cannot_be_saved_is_named(path):
    model = nn.Linear(1, 1)
    model.ragged = np.array([None])
    with pytest.warns(UserWarning, match="ragged is an object array"):
        model.save(path)


def test_a_changed_byte_in_any_array_is_refused(path):
    Stateful().save(path)
    whole, model = path.read_bytes(), Stateful()
    start = 8 + struct.unpack("<Q", whole[:8])[0]
    for place in [*range(start, start + 120, 7), len(whole) - 1]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        assert "is damaged" in refused(model, path)


def test_the_next_save_removes_what_a_killed_one_left_but_not_a_running_ones(path):
    script = f"""
import os, sys
from autograd import nn
os.fsync = lambda file: print(flush=True) or sys.stdin.read()
nn.Linear(8, 8).save({str(path.with_name("other"))!r})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as saver:
        saver.stdout.readline()
        nn.Linear(1, 1).save(path)
        assert len(os.listdir(path.parent)) == 2
        saver.kill()
    nn.Linear(1, 1).save(path)
    assert os.listdir(path.parent) == [path.name]


def test_a_partial_load_into_a_resized_layer_gives_the_remedy(tmp_path):
    nn.Linear(2, 3).save(tmp_path / "file")
    with pytest.raises(ValueError, match="then assign the new layer"):
        nn.Linear(2, 5).load(tmp_path / "file", strict=False)
