"""Holds the layers, the losses and the optimisers' groups to PyTorch. `make test-torch` runs it.

Each layer takes PyTorch's own `state_dict`. Outputs, gradients and buffers are then compared,
eagerly and under `jit`.
"""

import itertools
import warnings

import numpy as np
import torch

import autograd as ag
from autograd import nn, optim
from autograd.core import trees

rng = np.random.default_rng(0)


def small_network(nn):
    block = nn.Sequential(nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    return nn.Sequential(block, nn.ConvTranspose2d(4, 1, 2, 2))


# Each case has a function that makes the layer from either library, and the input's shape.
LAYERS = [
    (lambda nn: nn.BatchNorm1d(3), (5, 3)),
    (lambda nn: nn.BatchNorm1d(3, 1e-2, None, False), (2, 3, 4)),
    (lambda nn: nn.BatchNorm2d(3, momentum=0.3), (2, 3, 4, 2)),
    (lambda nn: nn.BatchNorm2d(3, track_running_stats=False), (1, 3, 4, 2)),
    (lambda nn: nn.Conv1d(4, 6, 3, 2, 3, 2, 2), (2, 4, 11)),
    (lambda nn: nn.Conv1d(2, 3, 4, bias=False), (2, 9)),
    (lambda nn: nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), 2), (2, 4, 3, 4)),
    (lambda nn: nn.ConvTranspose2d(2, 3, 3, 1, 3, (2, 1), dilation=3), (2, 4, 5)),
    (lambda nn: nn.LSTM(3, 4), (5, 2, 3)),
    (lambda nn: nn.LSTM(3, 2, 2, True, True, bidirectional=True), (2, 3, 3)),
    (lambda nn: nn.LSTM(3, 2, bias=False, batch_first=True), (4, 3)),
    (lambda nn: nn.GRU(3, 4), (5, 2, 3)),
    (lambda nn: nn.GRU(3, 2, 2, False, bidirectional=True), (3, 3)),
    # These two are long enough for `jit` to compile their loops.
    (lambda nn: nn.LSTM(3, 4, bidirectional=True), (200, 2, 3)),
    (lambda nn: nn.GRU(3, 4, bias=False), (200, 3)),
    (small_network, (2, 2, 5, 5)),
]


def assert_close(ours, theirs, tolerance):
    ours, theirs = trees.flatten(ours)[0], trees.flatten(theirs)[0]
    for a, b in zip(ours, theirs, strict=True):
        b = b.detach().numpy()
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(np.asarray(a), b, rtol=tolerance, atol=tolerance)


def total(outputs):
    return sum((y * y * y + y).sum() for y in trees.flatten(outputs)[0])


def check_layer(make, shape, transform):
    ours, theirs = make(nn), make(torch.nn)
    ours.load_state_dict(theirs.state_dict())
    assert list(ours.state_dict()) == list(theirs.state_dict())

    def loss(x, *state):
        outputs = ours(x, *state)
        return total(outputs), outputs

    step, state = transform(ag.grad(loss, 0, ours.parameters(), has_aux=True)), ()
    for training in (True, True, True, False):
        ours.train(training), theirs.train(training)
        x = rng.normal(size=shape).astype(np.float32)
        given = torch.tensor(x, requires_grad=True)
        expected = theirs(given, *ag.tree_map(torch.tensor, state))
        gradients = torch.autograd.grad(total(expected), [given, *theirs.parameters()])
        assert_close(step(x, *state), [gradients, expected], 2e-4)
        assert_close(ours.state_dict(), theirs.state_dict(), 1e-6)
        if isinstance(expected, tuple):  # A recurrent layer goes on from its last state.
            state = (ag.tree_map(lambda y: y.detach().numpy(), expected[1]),)


def check_cross_entropy():
    logits, soft = rng.normal(size=(4, 3)), rng.dirichlet(np.ones(3), 4)
    cases = itertools.product([soft, np.array([2, -100, 0, 1])], [0, 0.2], ["mean", "sum", "none"])
    for labels, smoothing, reduction in cases:
        options = {"label_smoothing": smoothing, "reduction": reduction}
        given = torch.tensor(logits, requires_grad=True)
        expected = torch.nn.functional.cross_entropy(given, torch.tensor(labels), **options)
        found = ag.value_and_grad(nn.cross_entropy)(logits, labels, **options)
        assert_close(found, [expected, torch.autograd.grad(expected.sum(), given)], 1e-12)


def check_groups(name, **settings):
    start = rng.normal(size=(3, 4))
    ours, theirs = list(map(ag.Parameter, start)), list(map(torch.tensor, start))
    optimisers = [
        getattr(library, name)(
            [{"params": weights[:1], "lr": 0.3, **settings}, {"params": weights[1:]}],
            lr=0.1,
            weight_decay=0.2,
        )
        for library, weights in [(optim, ours), (torch.optim, theirs)]
    ]
    step = ag.jit(optimisers[0].step)
    for gradients in rng.normal(size=(4, 3, 4)):
        for weight, g in zip(theirs, gradients, strict=True):
            weight.grad = torch.tensor(g)
        step(list(gradients))
        optimisers[1].step()
        for group in (*optimisers[0].param_groups, *optimisers[1].param_groups):
            group["lr"] *= 0.5
    assert_close(ours, theirs, 1e-12)
    assert step.cache_info().misses == 1


if __name__ == "__main__":
    warnings.filterwarnings("error", "jit")
    torch.manual_seed(0)
    for (make, shape), transform in itertools.product(LAYERS, [lambda f: f, ag.jit]):
        check_layer(make, shape, transform)
    check_cross_entropy()
    check_groups("SGD", momentum=0.9, weight_decay=0)
    check_groups("AdamW", betas=(0.5, 0.8), eps=0.1, weight_decay=0)
    print(f"{len(LAYERS)} layers, the losses and the groups agree with PyTorch {torch.__version__}")
