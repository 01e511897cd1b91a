"""The derivatives of a large ODE that is not stiff, from explicit steps on tracked values.

No Jacobian is formed. The steps are chosen by a solve for the state together with its derivative
along a random direction, since the state alone may be at rest. They are then taken again, tracked.
"""

import itertools

import numpy as np
import scipy.integrate

from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.solvers import implicit, jumps
from autograd.overloads.scipy.solvers.implicit import NoDerivative
from autograd.overloads.scipy.solvers.mapping import Mapped


class Replay:
    """The steps between the `times`, at which SciPy's solution has the `states`.

    Attributes:
        path: The time, the state and its derivative at the start of each step.
    """

    def __init__(
        self,
        field: Mapped,
        probe: jumps.Probe,
        times: NDArray,
        states: NDArray,
        first_moves: bool,
        tolerance: float,
    ) -> None:
        self._field, self._states, n = field, states, states.shape[1]
        self._method = scipy.integrate.DOP853 if tolerance < 1e-6 else scipy.integrate.RK45
        self._steps: list[NDArray] = []
        sizes = jumps.random_like(abs(states).max(0), np.random.default_rng(1))
        change, path = sizes * first_moves, []

        def both(t: float, z: NDArray) -> NDArray:
            at = np.array([t])
            pair = z[None, :n], z[None, n:]
            return np.ravel(probe.pushed(lambda values, y: field(values, at, y), pair))

        for (start, end), y in zip(itertools.pairwise(times), states, strict=False):
            options = {"rtol": tolerance, "atol": np.tile(abs(sizes), 2) * tolerance / 100}
            found = scipy.integrate.solve_ivp(
                both,
                (start, end),
                np.concatenate([y, change]),
                self._method,
                first_step=abs(end - start),
                **options,
            )
            if not found.success:
                raise NoDerivative(f"the solve for its derivative failed: {found.message}")
            self._steps.append(found.t)
            path.append(np.vstack([found.t, found.y])[:, :-1])
            change = found.y[n:, -1]
        t, y, changes = np.split(np.hstack(path).T, [1, n + 1], axis=1)
        self.path = t[:, 0], y, changes

    def _step(self, t: float, length: float, y: Array) -> Array:
        method, rates = self._method, list[Array]()
        for row, node in zip(method.A, method.C, strict=True):
            at = y + (length * row[: len(rates)]) @ np.stack(rates) if rates else y
            # The ends lie just inside, on this step's side of a jump.
            time = np.array([t + length * np.clip(node, 1e-11, 1 - 1e-11)])
            rates.append(self._field(None, time, at[None])[0])
        return y + (length * method.B) @ np.stack(rates)

    def tracked(self, first: Array) -> Array:
        """The changes of the states at the times, from that of the `first`."""
        changes = [first]
        for steps, start in zip(self._steps, self._states, strict=False):
            y = start + changes[-1]
            for t, length in zip(steps, np.diff(steps), strict=False):
                y = self._step(t, length, y)
            changes.append(implicit.change_of(y))
        return np.stack(changes)
