"""A small model with every kind of layer, for the tests of training."""

import numpy as np

import autograd as ag
from autograd import nn, optim


class Classifier(nn.Module):
    def __init__(self, seed=0, dropout=0.2):
        rng = np.random.default_rng(seed)
        self.embed, self.norm = nn.Embedding(7, 4, seed=rng), nn.LayerNorm(4)
        self.conv, self.pool = nn.Conv2d(1, 2, (1, 2), seed=rng), nn.MaxPool2d((3, 1))
        self.drop, self.head = nn.Dropout(dropout, seed=rng), nn.Linear(6, 3, seed=rng)

    def forward(self, ids):
        x = self.norm(self.embed(ids))
        x = nn.attention(x, x, x, causal=True, dropout=self.drop)
        x = self.pool(nn.gelu(self.conv(x[:, None]), approximate=True))
        return self.head(self.drop(x.reshape(len(x), 6)))


def batch(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(7, size=(8, 3)), rng.integers(3, size=8)


def trainer(model, optimiser, share=lambda grads: grads):
    gradients = ag.value_and_grad(lambda x, y: nn.cross_entropy(model(x), y), model.parameters())

    def step(x, y):
        loss, grads = gradients(x, y)
        optimiser.step(optim.clip_by_global_norm(share(grads), 0.5))
        return loss

    return step
