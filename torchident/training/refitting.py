"""The last few iterations of a fit, on the validation data too."""

import copy
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.scan.threads import all_of
from torchident.training.objective import Objective
from torchident.training.runner import Runner
from torchident.training.settings import Settings
from torchident.training.validation import Validator, calibrate

ITERATIONS = 12  # with nothing left to validate on, many more could overfit


def refit(
    objective: Objective, theta: Array, records: Sequence[Data], deadline: float
) -> tuple[Objective, Array] | None:
    """The refitted model's objective and point; None if it is worse on `records`, or too late."""
    calibrate(objective, theta)
    model, settings, weight = objective.model, objective.settings, objective.regularization
    if isinstance(model, Ensemble):
        pairs = zip(model.members, model.penalties, strict=True)
        runners = all_of([partial(_refitted, *pair, records, settings, deadline) for pair in pairs])
        if not any(runners):
            return None
        members: Any = [
            old if new is None else new.kept_model()
            for old, new in zip(model.members, runners, strict=True)
        ]
        average = Ensemble(members, model.penalties, model.median)
        joint = Objective(average, records, settings, weight)
        return joint, joint.start
    runner = _refitted(model, weight, records, settings, deadline)
    return None if runner is None else (runner.objective, runner.keeper.theta)


def _refitted(
    model: Model, weight: float, records: Sequence[Data], settings: Settings, deadline: float
) -> Runner | None:
    """Judged on the same records, but from their warm-up, as users will run it."""
    if time.perf_counter() > deadline:
        return None
    validator = Validator(records, settings.warmup)
    runner = Runner(copy.deepcopy(model), records, settings, weight, validator, deadline)
    runner.advance(ITERATIONS)
    before = Objective(model, records, settings)
    error = validator.error(before, before.start) * validator.handicap(before)
    return runner if runner.keeper.error <= error * validator.slack else None
