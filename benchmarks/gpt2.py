"""Checks distilgpt2's gradients against transformers on PyTorch, and times a training step.

    python benchmarks/gpt2.py --peers .venv-peers/bin/python

A step is forward with dropout, backward, clipping and AdamW, on 2 x 128 tokens. Each figure comes
from a process of its own. Memory is its peak resident size, loading and compiling included.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TOKENS = np.random.default_rng(0).integers(5000, size=(2, 129))
IDS, TARGETS = TOKENS[:, :-1].copy(), TOKENS[:, 1:].copy()
LR = 1e-4


class Ours:
    def __init__(self, name):
        sys.path[:0] = str(ROOT), str(ROOT / "examples")
        import finetune

        self.example, self.model = finetune, finetune.load_model(name)[0]

    def gradients(self):
        weights = dict(self.model.eval().named_parameters())
        both = self.example.ag.jit(self.example.ag.value_and_grad(self.model.loss, weights))
        loss, grads = both(IDS, TARGETS)
        flip = self.example.is_transposed
        return {"loss": loss} | {name: g.T if flip(name) else g for name, g in grads.items()}

    def stepper(self, last_block):
        weights = (self.model.h[-1] if last_block else self.model).parameters()
        step = self.example.training_step(
            self.model, self.example.optim.AdamW(weights, LR), weights
        )
        return lambda: float(step(IDS, TARGETS))


class Torch:
    fused = None  # PyTorch's default

    def __init__(self, name):
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        self.torch, self.model = torch, transformers.GPT2LMHeadModel.from_pretrained(name)

    def loss(self):
        logits = self.model(self.torch.from_numpy(IDS), use_cache=False).logits
        targets = self.torch.from_numpy(TARGETS)
        return self.torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def gradients(self):
        self.model.eval()
        (loss := self.loss()).backward()
        weights = self.model.transformer.named_parameters()
        return {"loss": loss.item()} | {name: p.grad.numpy() for name, p in weights}

    def stepper(self, last_block):
        self.model.train().requires_grad_(not last_block)
        self.model.transformer.h[-1].requires_grad_(True)
        weights = [p for p in self.model.parameters() if p.requires_grad]
        optimiser = self.torch.optim.AdamW(weights, LR, fused=self.fused)

        def step():
            (loss := self.loss()).backward()
            self.torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            return loss.item()

        return step


class FusedTorch(Torch):
    fused = True


def peak_mib():
    if sys.platform != "linux":  # where `ru_maxrss` would start from the parent's
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(step, count):
    times, losses = [], []
    for _ in range(count + 2):
        start = time.perf_counter()
        losses.append(step())
        times.append(time.perf_counter() - start)
    if not losses[-1] < losses[0]:
        sys.exit(f"the loss did not fall: {losses}")
    return [statistics.median(times[2:]), peak_mib(), times[0]]


def work(engine, task, args):
    engine = {"ours": Ours, "torch": Torch, "fused": FusedTorch}[engine](args.model)
    if task.endswith(".npz"):
        np.savez(task, **engine.gradients())
    else:
        print(json.dumps(measure(engine.stepper(task == "last"), args.steps)))


def spawn(engine, task, args):
    python = sys.executable if engine == "ours" else args.peers
    command = [python, __file__, "--model", args.model, "--steps", str(args.steps)]
    env = {**os.environ, "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    return subprocess.check_output([*command, "--work", engine, task], env=env, text=True)


def verdict(what, value, limit):
    print(f"{what}: {value:.3g} (at most {limit:g}) {'ok' if value <= limit else 'MISSED'}")
    return value <= limit


def accuracy(args):
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{engine}.npz")) for engine in ("ours", "torch")]
        spawn("ours", paths[0], args)
        spawn("torch", paths[1], args)
        with np.load(paths[0]) as ours, np.load(paths[1]) as theirs:
            if set(ours) != set(theirs):
                sys.exit(f"only one side has {set(ours) ^ set(theirs)}")
            pairs = ((name, ours[name], theirs[name]) for name in theirs)
            errors = {name: np.max(abs(a - b)) / np.max(abs(b)) for name, a, b in pairs}
    met = verdict("relative error of the loss", errors.pop("loss"), 1e-3)
    worst = list(errors)[np.argmax(list(errors.values()))]  # a NaN wins
    return met & verdict(f"worst of {len(errors)} gradients, {worst}", errors[worst], 1e-3)


def speed(args):
    print(f"{'':24}{'step, s':>10}{'peak, MiB':>12}{'first step, s':>16}")
    rows = []
    for label, engine, task in [
        ("PyTorch eager", "torch", "all"),
        ("PyTorch, fused AdamW", "fused", "all"),
        ("jit", "ours", "all"),
        ("jit, last block only", "ours", "last"),
    ]:
        rows.append(json.loads(spawn(engine, task, args).splitlines()[-1]))
        print("{:24}{:10.3f}{:12.0f}{:16.1f}".format(label, *rows[-1]), flush=True)
    torch, _, ours, last = rows
    met = verdict("time over PyTorch's", ours[0] / torch[0], 1.1)
    met &= verdict("memory over PyTorch's", ours[1] / torch[1], 1.1)
    return met & verdict("time of the last block over the whole", last[0] / ours[0], 0.7)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, help="a Python with torch, transformers")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--steps", type=int, default=7, help="how many to take the median of")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(*args.work, args)
    parts = [part for part in (accuracy, speed) if args.only in (None, part.__name__)]
    sys.exit(not all([part(args) for part in parts]))


if __name__ == "__main__":
    main()
