"""Times `jit` on calls that differ each time: a GRU on sequences of many lengths, and a VAE.

python benchmarks/changing.py --peers PEER_VENV/bin/python
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

BATCH, FEATURES, HIDDEN, CLASSES, EPOCHS = 16, 32, 64, 10, 5


def batches():
    rng = np.random.default_rng(0)
    return [
        (rng.standard_normal((n, BATCH, FEATURES), np.float32), rng.integers(CLASSES, size=BATCH))
        for n in rng.permutation(np.arange(20, 60))
    ]


def first_weights():
    shapes = [(3 * HIDDEN, FEATURES), (3 * HIDDEN, HIDDEN), (CLASSES, HIDDEN)]
    rng = np.random.default_rng(1)
    return [rng.uniform(-0.1, 0.1, x).astype("f4") for each in shapes for x in (each, each[:1])]


def gru_with_jit():
    import scipy.special

    import autograd as ag
    from autograd import nn, optim

    weights = list(map(ag.Parameter, first_weights()))

    def loss(xs, labels):
        h = np.zeros((BATCH, HIDDEN), np.float32)
        for x in xs:
            a, b, c = np.split(nn.linear(x, *weights[:2]), 3, -1)
            d, e, f = np.split(nn.linear(h, *weights[2:4]), 3, -1)
            reset, update = scipy.special.expit(a + d), scipy.special.expit(b + e)
            h = (1 - update) * np.tanh(c + reset * f) + update * h
        return nn.cross_entropy(nn.linear(h, *weights[4:]), labels)

    both, optimiser = ag.value_and_grad(loss, weights), optim.AdamW(weights)

    @ag.jit
    def step(xs, labels):
        value, gradients = both(xs, labels)
        optimiser.step(gradients)
        return value

    return step


def gru_with_torch():
    import torch
    from torch.nn.functional import cross_entropy, linear

    weights = [torch.from_numpy(x).requires_grad_() for x in first_weights()]
    optimiser = torch.optim.AdamW(weights)

    def step(xs, labels):
        h = torch.zeros(BATCH, HIDDEN)
        for x in torch.from_numpy(xs):
            a, b, c = linear(x, *weights[:2]).chunk(3, -1)
            d, e, f = linear(h, *weights[2:4]).chunk(3, -1)
            reset, update = torch.sigmoid(a + d), torch.sigmoid(b + e)
            h = (1 - update) * torch.tanh(c + reset * f) + update * h
        value = cross_entropy(linear(h, *weights[4:]), torch.from_numpy(labels))
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        return value.item()

    return step


def train(engine):
    """The seconds for each epoch, and the losses of the first."""
    step, data = {"jit": gru_with_jit, "torch": gru_with_torch}[engine](), batches()
    seconds, losses = [], []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        losses += [float(step(*each)) for each in data]
        seconds.append(time.perf_counter() - start)
    return seconds, losses[: len(data)]


def gru(peers, rounds):
    runs = {"jit": [], "torch": []}
    for _ in range(rounds):
        for engine, python in (("jit", sys.executable), ("torch", peers)):
            with tempfile.TemporaryDirectory() as empty:
                environment = {**os.environ, "AUTOGRAD_CACHE_DIR": empty}
                out = subprocess.check_output(
                    [python, __file__, "--train", engine], env=environment
                )
            runs[engine].append(json.loads(out))
    np.testing.assert_allclose(runs["jit"][0][1], runs["torch"][0][1], rtol=1e-3)
    ours, theirs = (np.median([x[0] for x in runs[engine]], axis=0) for engine in runs)
    print("GRU on 40 batches of 40 lengths, seconds for each epoch, with an empty kernel cache")
    for name, row in (("jit", ours), ("torch", theirs), ("ratio", ours / theirs)):
        print(f"  {name:6}" + "".join(f"{x:8.3f}" for x in row))


def vae():
    import autograd as ag
    from autograd import nn, optim

    rng, sizes = np.random.default_rng(0), [(784, 256), (256, 40), (20, 256), (256, 784)]
    layers = [nn.Linear(*pair, seed=0) for pair in sizes]
    weights = [w for layer in layers for w in layer.parameters()]
    optimiser, x = optim.AdamW(weights), rng.random((128, 784), np.float32)

    def loss(x, noise):
        mean, log_scale = np.split(layers[1](np.tanh(layers[0](x))), 2, -1)
        noise = rng.standard_normal(mean.shape, np.float32) if noise is None else noise
        logits = layers[3](np.tanh(layers[2](mean + np.exp(log_scale) * noise)))
        divergence = 0.5 * (mean**2 + np.exp(2 * log_scale)) - log_scale
        return (np.sum(np.logaddexp(0, logits) - x * logits) + np.sum(divergence)) / len(x)

    step = ag.jit(lambda x, noise: optimiser.step(ag.grad(loss, weights)(x, noise)))
    cases = {"drawn": None, "passed": rng.standard_normal((128, 20), np.float32)}
    times = {name: [] for name in cases}
    for _ in range(200):
        for name, noise in cases.items():
            start = time.perf_counter()
            step(x, noise)
            times[name].append(time.perf_counter() - start)
    assert step.cache_info().eager == 0
    drawn, passed = (statistics.median(each) * 1e3 for each in times.values())
    print(f"VAE step: {drawn:.2f} ms with its draws, {passed:.2f} with the noise passed in")
    print(f"  ratio {drawn / passed:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--train", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.train:
        print(json.dumps(train(args.train)))
    else:
        gru(args.peers, args.rounds)
        vae()
