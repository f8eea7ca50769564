"""Piecewise affine plants, whose output jumps between regions. The noise enters the equation."""

from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import experiment
from torchident.data.record import Data


class Piecewise(NamedTuple):
    """y[t] = weights[argmax(separator @ z)] @ z + v[t], for
    z = [y[t-1], ..., y[t-lags], u[t-1], ..., u[t-lags], 1]."""

    separator: Array
    weights: Array

    @property
    def lags(self) -> int:
        return self.weights.shape[1] // 2

    def polyhedra(self) -> list[list[list[float]]]:
        """The regions, as `PWA(regions=...)` takes them."""
        sign = np.r_[np.ones(2 * self.lags), -1]
        return [
            (sign * (np.delete(self.separator, i, axis=0) - own)).tolist()
            for i, own in enumerate(self.separator)
        ]

    def regions(self, record: Data) -> np.ndarray:
        """The true region of each sample of a record that began at rest."""
        delays = range(1, self.lags + 1)
        past = [np.pad(x[:-lag, 0], (lag, 0)) for x in (record.y, record.u) for lag in delays]
        return (self.separator @ np.array([*past, np.ones(len(record))])).argmax(axis=0)

    def dataset(
        self, samples: int, noise: float, seed: int, *, sine: bool = False, bounded: bool = False
    ) -> Dataset:
        """The input is uniform within +-2, or a sine of that size. The noise has the standard
        deviation `noise`, and is Gaussian, or uniform within +-sqrt(3) noise."""

        def plant(u: Array, v: Array) -> Array:
            from scipy.special import erf

            if bounded and noise:
                v = np.sqrt(3) * noise * erf(v / noise / np.sqrt(2))
            n, y = self.lags, np.zeros(len(u))
            z = np.r_[np.zeros(2 * n), 1]
            for t in range(len(u)):
                y[t] = self.weights[(self.separator @ z).argmax()] @ z + v[t]
                z[1:-1] = z[:-2]
                z[0], z[n] = y[t], u[t]
            return y

        def excitation(rng: np.random.Generator, length: int) -> Array:
            if sine:
                return 2 * np.sin(0.9 * np.arange(length) + rng.uniform(0, 2 * np.pi))
            return rng.uniform(-2, 2, length)

        return experiment(plant, samples, noise, seed, excitation=excitation)


THREE = Piecewise(
    np.array([[-1.0, 0.3, 0.0], [0.5, -0.9, 0.0], [0.5, 0.6, 0.0]]),
    np.array([[-0.4, 0.8, 0.3], [0.5, -0.6, -0.9], [-0.6, -0.5, 0.4]]),
)
FOUR = Piecewise(
    np.array([[1.2, 0.8, 0.0], [-0.8, 1.2, 0.0], [-1.2, -0.8, 0.0], [0.8, -1.2, 0.0]]),
    np.array([[-0.6, 0.7, -0.3], [0.5, 0.9, 0.1], [-0.4, 0.6, -0.2], [0.3, -0.5, -1.0]]),
)


def pwa3(samples: int = 4000, noise: float = 0.1, seed: int = 0, sine: bool = False) -> Dataset:
    """Three sectors of the plane of y[t-1] and u[t-1], with white Gaussian noise."""
    return THREE.dataset(samples, noise, seed, sine=sine)


def pwa4(samples: int = 4000, noise: float = 0.1, seed: int = 0, sine: bool = False) -> Dataset:
    """Four sectors, with uniform noise within +-sqrt(3) noise."""
    return FOUR.dataset(samples, noise, seed, sine=sine, bounded=True)
