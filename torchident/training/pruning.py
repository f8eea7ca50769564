"""`ga` on a Volterra series: the GA that begins with every term and prunes as it runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.volterra import Volterra
from torchident.optim.lm import LM
from torchident.optim.problem import Problem
from torchident.optim.pruning_ga import PruningGA
from torchident.training.algorithm import Algorithm, Stage
from torchident.training.objective import Objective
from torchident.training.settings import Settings


class _Polish(LM):
    """LM that leaves pruned terms at zero. They come after the noise model's parameters."""

    def advance(self, problem: Problem) -> None:
        if self.steps == 0:
            assert isinstance(problem, Objective)
            pruned = problem.penalized[self.best[problem.penalized] == 0]
            self.low[pruned] = self.high[pruned] = 0
        super().advance(problem)


class _Pruning(Algorithm):
    suits = (Volterra,)

    def options(self) -> dict[str, Any]:
        from_data = ("gram", "samples", "outputs")
        return {k: v for k, v in super().options().items() if k not in from_data}

    def starts(
        self, model: Model, records: Sequence[Data], settings: Settings, rng: np.random.Generator
    ) -> list[Model]:
        assert isinstance(model, Volterra)
        model.take_all_terms()
        return [model]

    def stages(self, objective: Objective, seed: int, options: dict[str, Any]) -> list[Stage]:
        model = objective.model
        assert isinstance(model, Volterra)
        terms, outputs = model.polynomial.terms.numpy(), model.n_outputs
        gram = model.gram(objective.records, terms)
        gram[np.diag_indices(len(terms))] += objective.regularization * outputs
        from_data = {"gram": gram, "samples": objective.count // outputs, "outputs": outputs}
        options = {"keep_start": bool(objective.start.any())} | options | from_data
        search, *polish = super().stages(objective, seed, options)
        build = partial(Algorithm(_Polish).build, objective=objective, seed=seed)
        return [search, *[stage._replace(build=build) for stage in polish]]

    def conclude(self, objective: Objective, theta: Array) -> tuple[Objective, Array]:
        objective.assign(theta)
        model = objective.model
        assert isinstance(model, Volterra)
        terms, weight = model.polynomial.terms, model.polynomial.weight.detach()
        kept = weight.any(dim=0)
        kept[0] |= ~kept.any()
        model.polynomial.set_terms(terms[kept], weight[:, kept])
        pruned = Objective(model, objective.records, objective.settings, objective.regularization)
        return pruned, pruned.start


PRUNING_GA = _Pruning(PruningGA)
