"""The fractional Hammerstein plant, random ones, and the paper's ADELS against plain DE."""

from typing import Any

import numpy as np

import torchident as ti
from benchmarks.plants import recovery
from benchmarks.plants.recovery import ALONE, Example, few, mostly_lm
from torchident.arrays import Array
from torchident.data.plants.fractional import fractional

_PAPER = ALONE | {"population": 40, "steps": 10, "restart": False}  # 200 generations
_PLAIN = {"algo": "de", "strategy": "rand", "mutation": 0.5, "crossover": 0.9, "adapt": False}
SEARCHES: dict[str, dict[str, Any]] = {
    "ADELS, 200 generations": _PAPER | {"algo": "adels"},
    "Plain DE, as many evaluations": _PAPER | _PLAIN | {"steps": 14},
    "`adels_oamrls`": {"algo": "adels_oamrls"},
}


def innovations(u: Array, y: Array, **p: float) -> Array:
    x = u + p["g2"] * u**2 + p["g3"] * u**3
    return y - fractional(x, [p["b0"], p["b1"]], [1, p["a1"], p["a2"]], p["order"], 0.01)


EXAMPLE = Example(
    ti.data.plants.fractional_hammerstein, ti.models.FractionalHammerstein, innovations, 5e-4
)


def draw(rng: np.random.Generator, u: Array) -> tuple[Array, ti.Model]:
    """An order from 0.2 to 1.4, and 1 to 3 stable poles with time constants of 2 to 50 samples."""
    order, na, degree = rng.uniform(0.2, 1.4), int(rng.integers(1, 4)), int(rng.integers(2, 5))
    nb, taus = int(rng.integers(1, na + 1)), (2 * 25 ** rng.random(2)) ** order
    angle = rng.uniform(0, 0.8) * np.pi * (1 - order / 2)
    a = np.convolve(
        [1, taus[0]][: 1 + na % 2],
        [1, 2 * np.cos(angle) * taus[1], taus[1] ** 2][: 1 + na // 2 * 2],
    )
    b = rng.standard_normal(nb) * taus.min() ** np.arange(nb)
    y = fractional(recovery.random_map(rng, u, degree), list(b), list(a), order, 1.0)
    return y, ti.models.FractionalHammerstein(na, nb, degree)


def report(seeds: int) -> None:
    searches = [(label, few(seeds), options) for label, options in SEARCHES.items()]
    recovery.random_plants("Random fractional plants", draw, mostly_lm(seeds)[:1])
    shipped = [(label, seeds, options) for label, options in recovery.SHIPPED.items()]
    EXAMPLE.report("Fractional Hammerstein plant", shipped + searches)
