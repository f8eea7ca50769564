"""The particle swarm optimisation iterative algorithm of Li and Li (2018)."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident import limits
from torchident.arrays import Array
from torchident.errors import require_count, require_number
from torchident.optim.iterative import Iterative, IterativeOptions

_SCATTER = 0.1  # of the first positions around the start


class PSOI(Iterative):
    """One move of a swarm on |Y - Phi c| in each iteration. The estimate is the swarm's best.

        velocity <- inertia velocity + cognitive r1 (own best - c) + social r2 (best - c)

    Phi changes, so each particle's own best is scored anew. The population and the three factors
    are the paper's. It mentions no `max_velocity`; None lifts that limit.

    Other options: see `Iterative`.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int = 10,
        inertia: float = 0.8,
        cognitive: float = 1.2,
        social: float = 1.8,
        max_velocity: float | None = 0.05,
        **options: Unpack[IterativeOptions],
    ) -> None:
        super().__init__(params, **options)
        self.population = require_count("population", population, 2, limits.POPULATION)
        require_count(
            "population times parameters", self.population * self.size, 1, limits.POPULATION_VALUES
        )
        self.inertia = require_number("inertia", inertia, 0, 1)
        self.cognitive = require_number("cognitive", cognitive)
        self.social = require_number("social", social)
        self.limited = max_velocity is not None
        if max_velocity is not None:
            self.stride = require_number("max_velocity", max_velocity, 1e-12)
        self.positions = self.velocities = self.own_best = np.zeros(0)

    def improve(self, gram: Array, moment: Array) -> Array:
        def costs(members: Array) -> Array:
            """|Y - Phi c|^2, less |Y|^2."""
            return (((gram @ members[..., None])[..., 0] - 2 * moment) * members).sum(axis=(1, 2))

        shape = (self.population, *self.estimate.shape)
        if not len(self.positions):
            self.positions = self.estimate + self.rng.uniform(-_SCATTER, _SCATTER, shape)
            self.velocities, self.own_best = np.zeros(shape), self.positions.copy()
        own_costs = costs(self.own_best)
        self.velocities = (
            self.inertia * self.velocities
            + self.cognitive * self.rng.random(shape) * (self.own_best - self.positions)
            + self.social
            * self.rng.random(shape)
            * (self.own_best[own_costs.argmin()] - self.positions)
        )
        if self.limited:
            self.velocities = self.velocities.clip(-self.stride, self.stride)
        self.positions = self.positions + self.velocities
        new_costs = costs(self.positions)
        better = new_costs < own_costs
        self.own_best[better] = self.positions[better]
        return self.own_best[np.fmin(new_costs, own_costs).argmin()].copy()

    def settled(self, change: float) -> bool:
        """The best may rest for long while the swarm still searches."""
        return super().settled(max(change, np.abs(self.velocities).max()))
