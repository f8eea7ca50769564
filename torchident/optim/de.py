"""Differential evolution."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_choice, require_number
from torchident.optim.population import PopulationOptimizer, PopulationOptions

_ELITE = 0.15  # the share of the population that leads
_LEARNING_RATE = 0.1


class DE(PopulationOptimizer):
    """Differential evolution with binomial crossover.

        current_to_pbest:  mutant = x + F (leader - x) + F (a - b)
        rand:              mutant = c + F (a - b)

    a, b and c are distinct other members, and the leader is drawn from the elite. The classic
    rand/1/bin is `strategy="rand", mutation=0.5, crossover=0.9, adapt=False`.

    Args:
        mutation: F.
        crossover: CR, the chance that a parameter comes from the mutant.
        adapt: draw F and CR for each member around means that follow the successful values, as in
            JADE (Zhang and Sanderson, 2009).

    Other options: see `PopulationOptimizer`.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int = 64,
        strategy: str = "current_to_pbest",
        mutation: float = 0.6,
        crossover: float = 0.9,
        adapt: bool = True,
        **options: Unpack[PopulationOptions],
    ) -> None:
        super().__init__(params, population=population, **options)
        self.strategy = require_choice("strategy", strategy, ("current_to_pbest", "rand"))
        self.mutation = require_number("mutation", mutation, 0, 2)
        self.crossover = require_number("crossover", crossover, 0, 1)
        self.adapt = adapt
        self.reset()

    def reset(self) -> None:
        self.means = np.array([[self.mutation], [self.crossover]])
        self.rates = self.means.repeat(self.population, axis=1)  # F and CR of each member

    def propose(self) -> Array:
        if self.adapt:
            drawn = self.means + 0.1 * self.rng.standard_normal(self.rates.shape)
            self.rates = np.minimum(np.abs(drawn), 1)
        factor, crossover = self.rates[:, :, None]
        x = self.members
        a, b, c = others(self.rng, x)
        if self.strategy == "rand":
            mutants = c + factor * (a - b)
        else:
            mutants = x + factor * (self.leaders(_ELITE) - x + a - b)
        # Halfway to a bound that was crossed: members piled on it would lose their differences.
        inside = self.clip(mutants)
        return cross(self.rng, x, np.where(inside == mutants, mutants, (x + inside) / 2), crossover)

    def select(self, candidates: Array, costs: Array) -> None:
        won = costs < self.costs
        if self.adapt and won.any():
            # The Lehmer mean leans to large values, against the greed of small, safe moves.
            rates = self.rates[:, won]
            lehmer = (rates * rates).sum(axis=1) / rates.sum(axis=1)
            self.means += _LEARNING_RATE * (lehmer[:, None] - self.means)
        super().select(candidates, costs)


def others(rng: np.random.Generator, members: Array) -> Array:
    """For each member three distinct other ones, as (3, population, parameters)."""
    ring = rng.permutation(len(members))
    return members.take(ring[ring.argsort() - np.arange(1, 4)[:, None]], axis=0)


def cross(rng: np.random.Generator, parents: Array, mutants: Array, rate: Array) -> Array:
    """Binomial crossover at rates (population, 1); at least one parameter is the mutant's."""
    chance = rng.random(parents.shape)
    return np.where(chance <= np.maximum(rate, chance.min(axis=1, keepdims=True)), mutants, parents)
