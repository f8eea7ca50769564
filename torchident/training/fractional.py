"""The fractional Hammerstein paper's own algorithm, `adels_oamrls`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from torchident.data.record import Data
from torchident.errors import require_count
from torchident.models.base import Model
from torchident.models.fractional_hammerstein import FractionalHammerstein
from torchident.optim.adels import ADELS
from torchident.optim.oamrls import OAMRLS
from torchident.training.algorithm import Algorithm, Stage
from torchident.training.auxiliary import FractionalRegression
from torchident.training.objective import Objective
from torchident.training.settings import Settings, defaults_of

_GENERATIONS = 200  # the paper's


class AdelsThenOamrls(Algorithm):
    """One run of ADELS from a random population, then OAMRLS from its best member.

    `search_steps` limits ADELS, and the fit's `steps` limits OAMRLS.
    """

    suits = (FractionalHammerstein,)

    def options(self) -> dict[str, Any]:
        search = defaults_of(ADELS)
        return super().options() | {
            "population": search["population"],
            "search_steps": _GENERATIONS // search["generations"],
        }

    def starts(
        self, model: Model, records: Sequence[Data], settings: Settings, rng: np.random.Generator
    ) -> list[Model]:
        return [model]

    def stages(self, objective: Objective, seed: int, options: dict[str, Any]) -> list[Stage]:
        options = self.options() | options
        search = partial(
            Algorithm(ADELS).build,
            objective=objective,
            seed=seed,
            population=options.pop("population"),
            restart=False,
        )
        steps = require_count("search_steps", options.pop("search_steps"))
        problem, bounds = FractionalRegression(objective), objective.bounds
        return [
            Stage("search", search, steps),
            Stage(
                "oamrls",
                lambda theta: OAMRLS([theta], problem=problem, bounds=bounds, **options),
                objective.settings.steps,
            ),
        ]


ADELS_OAMRLS = AdelsThenOamrls(OAMRLS)
