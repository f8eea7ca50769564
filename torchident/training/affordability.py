"""Which models a search has the time for, and on how much of the data."""

import math
from typing import Any

from torchident.models import NARX, Volterra
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.models.loops import count_trained
from torchident.models.narx import SELECTING_ROWS

_MOST_WORK = 1e10  # multiplications in one J'J
_LITTLE_WORK = 4e9  # for which any number of parameters is allowed
_MOST_PARAMETERS, _MOST_WHEN_WIDE = 400, 800
_MOST_SELECTING = 2e10  # multiplications that choose a polynomial's terms
_LONGEST_WHOLE = 20_000  # samples, for a family that cannot train on excerpts


def affordable(model: Model, samples: int, wide: bool) -> bool:
    size, values = count_trained(model), samples * model.n_outputs
    if model.long_memory:
        return values * model.n_inputs <= _LONGEST_WHOLE
    if isinstance(model, NARX | Volterra) and model.max_terms:
        candidates = math.comb(model.n_regressors + model.degree, model.degree)
        rows = min(samples, SELECTING_ROWS) * model.n_outputs
        if candidates * model.max_terms * rows > _MOST_SELECTING:
            return False
    most = _MOST_WHEN_WIDE if wide else _MOST_PARAMETERS
    return size < values / 2 and (size < most or values * size**2 < _LITTLE_WORK)


def training_samples(model: Model, samples: int) -> int:
    """All of them, unless a model of this size would get through too few iterations."""
    if isinstance(model, Ensemble):
        members: Any = model.members
        return min(training_samples(member, samples) for member in members)
    most = _MOST_WORK / count_trained(model) ** 2 / model.n_outputs
    return samples if samples <= 1.5 * most else int(most)
