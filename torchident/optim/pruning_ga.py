"""Abbas and Bayoumi's adaptive GA, whose chromosome sheds genes as it runs."""

import math
from typing import Any

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_number
from torchident.estimate.pruning import Pruner
from torchident.optim.ga import GA
from torchident.optim.problem import Problem


class PruningGA(GA):
    """A GA for a sparse linear regression, whose coefficients end the parameter vector, output
    after output. Any parameters before them keep their values.

    Before each step, terms that are not worth their cost leave the chromosome (see `Pruner`), and
    the genes' ranges narrow around the best member in proportion to its error.

    Args:
        gram: the mean of z z' over the `samples`, for z = [terms, outputs]. It gives a member's
            cost, the mean squared error, in a time that is independent of their number.
        prune: the largest share of the genes that leave in one step.
        fitness: stop once no gene leaves and 1 - cost has reached this.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        gram: Array,
        samples: int,
        outputs: int = 1,
        prune: float = 0.25,
        fitness: float = 0.9999,
        generations: int = 10,
        blend: float = 0.6,
        **options: Any,
    ) -> None:
        super().__init__(params, generations=generations, blend=blend, **options)
        self.prune = require_number("prune", prune, 0, 1)
        self.fitness = require_number("fitness", fitness, 0, 1)
        n = len(gram) - outputs
        self._gram, self._pruner = gram, Pruner(gram[:n, :n], samples)
        self._given = self.size - outputs * n
        self._bounds = self.low.copy(), self.high.copy()
        self.kept = np.ones((outputs, n), dtype=bool)
        self.settled = False  # whether pruning has come to an end
        self._narrow(gram.diagonal()[n:].mean())

    def losses(self, population: Array) -> Array:
        genes = population[:, self._given :].reshape(len(population), *self.kept.shape)
        total, n = np.zeros(len(population)), self.kept.shape[1]
        for output, kept in enumerate(self.kept):
            columns = np.r_[np.flatnonzero(kept), n + output]
            errors = np.c_[genes[:, output, kept], -np.ones(len(population))]
            total += np.sum(errors @ self._gram[np.ix_(columns, columns)] * errors, axis=1)
        return np.abs(total) / len(self.kept)

    def advance(self, problem: Problem) -> None:
        on_gram: Any = self
        if self.runs and not self.settled:
            self._shed(on_gram)
        super().advance(on_gram)
        if not self.settled:
            self.stop_reason, self.runs, self.record_cost = None, 1, math.inf
        elif 1 - self.best_loss >= self.fitness:
            self.stop_reason = f"The fitness has reached {self.fitness}."
        self._narrow(self.best_loss)

    def mutate(self, children: Array) -> Array:
        """Redraw one of the remaining genes within its range, in a few children."""
        if len(live := np.flatnonzero(self.width)):
            hit = np.flatnonzero(self.rng.random(len(children)) < self.mutation)
            genes = self.rng.choice(live, len(hit))
            children[hit, genes] = self.draw(len(hit))[np.arange(len(hit)), genes]
        return children

    def diagnostics(self) -> dict[str, float]:
        return super().diagnostics() | {"terms": float(self.kept.sum())}

    def _shed(self, problem: Problem) -> None:
        n, before = self.kept.shape[1], self.kept.copy()
        for output, kept in enumerate(self.kept):
            row, most = self._gram[n + output], math.ceil(self.prune * kept.sum())
            kept[:] = self._pruner.revise(kept, row[:n], row[n + output], most)
        self.settled = np.array_equal(before, self.kept)
        self.best[self._given :] *= self.kept.ravel()
        self.best_loss = float(self.losses(self.best[None])[0])
        self._narrow(self.best_loss)
        worse = self.costs.argsort()[self.population // 2 :]
        self.members[worse] = self.draw(len(worse))
        self.members = self.clip(self.members)
        self.costs = self._evaluate(problem, self.members)
        self.milestones, self.milestone_age = [math.inf] * 2, self.age

    def _narrow(self, cost: float) -> None:
        """A gene's range is what its term would need to make up its share of the error."""
        share = cost / np.maximum(self.kept.sum(axis=1, keepdims=True), 1)
        reach = self.kept * self._pruner.present * np.sqrt(3 * share) / self._pruner.sizes
        self.width = 2 * np.r_[np.zeros(self._given), reach.ravel()]
        self.corner = self.best - self.width / 2
        live = np.r_[np.zeros(self._given, dtype=bool), self.kept.ravel()]
        self.low, self.high = (np.where(live, side, self.best) for side in self._bounds)
