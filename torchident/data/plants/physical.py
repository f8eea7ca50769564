"""Example plants that follow differential equations, integrated in fine steps."""

import math

import numpy as np

from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import Excitation, experiment
from torchident.data.signals import random_steps

_SUBSTEPS = 20


def _steps(low: float, high: float, hold: int) -> Excitation:
    def excitation(rng: np.random.Generator, samples: int) -> Array:
        return random_steps(samples, low=low, high=high, hold=hold, seed=int(rng.integers(2**31)))[
            :, 0
        ]

    return excitation


def tanks(samples: int = 2000, noise: float = 0.02, seed: int = 0) -> Dataset:
    """Two tanks under Torricelli's law, sampled every 4 s, which overflow at 10 V."""
    truth, h = {"pump": 0.04, "drain": 0.045, "outlet": 0.06, "caught": 0.6}, 4 / _SUBSTEPS

    def plant(u: Array, v: Array) -> Array:
        upper, lower, y = 5.0, 3.0, []
        for volts in u.tolist():
            y.append(lower)
            for _ in range(_SUBSTEPS):
                between = truth["drain"] * math.sqrt(upper)
                upper += h * (truth["pump"] * volts - between)
                lower += h * (between - truth["outlet"] * math.sqrt(lower))
                spilled = max(upper - 10, 0)
                upper, lower = upper - spilled, min(lower + truth["caught"] * spilled, 10)
        return np.array(y) + v

    return experiment(plant, samples, noise, seed, truth=truth, excitation=_steps(0.8, 5, 40), dt=4)


def oscillator(samples: int = 4000, noise: float = 0.005, seed: int = 0) -> Dataset:
    """y'' = 40 u - 100 y - 200 y^3 - 3 y' - 4 tanh(y' / 0.05), sampled every 5 ms."""
    truth = {"stiffness": 100.0, "spring_g3": 200.0, "damping": 3.0, "coulomb": 4.0}
    h = 5e-3 / _SUBSTEPS

    def plant(u: Array, v: Array) -> Array:
        position, speed, y = 0.0, 0.0, []
        for force in u.tolist():
            y.append(position)
            for _ in range(_SUBSTEPS):
                spring = truth["stiffness"] * position + truth["spring_g3"] * position**3
                friction = truth["damping"] * speed + truth["coulomb"] * math.tanh(speed / 0.05)
                speed += h * (40 * force - spring - friction)
                position += h * speed
        return np.array(y) + v

    return experiment(
        plant, samples, noise, seed, truth=truth, excitation=_steps(-1, 1, 50), dt=5e-3
    )


def positioner(samples: int = 8000, noise: float = 1e-5, seed: int = 0) -> Dataset:
    """A carriage of 80 kg with viscous and Coulomb friction, sampled every millisecond."""
    truth, h = {"mass": 80.0, "viscous": 250.0, "coulomb": 15.0}, 1e-3 / _SUBSTEPS

    def plant(u: Array, v: Array) -> Array:
        position, speed, y = 0.0, 0.0, []
        for volts in u.tolist():
            y.append(position)
            for _ in range(_SUBSTEPS):
                friction = truth["viscous"] * speed + truth["coulomb"] * math.tanh(speed / 1e-3)
                position += h * speed
                speed += h * (35.15 * volts - friction) / truth["mass"]
        return np.array(y) + v

    return experiment(
        plant, samples, noise, seed, truth=truth, excitation=_steps(-3, 3, 200), dt=1e-3
    )
