"""The example plant of fractional order."""

from collections.abc import Sequence

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import experiment

_DT = 0.01
_BLOCK = 128  # samples that are solved for directly


def fractional(x: Array, b: Sequence[float], a: Sequence[float], order: float, dt: float) -> Array:
    """(b[0] + b[1] D + ...) / (a[0] + a[1] D + ...) x from rest, where D = s^order.

    It is the Grunwald-Letnikov recursion itself, so it owes nothing to the layer that learns it.
    """
    from scipy.signal import convolve, lfilter

    def weights(polynomial: Sequence[float]) -> Array:
        orders = order * np.arange(len(polynomial))[:, None]
        factors = np.hstack([dt**-orders, 1 - (orders + 1) / np.arange(1, len(x))])
        return np.asarray(polynomial) @ factors.cumprod(axis=1)

    def solve(forcing: Array) -> Array:
        if len(forcing) <= _BLOCK:
            return lfilter([1.0], poles[: len(forcing)], forcing)
        half = len(forcing) // 2
        first = solve(forcing[:half])
        memory = convolve(first, poles[: len(forcing)])[half : len(forcing)]
        return np.r_[first, solve(forcing[half:] - memory)]

    poles = weights(a)
    return solve(convolve(x, weights(b))[: len(x)])


def fractional_hammerstein(samples: int = 4000, noise: float = 5e-4, seed: int = 0) -> Dataset:
    """y = (1.7 + 1.9 s^0.3) / (1 + 1.3 s^0.3 + 1.5 s^0.6) (0.5 u + 0.3 u^2 + 0.1 u^3) + v.

    The truth is given as a model reports it, with the map's slope of 0.5 moved into the filter.
    """

    def plant(u: Array, v: Array) -> Array:
        x = 0.5 * u + 0.3 * u**2 + 0.1 * u**3
        return fractional(x, [1.7, 1.9], [1, 1.3, 1.5], 0.3, _DT) + v

    truth = {"g2": 0.6, "g3": 0.2, "a1": 1.3, "a2": 1.5, "b0": 0.85, "b1": 0.95, "order": 0.3}
    return experiment(plant, samples, noise, seed, truth=truth, dt=_DT)
