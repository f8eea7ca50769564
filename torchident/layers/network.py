"""Feed-forward networks whose random start comes from a generator that the caller holds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from torch import nn

from torchident import limits
from torchident.errors import require_choice, require_count
from torchident.layers.base import assign, zeros

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "softplus": nn.Softplus,
    "silu": nn.SiLU,
    "elu": nn.ELU,
}
MOST_UNITS = 1024


class Network(nn.Sequential):
    """Hidden layers of the given widths, then a linear layer."""

    def __init__(
        self, n_inputs: int, hidden: int | Sequence[int], n_outputs: int, activation: str
    ) -> None:
        given = hidden if isinstance(hidden, list | tuple) else [hidden]
        widths = [n_inputs, *[require_count("hidden", n, 1, MOST_UNITS) for n in given], n_outputs]
        count = sum(n_in * n_out for n_in, n_out in pairwise(widths))
        require_count("the number of parameters", count, 0, limits.PARAMETERS)
        kind = ACTIVATIONS[require_choice("activation", activation, list(ACTIVATIONS))]
        layers = [(blank(nn.Linear, *pair), kind()) for pair in pairwise(widths)]
        super().__init__(*[layer for pair in layers for layer in pair][:-1])
        self.activation = activation
        self.draw(np.random.default_rng(0))

    def draw(self, rng: np.random.Generator, spread: float = 1.0) -> None:
        """Hidden units that bend over inputs of about unit size, and a zero output."""
        *hidden, last = [layer for layer in self if isinstance(layer, nn.Linear)]
        gain, level = (2.0, 0.5) if self.activation == "sigmoid" else (1.0, 0.0)
        for depth, layer in enumerate(hidden):
            size = spread * gain * (gain if depth else 1) / np.sqrt(max(layer.in_features, 1))
            weight = rng.normal(0, size, layer.weight.shape)
            centre = weight.sum(axis=1) * level * bool(depth)
            assign(layer.weight, weight)
            assign(layer.bias, gain * rng.uniform(-1, 1, layer.out_features) - centre)
        assign(last.weight, 0.0)
        assign(last.bias, 0.0)

    def __str__(self) -> str:
        widths = [layer.out_features for layer in self if isinstance(layer, nn.Linear)][:-1]
        return f"{' + '.join(map(str, widths))} {self.activation} units"


def blank(kind: type[nn.Module], *sizes: int) -> nn.Module:
    """A torch layer of zeros, built without drawing from the global generator."""
    layer = kind(*sizes, device="meta")
    for name, parameter in list(layer.named_parameters()):
        setattr(layer, name, nn.Parameter(zeros(*parameter.shape)))
    return layer


def fit_readout(layer: nn.Module, features: np.ndarray, y: np.ndarray) -> None:
    """Set a linear layer by least squares, with a little ridge that keeps its weights small."""
    known = ~np.isnan(y).any(axis=1)
    columns = np.c_[features, np.ones(len(features))][known]
    ridge = 1e-5 * max(len(columns), 1) * np.eye(columns.shape[1])
    solution = np.linalg.solve(columns.T @ columns + ridge, columns.T @ y[known])
    assign(layer.get_parameter("weight"), solution[:-1].T)
    assign(layer.get_parameter("bias"), solution[-1])
