"""One start under Levenberg-Marquardt, outside Lightning so that several can run at once."""

import copy
import math
import time
from collections.abc import Sequence
from typing import Self

import torch

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.optim.lm import LM
from torchident.training.objective import Objective
from torchident.training.settings import Settings
from torchident.training.validation import Keeper, Validator, calibrate

WEIGHTS = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 0.0)  # of regularisation, in the order tried
_VALIDATE_EVERY = 4  # iterations
_PATIENCE = 5  # validations
_DOUBT_AGAIN = 3  # times less cost, after which the doubt of a warm-up is chosen anew


class Runner:
    """Without a validator it goes by the cost. It takes no step after `deadline`."""

    def __init__(
        self,
        model: Model,
        records: Sequence[Data],
        settings: Settings,
        weight: float,
        validator: Validator | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.model, self.validator, self.deadline = model, validator or Validator([], 0), deadline
        self.objective = Objective(model, records, settings, weight)
        self.pace = 0.0  # seconds of the latest iteration but the first, which may compile
        self._doubted_at = math.inf
        self._begin(self.objective.start)

    def _begin(self, theta: Array) -> None:
        self.keeper = Keeper(self.validator.slack, theta)
        self._lm: LM | None = None
        self._offer(theta, self.objective.loss(theta))

    def _offer(self, theta: Array, cost: float) -> None:
        cost = cost if math.isfinite(cost) else math.inf
        thorough = cost < self._doubted_at / _DOUBT_AGAIN
        self._doubted_at = cost if thorough else self._doubted_at
        self.keeper.offer(theta, cost, self.validator(self.objective, theta, cost, thorough))

    @property
    def finished(self) -> bool:
        stopped = self.keeper.waited >= _PATIENCE or bool(self._lm and self._lm.stop_reason)
        late = time.perf_counter() + self.pace > self.deadline
        return stopped or late or self.keeper.least_cost == math.inf

    @property
    def merit(self) -> float:
        """The error, raised by as much as its parameters would gain by chance."""
        samples = self.validator.count or self.objective.count
        return self.keeper.error * math.exp(min(self.objective.n_free / samples, 0.5))

    def advance(self, iterations: int) -> Self:
        objective = self.objective
        for done in range(1, iterations + 1):
            if self.finished:
                break
            if self._lm is None:
                theta = torch.tensor(self.keeper.theta)
                self._lm = LM([theta], tolerance=1e-5, bounds=objective.bounds, problem=objective)
            began = time.perf_counter()
            cost = self._lm.step()
            self.pace = time.perf_counter() - began if self._lm.steps > 1 else self.pace
            if done == iterations or done % _VALIDATE_EVERY == 0 or self.finished:
                self._offer(self._lm.best, cost)
        return self

    def relaxed(self, iterations: int) -> Self:
        """Lower the regularisation weight until two steps in a row have not helped."""
        best = latest = self.advance(iterations)
        if not (self.validator and len(self.objective.penalized)):
            return best
        for weight in [w for w in WEIGHTS if w < self.objective.regularization]:
            before, latest = latest, copy.copy(latest)
            latest.objective = copy.copy(before.objective)
            latest.objective.regularization = weight
            latest._begin(before.keeper.theta)
            if latest.advance(iterations).keeper.error < 0.99 * best.keeper.error:
                best = latest
            elif before is not best:
                break
        return best

    def kept_model(self) -> Model:
        calibrate(self.objective, self.keeper.theta)
        return self.model
