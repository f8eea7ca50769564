"""What a fit needs to know of an algorithm: the models that it suits, its start and its stages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.optim.base import FlatOptimizer
from torchident.optim.lm import LM
from torchident.optim.population import PopulationOptimizer
from torchident.optim.problem import Problem
from torchident.scan.eager import EagerCell
from torchident.training.objective import Objective
from torchident.training.race import draw_starts
from torchident.training.settings import Settings, defaults_of

_UNCOMPILED_STEPS = 8  # a member costs a hundred times more there, and a polish follows
_SUPPLIED = ("params", "problem", "bounds", "box", "seed")


class Stage(NamedTuple):
    """One optimizer's part of a fit. `steps` is its limit, if not the optimizer's own."""

    name: str
    build: Callable[[Tensor], FlatOptimizer]
    steps: int | None = None


class _Standstill(FlatOptimizer):
    def advance(self, problem: Problem) -> None:
        self.offer(self.best, problem.loss(self.best))
        self.stop_reason = "The best of the starts is kept as it is."


class Algorithm:
    """An optimizer that works on the objective as it is. Subclasses adapt what they must."""

    suits: tuple[type[Model], ...] = (Model,)

    def __init__(self, optimizer: type[FlatOptimizer]) -> None:
        self.optimizer = optimizer

    def options(self) -> dict[str, Any]:
        """What a user may set, with the defaults."""
        return {k: v for k, v in defaults_of(self.optimizer).items() if k not in _SUPPLIED}

    def starts(
        self, model: Model, records: Sequence[Data], settings: Settings, rng: np.random.Generator
    ) -> list[Model]:
        """The points that a fit of a new model may begin at."""
        return draw_starts(model, records, settings.draws, rng) if settings.start else [model]

    def stages(self, objective: Objective, seed: int, options: dict[str, Any]) -> list[Stage]:
        settings, build = objective.settings, partial(self.build, objective=objective, seed=seed)
        if isinstance(objective.model, Ensemble) or settings.steps == 0:
            return [
                Stage("kept", partial(Algorithm(_Standstill).build, objective=objective, seed=seed))
            ]
        if not issubclass(self.optimizer, PopulationOptimizer):
            return [Stage("descent", partial(build, **options), settings.steps)]
        options = {"keep_start": settings.start} | options
        brief = settings.polish and settings.start and isinstance(objective.cell, EagerCell)
        steps = _UNCOMPILED_STEPS if brief and settings.steps is None else settings.steps
        search = Stage("search", partial(build, **options), steps)
        if not settings.polish or len(objective.start) > limits.DENSE_PARAMETERS:
            return [search]
        return [
            search,
            Stage("polish", partial(Algorithm(LM).build, objective=objective, seed=seed)),
        ]

    def build(
        self, theta: Tensor, objective: Objective, seed: int, **options: Any
    ) -> FlatOptimizer:
        return self.optimizer(
            [theta], problem=objective, **self.supplied(objective, seed) | options
        )

    def supplied(self, objective: Objective, seed: int) -> dict[str, Any]:
        """Those of the bounds, the box and the seed that the optimizer takes."""
        known = {"bounds": objective.bounds, "box": objective.box, "seed": seed}
        return {name: known[name] for name in defaults_of(self.optimizer) if name in known}

    def conclude(self, objective: Objective, theta: Array) -> tuple[Objective, Array]:
        """The last word on the kept point, for an algorithm that changes the model's structure."""
        return objective, theta
