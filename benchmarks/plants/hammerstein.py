"""The Hammerstein and Hammerstein-Wiener plants, and random ones."""

import numpy as np
from scipy.signal import lfilter

import torchident as ti
from benchmarks.plants import recovery
from benchmarks.plants.recovery import SHIPPED, Example, mostly_lm
from torchident.arrays import Array


def _cubic(x: Array, g2: float, g3: float) -> Array:
    return x + g2 * x**2 + g3 * x**3


def _filter(x: Array, a1: float, a2: float, b1: float, b2: float) -> Array:
    return lfilter([0, b1, b2], [1, a1, a2], x)


def innovations(u: Array, y: Array, g2: float, g3: float, **linear: float) -> Array:
    return y - _filter(_cubic(u, g2, g3), **linear)


def sandwich_innovations(
    u: Array, y: Array, in_g2: float, in_g3: float, out_g2: float, out_g3: float, **linear: float
) -> Array:
    return y - _cubic(_filter(_cubic(u, in_g2, in_g3), **linear), out_g2, out_g3)


EXAMPLE = Example(ti.data.plants.hammerstein, ti.models.Hammerstein, innovations, 0.1)
SANDWICH = Example(
    ti.data.plants.hammerstein_wiener, ti.models.HammersteinWiener, sandwich_innovations, 0.1
)


def draw(rng: np.random.Generator, u: Array) -> tuple[Array, ti.Model]:
    degree = int(rng.integers(2, 5))
    y, orders = recovery.random_filter(rng, recovery.random_map(rng, u, degree))
    return y, ti.models.Hammerstein(**orders, degree=degree)


def draw_sandwich(rng: np.random.Generator, u: Array) -> tuple[Array, ti.Model]:
    degree = int(rng.integers(2, 4))
    z, orders = recovery.random_filter(rng, recovery.random_map(rng, u, degree))
    return recovery.random_map(rng, z, degree), ti.models.HammersteinWiener(**orders, degree=degree)


def report(seeds: int) -> None:
    EXAMPLE.report("Hammerstein plant", [(k, seeds, options) for k, options in SHIPPED.items()])
    SANDWICH.report("Hammerstein-Wiener plant", mostly_lm(seeds))
    recovery.random_plants("Random Hammerstein plants", draw, mostly_lm(seeds))
    recovery.random_plants("Random Hammerstein-Wiener plants", draw_sandwich, mostly_lm(seeds))
