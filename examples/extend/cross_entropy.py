"""A new optimizer: the cross-entropy method, which samples a Gaussian around the best members."""

from typing import Any

import numpy as np

from torchident.optim import PopulationOptimizer


class CrossEntropy(PopulationOptimizer):
    def __init__(
        self, params: Any, *, population: int = 128, elite: float = 0.25, **options: Any
    ) -> None:
        super().__init__(params, population=population, **options)
        self.elite = elite

    def propose(self) -> np.ndarray:
        best = self.members[self.costs.argsort()[: max(2, int(self.elite * self.population))]]
        mixtures = self.rng.standard_normal((self.population, len(best))) / np.sqrt(len(best))
        return best.mean(axis=0) + mixtures @ (best - best.mean(axis=0))
