"""Runs an example plant twice: once for training, once for testing."""

from collections.abc import Callable

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.record import Data
from torchident.errors import require_count, require_number

# From an input and white noise of the same shape, (time,) each, to the measured output.
Plant = Callable[[Array, Array], Array]
Excitation = Callable[[np.random.Generator, int], Array]


def gaussian(rng: np.random.Generator, samples: int) -> Array:
    return rng.standard_normal(samples)


def uniform(rng: np.random.Generator, samples: int) -> Array:
    return rng.uniform(-1, 1, samples)


def experiment(
    plant: Plant,
    samples: int,
    noise: float,
    seed: int,
    *,
    truth: dict[str, float] | None = None,
    excitation: Excitation = gaussian,
    dt: float = 1.0,
) -> Dataset:
    """A training record of `samples`, and a test record half as long. Both start from rest."""
    require_count("samples", samples, 20, limits.SAMPLES)
    require_number("noise", noise)
    rng, records = np.random.default_rng([require_count("seed", seed), 1]), []
    for length in (samples, samples // 2):
        u = excitation(rng, length)
        records.append(Data(u, plant(u, noise * rng.standard_normal(length)), dt, name="example"))
    return Dataset(records[:1], records[1:], truth=truth or {})
