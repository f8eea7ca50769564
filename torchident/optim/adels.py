"""Adaptive differential evolution with local search.

Q. Jin and others, Mathematical Problems in Engineering 2021, article 6629820. The structure is the
paper's; the score, the mutation rules and the search radius are reconstructed from its prose.
"""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident import limits
from torchident.arrays import Array
from torchident.errors import require_count
from torchident.optim.de import cross, others
from torchident.optim.population import PopulationOptimizer, PopulationOptions

_LEAST_RATE, _MOST_RATE = 0.1, 0.9  # of both F and CR
_CHEBYSHEV_ORDER = 4


class ADELS(PopulationOptimizer):
    """Differential evolution whose rates follow each member's cost, with a chaotic local search.

        score = 1 / (1 + (cost - best cost) / (median cost - best cost))
        F = CR = 0.9 - 0.8 score
        better half:  mutant = x + F (best - x) + F (a - b)
        worse half:   mutant = c + F (a - b)

    Mutant parameters out of bounds are redrawn. Each generation also tries the best member moved
    both ways along each parameter, by z times the members' range, where z <- cos(4 arccos z).
    These 2 n points are evaluated with the trials, in one call.

    Other options: see `PopulationOptimizer`.
    """

    def __init__(
        self, params: ParamsT, *, population: int = 40, **options: Unpack[PopulationOptions]
    ) -> None:
        super().__init__(params, population=population, **options)
        require_count("the size of the local search", 2 * self.size**2, 1, limits.POPULATION_VALUES)
        self.chaos = np.zeros(self.size)

    def reset(self) -> None:
        self.chaos = self.rng.uniform(-1, 1, self.size)

    def propose(self) -> Array:
        order = self.costs.argsort()
        self.members, self.costs = self.members[order], self.costs[order]
        return np.concatenate([self._trials(), self._neighbours()])

    def select(self, candidates: Array, costs: Array) -> None:
        count = self.population
        super().select(candidates[:count], costs[:count])
        nearby = count + costs[count:].argmin()
        if costs[nearby] < self.costs[0]:
            self.members[0], self.costs[0] = candidates[nearby], costs[nearby]

    def _trials(self) -> Array:
        x, half = self.members, self.population // 2
        gap = (self.costs - self.costs[0])[:, None]
        score = np.fmax(1 / (1 + gap / gap[half]), 0)  # fmax, for infinite or equal costs
        rate = _MOST_RATE - (_MOST_RATE - _LEAST_RATE) * score
        a, b, c = others(self.rng, x)
        origins = np.concatenate([(x + rate * (x[0] - x))[:half], c[half:]])
        mutants = origins + rate * (a - b)
        outside = self.clip(mutants) != mutants
        if outside.any():
            mutants[outside] = self.draw(self.population)[outside]
        return cross(self.rng, x, mutants, rate)

    def _neighbours(self) -> Array:
        self.chaos = np.cos(_CHEBYSHEV_ORDER * np.arccos(self.chaos))
        radius = np.ptp(self.members, axis=0)
        moves = np.diag(self.chaos * radius)
        return self.members[0] + np.concatenate([moves, -moves])
