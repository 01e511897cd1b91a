"""Trains a small network on scikit-learn's handwritten digits, in plain NumPy."""

import numpy as np
from sklearn.datasets import load_digits

import autograd as ag

rng = np.random.default_rng(0)
digits = load_digits()
images, labels = digits.data / 16, digits.target
held_out, training = np.split(rng.permutation(len(labels)), [len(labels) // 5])

w1 = ag.Parameter(rng.normal(size=(64, 100)) / 8, name="w1")
b1 = ag.Parameter(np.zeros(100), name="b1")
w2 = ag.Parameter(rng.normal(size=(100, 10)) / 10, name="w2")
b2 = ag.Parameter(np.zeros(10), name="b2")
weights = [w1, b1, w2, b2]


def logits(x):
    return np.maximum(x @ w1 + b1, 0) @ w2 + b2


def loss(x, y):
    z = logits(x)
    z = z - z.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(y)), y])


def accuracy(rows):
    return np.mean(logits(images[rows]).data.argmax(axis=1) == labels[rows])


for weight in weights:
    weight.register_hook(lambda g: np.clip(g, -0.05, 0.05))
step = ag.value_and_grad(loss, weights)

for epoch in range(1, 31):
    losses = []
    for rows in np.array_split(rng.permutation(training), 45):
        value, gradients = step(images[rows], labels[rows])
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= 0.5 * gradient
        losses.append(value)
    if epoch == 1 or epoch % 5 == 0:
        print(f"epoch {epoch:2}   loss {np.mean(losses):.4f}   training {accuracy(training):.1%}")

print(f"held-out accuracy: {accuracy(held_out):.1%} of {len(held_out)} images")
