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
    `brim`. Without `losses` both are zero. A `curved` sensor adds curvature (lower - brim / 2)^2,
    and the lower tank then overflows at a `lower_brim` of its own.
    """

    def __init__(self, brim: float = 10.0, losses: bool = True, curved: bool = False) -> None:
        super().__init__(n_inputs=1, n_outputs=1, n_states=2)
        self.brim, self.curved = brim, curved
        self.pump = Bounded(0.05, 0, 0.5)
        self.threshold = Bounded(0.0, -5, 5)
        self.drain = Bounded(0.05, 0, 0.2)
        self.drain_loss = Bounded(0.0, -0.02, 0.02) if losses else 0.0
        self.coupling = Bounded(1.0, 0.2, 5)
        self.outlet = Bounded(0.05, 0, 0.2)
        self.outlet_loss = Bounded(0.0, -0.02, 0.02) if losses else 0.0
        self.caught = Bounded(0.5, 0, 2)
        self.offset = Bounded(0.0, -5, 5)
        if curved:
            self.curvature = Bounded(0.0, -1 / brim, 1 / brim)  # so that the reading never falls
            self.lower_brim = Bounded(brim, 0.7 * brim, 1.4 * brim)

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
        full = self.lower_brim if self.curved else self.brim - self.offset
        lower = torch.minimum(lower + self.caught * spilled, full)
        return torch.cat([upper - spilled, lower], -1), self.reading(x[..., 1:])

    def reading(self, lower: Tensor) -> Tensor:
        if not self.curved:
            return lower + self.offset
        bent = lower + self.offset + self.curvature * (lower - self.brim / 2) ** 2
        return bent.clamp(max=self.brim)

    def guess_state(self, u: Array, y: Array) -> Array:
        return np.full(2, np.nanmean(y[:5]))
