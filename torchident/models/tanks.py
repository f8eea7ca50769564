"""A physical model of two cascaded tanks, as in the public benchmark of that name."""

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.layers.bounded import Bounded
from torchident.layers.runge_kutta import runge_kutta
from torchident.models.base import RecurrentModel


class Tanks(RecurrentModel):
    """A pump fills the upper tank, which drains into the lower one (Torricelli's law):

        d upper / dt = pump (u - threshold) - drain sqrt(upper) - drain_loss upper
        d lower / dt = coupling (drain sqrt(upper) + drain_loss upper) - outlet sqrt(lower)
                       - outlet_loss lower

    Levels are in the sensor's volts, and time in seconds. The upper tank overflows at `brim`, and
    the share `caught` of that lands in the lower one. The sensor reads lower + offset, up to
    `brim`.
    """

    def __init__(self, brim: float = 10.0) -> None:
        super().__init__(n_inputs=1, n_outputs=1, n_states=2)
        self.brim = brim
        self.pump = Bounded(0.05, 0, 0.5)
        self.threshold = Bounded(0.0, -5, 5)
        self.drain = Bounded(0.05, 0, 0.2)
        self.drain_loss = Bounded(0.0, -0.02, 0.02)
        self.coupling = Bounded(1.0, 0.2, 5)
        self.outlet = Bounded(0.05, 0, 0.2)
        self.outlet_loss = Bounded(0.0, -0.02, 0.02)
        self.caught = Bounded(0.5, 0, 2)
        self.offset = Bounded(0.0, -5, 5)

    def rates(self, levels: Tensor, u: Tensor) -> Tensor:
        upper, lower = levels.clamp(min=1e-6).split(1, -1)
        upper = upper.clamp(max=self.brim)
        between = self.drain * upper.sqrt() + self.drain_loss * upper
        out = self.outlet * lower.sqrt() + self.outlet_loss * lower
        inflow = self.pump * (u - self.threshold)
        return torch.cat([inflow - between, self.coupling * between - out], -1)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        upper, lower = runge_kutta(self.rates, x, u, self.dt).split(1, -1)
        spilled = (upper - self.brim).relu()
        lower = torch.minimum(lower + self.caught * spilled, self.brim - self.offset)
        return torch.cat([upper - spilled, lower], -1), x[..., 1:] + self.offset

    def guess_state(self, u: Array, y: Array) -> Array:
        return np.full(2, np.nanmean(y[:5]))
