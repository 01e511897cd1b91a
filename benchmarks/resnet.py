"""Times a training step of a small ResNet under `jit`, against eager PyTorch.

    python benchmarks/resnet.py --peers .venv-peers/bin/python

A step is the loss, its gradient and an update by SGD with momentum, on 32 images of 3 x 32 x 32 in
float32. The net has seven 3 x 3 convolutions of 16 channels, each with batch normalisation. Each
engine runs in a process of its own, and the two take turns.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BATCH, SIZE, WIDTH, BLOCKS, CLASSES = 32, 32, 16, 3, 10
LR, MOMENTUM, EPSILON = 0.01, 0.9, 1e-5
CHECKED_STEPS = 3


def problem():
    """The images, the labels, the filters of each convolution, and the head's weight."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return (rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    images = rng.normal(size=(BATCH, 3, SIZE, SIZE)).astype(np.float32)
    filters = [normal(WIDTH, inputs, 3, 3) for inputs in [3] + [WIDTH] * 2 * BLOCKS]
    return images, rng.integers(CLASSES, size=BATCH), filters, normal(CLASSES, WIDTH)


def ours():
    """A function that takes one step and gives the loss, and one that gives the weights."""
    sys.path.insert(0, str(ROOT))
    import autograd as ag
    from autograd import nn, optim

    class Unit(nn.Module):
        def __init__(self, filters):
            self.conv = nn.Conv2d(filters.shape[1], WIDTH, 3, padding=1, bias=False)
            self.conv.weight.assign(filters)
            self.scale = ag.Parameter(np.ones((WIDTH, 1, 1), np.float32))
            self.shift = ag.Parameter(np.zeros((WIDTH, 1, 1), np.float32))

        def forward(self, x):
            x = self.conv(x)
            mean, variance = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
            return (x - mean) / np.sqrt(variance + EPSILON) * self.scale + self.shift

    images, labels, filters, head = problem()
    stem, *units = map(Unit, filters)
    blocks, pool = list(zip(units[::2], units[1::2], strict=True)), nn.MaxPool2d(2)
    head = ag.Parameter(head)
    weights = [p for unit in (stem, *units) for p in unit.parameters()] + [head]
    optimiser = optim.SGD(weights, LR, momentum=MOMENTUM)

    def loss(x, y):
        x = np.maximum(stem(x), 0)
        for first, second in blocks:
            x = np.maximum(x + second(np.maximum(first(x), 0)), 0)
        return nn.cross_entropy(nn.linear(pool(x).mean((2, 3)), head), y)

    @ag.jit
    def step(x, y):
        value, gradients = ag.value_and_grad(loss, weights)(x, y)
        optimiser.step(gradients)
        return value

    return lambda: float(step(images, labels)), lambda: [p.data for p in weights]


def pytorch():
    """The same two functions."""
    import torch
    from torch.nn import functional

    images, labels, filters, head = problem()
    images, labels = torch.from_numpy(images), torch.from_numpy(labels)
    ones, zeros = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    arrays = [x for each in filters for x in (each, ones, zeros)] + [head]
    weights = [torch.tensor(x, requires_grad=True) for x in arrays]
    optimiser = torch.optim.SGD(weights, LR, momentum=MOMENTUM)

    def unit(k, x):
        filters, scale, shift = weights[3 * k : 3 * k + 3]
        x = functional.conv2d(x, filters, padding=1)
        return functional.batch_norm(x, None, None, scale, shift, training=True, eps=EPSILON)

    def step():
        x = unit(0, images).relu()
        for k in range(1, 2 * BLOCKS, 2):
            x = (x + unit(k + 1, unit(k, x).relu())).relu()
        logits = functional.linear(functional.max_pool2d(x, 2).mean((2, 3)), weights[-1])
        (loss := functional.cross_entropy(logits, labels)).backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.item()

    return step, lambda: [p.detach().numpy() for p in weights]


def serve(engine):
    """Report the first steps, and then time as many steps as each line of the input asks for."""
    step, weights = {"ours": ours, "torch": pytorch}[engine]()
    before = [x.copy() for x in weights()]
    losses = [step() for _ in range(CHECKED_STEPS)]
    changes = [(x - old).ravel().tolist() for x, old in zip(weights(), before, strict=True)]
    print(json.dumps([losses, *changes]), flush=True)
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(statistics.median(times), flush=True)


def timed(worker, steps):
    time.sleep(0.1)  # The other engine's threads spin for a while before they sleep.
    print(steps, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def verdict(what, value, limit):
    print(f"{what}: {value:.3g} (at most {limit:g}) {'ok' if value <= limit else 'MISSED'}")
    return value <= limit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, help="a Python with torch")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=15, help="how many to time in each round")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(args.serve)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, __file__, "--serve", "ours"], **pipes) as jit,
        subprocess.Popen([args.peers, __file__, "--serve", "torch"], **pipes) as torch,
    ):
        reports = [worker.stdout.readline() for worker in (jit, torch)]
        if not all(reports):
            sys.exit("an engine has failed: --peers must name a Python that has torch")
        rounds = [
            [timed(worker, args.steps) for worker in (jit, torch)] for _ in range(args.rounds)
        ]
    pairs = zip(*map(json.loads, reports), strict=True)
    errors = [np.linalg.norm(np.subtract(a, b)) / np.linalg.norm(b) for a, b in pairs]
    for name, times in zip(["jit", "PyTorch eager"], np.transpose(rounds) * 1e3, strict=True):
        print(f"{name:14}{np.median(times):7.1f} ms  ({times.min():.1f} to {times.max():.1f})")
    met = verdict("relative error of the losses", errors[0], 1e-4)
    # A relu or a maximum that rounding tips the other way changes a gradient by more than rounding.
    met &= verdict("worst relative error of a weight's change", np.max(errors[1:]), 1e-2)
    met &= verdict("time over PyTorch's", statistics.median(a / b for a, b in rounds), 0.9)
    sys.exit(not met)


if __name__ == "__main__":
    main()
