"""Recordings: reading them, designing their inputs, and examples to try."""

from torchident.data import plants
from torchident.data.benchmarks import benchmark
from torchident.data.signals import chirp, multisine, prbs, random_steps

__all__ = ["benchmark", "chirp", "multisine", "plants", "prbs", "random_steps"]
