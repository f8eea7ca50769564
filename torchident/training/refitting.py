"""The last few iterations of a fit, on the validation data too."""

import copy
from collections.abc import Sequence
from functools import partial

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.scan.threads import all_of
from torchident.training.objective import Objective
from torchident.training.race import averaged
from torchident.training.runner import Runner
from torchident.training.settings import Settings
from torchident.training.validation import Validator, calibrate

ITERATIONS = 12  # with nothing left to validate on, many more could overfit


def refit(objective: Objective, theta: Array, records: Sequence[Data]) -> tuple[Objective, Array]:
    calibrate(objective, theta)
    model, settings, weight = objective.model, objective.settings, objective.regularization
    if not isinstance(model, Ensemble):
        runner = _refitted(model, weight, records, settings)
        return runner.objective, runner.keeper.theta
    pairs = zip(model.members, model.penalties, strict=True)
    members = all_of([partial(_refitted, *pair, records, settings) for pair in pairs])
    joint = Objective(averaged(members), records, settings, weight)
    return joint, joint.start


def _refitted(model: Model, weight: float, records: Sequence[Data], settings: Settings) -> Runner:
    """Judged on the same records, but from their warm-up, as users will run it."""
    validator = Validator(records, settings.warmup)
    return Runner(copy.deepcopy(model), records, settings, weight, validator).advance(ITERATIONS)
