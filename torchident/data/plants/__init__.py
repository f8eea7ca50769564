"""Example plants. Each gives a Dataset: a training record, a test record and the truth."""

from torchident.data.plants.blocks import (
    hammerstein,
    hammerstein_wiener,
    hysteresis,
    linear,
    wiener,
    wiener_hammerstein,
)
from torchident.data.plants.fractional import fractional_hammerstein
from torchident.data.plants.physical import oscillator, positioner, tanks
from torchident.data.plants.piecewise import pwa3, pwa4
from torchident.data.plants.recursive import narx, pendulum, rational, two_taps
from torchident.data.plants.volterra import volterra2, volterra3

__all__ = [
    "fractional_hammerstein",
    "hammerstein",
    "hammerstein_wiener",
    "hysteresis",
    "linear",
    "narx",
    "oscillator",
    "pendulum",
    "positioner",
    "pwa3",
    "pwa4",
    "rational",
    "tanks",
    "two_taps",
    "volterra2",
    "volterra3",
    "wiener",
    "wiener_hammerstein",
]
