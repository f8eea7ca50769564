"""Particle swarm optimisation."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.optim.base import require_number
from torchident.optim.population import PopulationOptimizer, PopulationOptions

_ELITE = 0.15  # the share of the swarm that leads
_AXES_LIFE = 4  # generations


class PSO(PopulationOptimizer):
    """A particle swarm. `members` holds the best point that each particle has visited.

        velocity <- inertia velocity + cognitive R1 (own best - x) + social R2 (leader - x)

    Each particle's leader is drawn from the swarm's elite. R1 and R2 scale by uniform numbers along
    the principal axes of the members, so that the swarm follows valleys in any direction.

    Other options: see `PopulationOptimizer`.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int = 64,
        inertia: float = 0.5,
        cognitive: float = 1.5,
        social: float = 1.5,
        **options: Unpack[PopulationOptions],
    ) -> None:
        super().__init__(params, population=population, **options)
        self.inertia = require_number("inertia", inertia, 0, 1)
        self.cognitive = require_number("cognitive", cognitive)
        self.social = require_number("social", social)
        self.positions = self.velocities = self.members
        self.axes = np.empty((0, 0))

    def reset(self) -> None:
        self.positions = self.members.copy()
        self.velocities = (self.draw(self.population) - self.positions) / 2

    def propose(self) -> Array:
        order = self.costs.argsort()
        elite = self.rng.random(self.population) * (_ELITE * self.population)
        leaders = self.members[order[elite.astype(int)]]
        pulls = np.array([self.members, leaders]) - self.positions
        weights = self.rng.random(pulls.shape)
        weights[0] *= self.cognitive
        weights[1] *= self.social
        if self.size < self.population:
            if self.age % _AXES_LIFE == 0:
                good = self.members[order[: max(self.population // 2, self.size + 1)]]
                centred = good - good.mean(axis=0)
                self.axes = np.ascontiguousarray(np.linalg.eigh(centred.T @ centred)[1])
            pull = (pulls @ self.axes * weights).sum(axis=0) @ self.axes.T
        else:
            pull = (pulls * weights).sum(axis=0)
        moved = self.clip(self.positions + self.inertia * self.velocities + pull)
        self.velocities, self.positions = moved - self.positions, moved
        return moved
