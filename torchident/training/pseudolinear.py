"""The Wiener paper's own algorithms, `psoi` and `gi`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from torchident.data.record import Data
from torchident.errors import InputError
from torchident.layers.base import assign
from torchident.layers.static_maps import Polynomial
from torchident.models.base import Model
from torchident.models.wiener import Wiener
from torchident.optim import gi, psoi
from torchident.optim.base import FlatOptimizer
from torchident.training.algorithm import Algorithm
from torchident.training.auxiliary import WienerRegression
from torchident.training.objective import Objective
from torchident.training.settings import Settings


class Pseudolinear(Algorithm):
    """An iteration on the Wiener model's regression, from zero and with no polish."""

    suits = (Wiener,)

    def starts(
        self, model: Model, records: Sequence[Data], settings: Settings, rng: np.random.Generator
    ) -> list[Model]:
        if settings.start:
            for parameter in model.parameters():
                if parameter.requires_grad:
                    assign(parameter, 0.0)
        return [model]

    def build(
        self, theta: Tensor, objective: Objective, seed: int, **options: Any
    ) -> FlatOptimizer:
        if not isinstance(objective.model.map, Polynomial):
            raise InputError("psoi and gi need nonlinearity=polynomial; lm trains the others")
        problem: Any = WienerRegression(objective)
        return self.optimizer([theta], problem=problem, seed=seed, **options)


PSOI, GI = Pseudolinear(psoi.PSOI), Pseudolinear(gi.GI)
