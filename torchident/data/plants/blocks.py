"""Example plants made of linear filters and polynomials."""

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import experiment

_FILTER = {"a1": -1.2, "a2": 0.5, "b1": 0.35, "b2": 0.2}


def _filter(b: list[float], a: list[float], u: Array) -> Array:
    from scipy.signal import lfilter

    return lfilter(b, a, u)


def _g(u: Array) -> Array:
    return _filter([0, _FILTER["b1"], _FILTER["b2"]], [1, _FILTER["a1"], _FILTER["a2"]], u)


def linear(samples: int = 4000, noise: float = 0.1, seed: int = 0) -> Dataset:
    """y = G u + v, with G = (0.35 q^-1 + 0.2 q^-2) / (1 - 1.2 q^-1 + 0.5 q^-2)."""
    return experiment(lambda u, v: _g(u) + v, samples, noise, seed, truth=dict(_FILTER))


def wiener(samples: int = 4000, noise: float = 0.1, seed: int = 0) -> Dataset:
    """x = G u,  y = x + 0.5 x^2 + 0.25 x^3 + (1 + 0.6 q^-1) v."""

    def plant(u: Array, v: Array) -> Array:
        x = _g(u)
        return x + 0.5 * x**2 + 0.25 * x**3 + _filter([1, 0.6], [1], v)

    return experiment(
        plant, samples, noise, seed, truth=_FILTER | {"g2": 0.5, "g3": 0.25, "c1": 0.6}
    )


def hammerstein(samples: int = 4000, noise: float = 0.1, seed: int = 0) -> Dataset:
    """y = G (u + 0.5 u^2 + 0.25 u^3) + v."""

    def plant(u: Array, v: Array) -> Array:
        return _g(u + 0.5 * u**2 + 0.25 * u**3) + v

    return experiment(plant, samples, noise, seed, truth=_FILTER | {"g2": 0.5, "g3": 0.25})


def hammerstein_wiener(samples: int = 4000, noise: float = 0.1, seed: int = 0) -> Dataset:
    """z = G (u + 0.3 u^2 - 0.1 u^3),  y = z - 0.2 z^2 + 0.1 z^3 + v."""

    def plant(u: Array, v: Array) -> Array:
        z = _g(u + 0.3 * u**2 - 0.1 * u**3)
        return z - 0.2 * z**2 + 0.1 * z**3 + v

    maps = {"in_g2": 0.3, "in_g3": -0.1, "out_g2": -0.2, "out_g3": 0.1}
    return experiment(plant, samples, noise, seed, truth=_FILTER | maps)


def hysteresis(samples: int = 4000, noise: float = 0.02, seed: int = 0) -> Dataset:
    """x = 0.3 u + 0.4 play(u, 0.4) + 0.3 play(u, 1),  y = G (x + 0.2 x^2) + v."""
    shares, gaps = np.array([0.4, 0.3]), np.array([0.4, 1.0])

    def plant(u: Array, v: Array) -> Array:
        plays, x = np.zeros(2), np.empty(len(u))
        for t, now in enumerate(u):
            plays = np.minimum(np.maximum(plays, now - gaps), now + gaps)
            x[t] = now + shares @ (plays - now)
        return _g(x + 0.2 * x**2) + v

    truth = {"share1": 0.4, "share2": 0.3, "gap1": 0.4, "gap2": 1.0, "g2": 0.2}
    return experiment(plant, samples, noise, seed, truth=_FILTER | truth)


def wiener_hammerstein(samples: int = 4000, noise: float = 0.05, seed: int = 0) -> Dataset:
    """x = G u,  y = (0.5 + 0.3 q^-1) / (1 - 0.4 q^-1 + 0.6 q^-2) (x + 0.4 x^2 - 0.1 x^3) + v."""

    def plant(u: Array, v: Array) -> Array:
        x = _g(u)
        return _filter([0.5, 0.3], [1, -0.4, 0.6], x + 0.4 * x**2 - 0.1 * x**3) + v

    poles = {"in_a1": -1.2, "in_a2": 0.5, "out_a1": -0.4, "out_a2": 0.6}
    return experiment(plant, samples, noise, seed, truth=poles)
