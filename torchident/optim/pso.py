"""Particle swarm optimisation."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_number
from torchident.optim.population import PopulationOptimizer, PopulationOptions

_ELITE = 0.05  # the share of the swarm that leads


class PSO(PopulationOptimizer):
    """A particle swarm. `members` holds the best point that each particle has visited.

        velocity <- inertia velocity + cognitive R1 (own best - x) + social R2 (leader - x)

    Each particle's leader is drawn from the swarm's elite. R1 and R2 scale by uniform numbers,
    mostly along the members' principal axes, so that the swarm follows valleys in any direction.

    Other options: see `PopulationOptimizer`.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int = 64,
        inertia: float = 0.65,
        cognitive: float = 1.4,
        social: float = 1.2,
        **options: Unpack[PopulationOptions],
    ) -> None:
        super().__init__(params, population=population, **options)
        self.inertia = require_number("inertia", inertia, 0, 1)
        self.cognitive = require_number("cognitive", cognitive)
        self.social = require_number("social", social)
        self.positions = self.velocities = self.members

    def reset(self) -> None:
        self.positions = self.members.copy()
        self.velocities = (self.draw(self.population) - self.positions) / 2

    def propose(self) -> Array:
        pulls = np.array([self.members, self.leaders(_ELITE)]) - self.positions
        weights = self.rng.random(pulls.shape)
        weights[0] *= self.cognitive
        weights[1] *= self.social
        pull = self.stretch(pulls, weights).sum(axis=0)
        moved = self.clip(self.positions + self.inertia * self.velocities + pull)
        self.velocities, self.positions = moved - self.positions, moved
        return moved
