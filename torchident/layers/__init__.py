"""The parts that models are built from. Each is an nn.Module that also works alone."""

from torchident.layers.fractional_filter import FractionalFilter
from torchident.layers.grunwald_letnikov import GrunwaldLetnikov
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.network import Network
from torchident.layers.noise_filter import NoiseFilter
from torchident.layers.static_maps import MLP, Polynomial, Spline

__all__ = [
    "MLP",
    "FractionalFilter",
    "GrunwaldLetnikov",
    "LinearFilter",
    "Network",
    "NoiseFilter",
    "Polynomial",
    "Spline",
]
