"""What a release stores for later ones to be tested against, and the command that records it.

python -m tests.releases.stored COMMIT    # in a checkout of the release
"""

import importlib
import inspect
import json
import pickle
import re
import sys
from pathlib import Path

import numpy as np

import autograd as ag
from autograd import nn, optim

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PUBLIC_MODULES = """testing nn optim distributed extend builtins misc misc.optimizers
misc.fixed_points test_util tracer differential_operators numpy.numpy_boxes numpy.numpy_vjps
scipy.special scipy.stats scipy.linalg scipy.sparse scipy.signal scipy.integrate""".split()
# Every ufunc takes these, but in NumPy 2.1 it has no signature that says so.
UFUNC_KEYWORDS = ["out", "where", "casting", "order", "dtype", "subok", "signature"]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMAGES = np.linspace(-1, 1, 72, dtype=np.float32).reshape(2, 1, 6, 6)
OPTIMISERS = {
    "sgd": lambda model: optim.SGD(model.parameters(), 0.05, 0.9),
    "adamw": lambda model: optim.AdamW(model.parameters(), 0.05),
}


class Net(nn.Module):
    """The stored pickles know this class as `__main__.Net`."""

    def __init__(self, seed):
        self.conv, self.pool = nn.Conv2d(1, 2, 3, seed=seed), nn.MaxPool2d(2)
        self.norm, self.drop = nn.LayerNorm(8), nn.Dropout(0.3, seed=seed)
        self.table, self.out = nn.Embedding(2, 8, seed=seed), nn.Linear(8, 3, seed=seed)

    def forward(self, x):
        features = self.pool(self.conv(x)).reshape(2, 8) + self.table(np.arange(2))
        return self.out(self.drop(self.norm(features)))


def train(model, optimiser):
    """Take three steps, and return their losses."""
    loss = ag.value_and_grad(
        lambda: nn.cross_entropy(model(IMAGES), np.array([0, 2])), model.parameters()
    )
    losses = []
    for _ in range(3):
        value, grads = loss()
        optimiser.step(grads)
        losses.append(float(value))
    return losses


def keyword_arguments(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return UFUNC_KEYWORDS if isinstance(thing, np.ufunc) else []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def record(folder):
    folder.mkdir()
    names = ["autograd", *[f"autograd.{name}" for name in PUBLIC_MODULES]]
    modules = {name: importlib.import_module(name) for name in names}
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    facts = {
        "names": {
            f"{name}:{member}": keyword_arguments(getattr(module, member))
            for name, module in modules.items()
            for member in module.__all__
        },
        "programs": {
            page.name: PYTHON_BLOCK.findall(page.read_text())
            for page in pages
            if page.stem != "architecture"  # Its examples use internals.
        },
        "losses": {},
    }
    for kind, make in OPTIMISERS.items():
        model = Net(0)
        train(model, optimiser := make(model))
        model.save(folder / f"{kind}-model.safetensors")
        optimiser.save(folder / f"{kind}-optimiser.safetensors")
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps((model, optimiser, ag.Tensor(IMAGES))))
        facts["losses"][kind] = train(model, optimiser)
    (folder / "facts.json").write_text(json.dumps(facts, indent=0))


if __name__ == "__main__":
    record(HERE / sys.argv[1])
