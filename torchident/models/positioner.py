"""A physical model of a motor-driven carriage with friction, as in the EMPS benchmark."""

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.layers.bounded import Bounded
from torchident.layers.runge_kutta import runge_kutta
from torchident.models.base import RecurrentModel


class Positioner(RecurrentModel):
    """mass dv/dt = gain u - viscous v - asymmetry |v| - coulomb tanh(v / creep) - bias,  dy/dt = v.

    Units are SI. Only the ratios to `gain`, in newtons a volt, show in the data, so it is given.
    """

    def __init__(self, gain: float = 35.15) -> None:
        super().__init__(n_inputs=1, n_outputs=1, n_states=2)
        self.gain = gain
        self.mass = Bounded(50.0, 5, 500)
        self.viscous = Bounded(100.0, 0, 1000)
        self.asymmetry = Bounded(0.0, -200, 200)
        self.coulomb = Bounded(10.0, 0, 100)
        self.creep = Bounded(3e-3, 2e-4, 3e-2)
        self.bias = Bounded(0.0, -20, 20)

    def rates(self, x: Tensor, u: Tensor) -> Tensor:
        v = x[..., 1:]
        friction = self.viscous * v + self.asymmetry * v.abs()
        friction = friction + self.coulomb * torch.tanh(v / self.creep)
        return torch.cat([v, (self.gain * u - friction - self.bias) / self.mass], -1)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        return runge_kutta(self.rates, x, u, self.dt), x[..., :1]

    def guess_state(self, u: Array, y: Array) -> Array:
        return np.array([np.nanmean(y[:5]), 0.0])
