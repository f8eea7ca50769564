"""Example plants with a nonlinearity inside their feedback."""

import math
from collections.abc import Callable

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import Plant, experiment, uniform


def _recursion(rule: Callable[[float, float, float, float], float]) -> Plant:
    """y[t] = rule(y[t-1], y[t-2], u[t-1], u[t-2]), measured with noise."""

    def plant(u: Array, v: Array) -> Array:
        y, past = [0.0, 0.0], [0.0, 0.0, *u.tolist()]
        for t in range(len(u)):
            y.append(rule(y[-1], y[-2], past[t + 1], past[t]))
        return np.array(y[2:]) + v

    return plant


def narx(samples: int = 4000, noise: float = 0.01, seed: int = 0) -> Dataset:
    """y[t] = 0.8 y[t-1] - 0.3 y[t-2] + 0.5 u[t-1] + 0.2 y[t-1] u[t-2] - 0.15 y[t-1]^3."""
    plant = _recursion(
        lambda y1, y2, u1, u2: 0.8 * y1 - 0.3 * y2 + 0.5 * u1 + 0.2 * y1 * u2 - 0.15 * y1**3
    )
    truth = {"y[t-1]": 0.8, "y[t-2]": -0.3, "u[t-1]": 0.5, "y[t-1]*u[t-2]": 0.2, "y[t-1]**3": -0.15}
    return experiment(plant, samples, noise, seed, truth=truth, excitation=uniform)


def rational(samples: int = 4000, noise: float = 0.0, seed: int = 0) -> Dataset:
    """y[t] = (-0.9 y[t-1] + u[t-1]) / (1 + y[t-1]^2): Behera and Rana's first plant."""
    plant = _recursion(lambda y1, y2, u1, u2: (-0.9 * y1 + u1) / (1 + y1**2))
    return experiment(plant, samples, noise, seed, excitation=uniform)


def two_taps(samples: int = 4000, noise: float = 0.0, seed: int = 0) -> Dataset:
    """y[t] = u[t] + u[t-1] - 0.03 u[t-1]: their second plant, as printed."""
    return experiment(
        lambda u, v: np.convolve(u, [1, 1 - 0.03])[:-1] + v,
        samples,
        noise,
        seed,
        excitation=uniform,
    )


def pendulum(samples: int = 4000, noise: float = 0.01, seed: int = 0) -> Dataset:
    """A damped pendulum: y[t] = 1.7 y[t-1] - 0.7 y[t-2] - 0.3 sin(y[t-1]) + 0.25 u[t-1]."""
    plant = _recursion(lambda y1, y2, u1, u2: 1.7 * y1 - 0.7 * y2 - 0.3 * math.sin(y1) + 0.25 * u1)
    return experiment(plant, samples, noise, seed, excitation=uniform)
