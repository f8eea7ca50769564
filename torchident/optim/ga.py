"""A real-coded genetic algorithm."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_count, require_number
from torchident.optim.population import PopulationOptimizer, PopulationOptions

_MUTATION_HALF_LIFE = 30  # generations


class GA(PopulationOptimizer):
    """Tournament selection, blend crossover, shrinking mutation and elitism; one gene a parameter.

    Args:
        tournament: each parent is the best of this many random members.
        blend: a child lies between its parents, or past either by this fraction of their distance.
        mutation: the chance that a child has one gene mutated.
        elite: the share of the members that may survive a generation, if they beat the children.

    Other options: see `PopulationOptimizer`.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int = 64,
        tournament: int = 3,
        blend: float = 1.0,
        mutation: float = 0.1,
        elite: float = 0.5,
        **options: Unpack[PopulationOptions],
    ) -> None:
        super().__init__(params, population=population, **options)
        self.tournament = require_count("tournament", tournament, 1, self.population)
        self.blend = require_number("blend", blend)
        self.mutation = require_number("mutation", mutation, 0, 1)
        self.elite = require_number("elite", elite, 0, 1)

    def propose(self) -> Array:
        return self.mutate(self.mate(*self.parents()))

    def parents(self) -> Array:
        """Pairs of tournament winners, as (2, population, genes)."""
        ranks = self.rng.integers(self.population, size=(self.tournament, 2, self.population))
        return self.members[self.costs.argsort()[ranks.min(axis=0)]]

    def mate(self, mothers: Array, fathers: Array) -> Array:
        """Blend crossover: a uniform point of the widened box that the parents span."""
        shares = self.rng.uniform(-self.blend, 1 + self.blend, mothers.shape)
        return mothers + self.stretch(fathers - mothers, shares)

    def mutate(self, children: Array) -> Array:
        """Add Gaussian noise, which shrinks as the run ages, to a few genes, in place."""
        hit = np.flatnonzero(self.rng.random(len(children)) < self.mutation)
        genes = self.rng.integers(self.size, size=len(hit))
        reach = 0.2 * 0.5 ** (self.age / _MUTATION_HALF_LIFE) * self.width[genes]
        children[hit, genes] += reach * self.rng.standard_normal(len(hit))
        return children

    def select(self, candidates: Array, costs: Array) -> None:
        elite = self.costs.argsort()[: max(int(self.elite * self.population), 1)]
        costs = np.concatenate([costs, self.costs[elite]])
        kept = costs.argsort()[: self.population]
        self.members = np.concatenate([candidates, self.members[elite]])[kept]
        self.costs = costs[kept]
