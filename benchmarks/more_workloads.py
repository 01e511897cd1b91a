"""Workloads of other kinds than the ten that the targets are set on, in the same form."""

import numpy
from workloads import iterate, logsumexp, normal


def particles(rng):
    """The Lennard-Jones energy of 500 particles in three dimensions."""

    def loss(np, params, data):
        (x,), (identity,) = params, data
        r2 = np.sum((x[:, None] - x[None]) ** 2, axis=2) + identity
        inverse6 = 1.0 / r2**3
        return np.sum((inverse6 * inverse6 - inverse6) * (1.0 - identity))

    grid = numpy.indices((10, 10, 5)).reshape(3, -1).T * 1.2
    return loss, [grid + normal(rng, 500, 3, scale=0.05)], [numpy.eye(500)]


def kalman(rng):
    """A Kalman filter with four states and one observation, over 200 steps."""

    def loss(np, params, data):
        transition, sensor, noise = params
        observed, state, covariance = data

        def advance(step, x, p, total):
            x, p = transition @ x, transition @ p @ transition.T + 0.1 * covariance
            spread = p @ sensor
            variance = np.sum(sensor * spread) + np.exp(noise[0])
            error, gain = observed[step] - np.sum(sensor * x), spread / variance
            total = total + np.log(variance) + error * error / variance
            return x + gain * error, p - gain[:, None] * spread[None], total

        return iterate(np, 200, advance, (state, covariance, 0.0))[2]

    params = [0.8 * numpy.eye(4) + normal(rng, 4, 4, scale=0.05), normal(rng, 4), normal(rng, 1)]
    return loss, params, [normal(rng, 200), numpy.zeros(4), numpy.eye(4)]


def kalman_solve(rng, steps=200):
    """A Kalman filter with four states and four observations, which solves for its gain."""

    def loss(np, params, data):
        transition, sensor, noise = params
        observed, state, identity = data

        def advance(step, x, p, total):
            x, p = transition @ x, transition @ p @ transition.T + 0.1 * identity
            spread = sensor @ p
            variance = spread @ sensor.T + np.exp(noise) * identity
            error, gain = observed[step] - sensor @ x, np.linalg.solve(variance, spread).T
            total = (
                total + np.linalg.slogdet(variance)[1] + error @ np.linalg.solve(variance, error)
            )
            return x + gain @ error, p - gain @ spread, total

        return iterate(np, steps, advance, (state, identity, 0.0))[2]

    transition = 0.8 * numpy.eye(4) + normal(rng, 4, 4, scale=0.05)
    params = [transition, normal(rng, 4, 4), normal(rng, 4, scale=0.1)]
    return loss, params, [normal(rng, steps, 4), numpy.zeros(4), numpy.eye(4)]


def denoise(rng):
    """Total-variation denoising of a 768 x 768 colour image."""

    def loss(np, params, data):
        (u,) = params
        down, across = u[1:, :-1] - u[:-1, :-1], u[:-1, 1:] - u[:-1, :-1]
        edges = np.sqrt(np.sum(down * down + across * across, axis=2) + 1e-3)
        return np.mean((u - data[0]) ** 2) + 0.1 * np.mean(edges)

    images = [normal(rng, 768, 768, 3, dtype="float32") for _ in range(2)]
    return loss, images[:1], images[1:]


def logistic(rng):
    """Logistic regression on 100,000 rows of 50 features."""

    def loss(np, params, data):
        (weight, bias), (x, y) = params, data
        z = x @ weight + bias
        return np.mean(np.log1p(np.exp(z)) - y * z) + 0.01 * np.sum(weight**2)

    data = [normal(rng, 100_000, 50), (rng.random(100_000) < 0.5) * 1.0]
    return loss, [normal(rng, 50, scale=0.1), normal(rng, 1)], data


def softmax(rng):
    """Multinomial regression on 20,000 rows of 64 features, with 10 classes."""

    def loss(np, params, data):
        z = data[0] @ params[0]
        return -np.mean(data[1] * (z - logsumexp(np, z)))

    labels = numpy.eye(10, dtype="float32")[rng.integers(10, size=20_000)]
    weight = normal(rng, 64, 10, scale=0.1, dtype="float32")
    return loss, [weight], [normal(rng, 20_000, 64, dtype="float32"), labels]


WORKLOADS = {
    build.__name__: build for build in (particles, kalman, kalman_solve, denoise, logistic, softmax)
}
