"""Sparse Volterra plants. Their `noise` is a share of the output's standard deviation."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import Excitation, experiment, gaussian

THIRTY_DB = 0.0316

# Each term is its factors' lags, in ascending order.
_SECOND = {
    (0,): 0.8,
    (3,): -0.5,
    (11,): 0.3,
    (1, 1): 0.4,
    (2, 7): -0.6,
    (5, 16): 0.25,
    (9, 9): -0.15,
    (12, 18): 0.1,
}
_THIRD = {
    (1,): 0.9,
    (4,): -0.4,
    (0, 2): 0.5,
    (3, 3): -0.3,
    (6, 9): 0.2,
    (1, 1, 1): -0.15,
    (0, 3, 5): 0.35,
    (2, 2, 7): 0.2,
    (4, 8, 9): -0.1,
}


def sparse_volterra(
    terms: Mapping[tuple[int, ...], float],
    samples: int,
    noise: float,
    seed: int,
    excitation: Excitation = gaussian,
) -> Dataset:
    """y[t] = the sum of weight * u[t - lag1] * u[t - lag2] ... over {lags: weight}, plus noise."""

    def plant(u: Array, v: Array) -> Array:
        y = np.zeros(len(u))
        for lags, weight in terms.items():
            y += weight * np.prod([np.pad(u, (lag, 0))[: len(u)] for lag in lags], axis=0)
        return y + y.std() * v

    truth = {_name(lags): weight for lags, weight in terms.items()}
    return experiment(plant, samples, noise, seed, truth=truth, excitation=excitation)


def _name(lags: tuple[int, ...]) -> str:
    return "*".join(
        (f"u[t-{lag}]" if lag else "u[t]") + (f"**{power}" if power > 1 else "")
        for lag, power in Counter(lags).items()
    )


def volterra2(samples: int = 4000, noise: float = THIRTY_DB, seed: int = 0) -> Dataset:
    """8 of the 231 terms of order 2 and memory 20."""
    return sparse_volterra(_SECOND, samples, noise, seed)


def volterra3(samples: int = 4000, noise: float = THIRTY_DB, seed: int = 0) -> Dataset:
    """9 of the 286 terms of order 3 and memory 10."""
    return sparse_volterra(_THIRD, samples, noise, seed)
