"""Over-parameterised auxiliary-model RLS, in turn with steepest descent on an order.

Q. Jin and others, Mathematical Problems in Engineering 2021, article 6629820.
"""

from typing import Protocol, cast

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_count, require_number
from torchident.optim.base import FlatOptimizer, Interval
from torchident.optim.problem import Problem
from torchident.optim.rls import Estimate

_HALVINGS = 20


class Overparameterised(Protocol):
    """A loss whose model is a regression once the parameter at the index `order` is given."""

    order: int

    def loss(self, theta: Array) -> float: ...

    def gradient(self, theta: Array) -> tuple[float, Array]: ...

    def regression(self, theta: Array) -> tuple[Array, Array, Array]:
        """For each output: theta's coefficients, the regressors (time, coefficient) that its
        auxiliary model gives, and the targets."""

    def point(self, coefficients: Array, theta: Array) -> Array:
        """theta, with the parameters that come nearest to these coefficients."""


class OAMRLS(FlatOptimizer):
    """An iteration is a pass of RLS over the regression, then order -= rate dloss/dorder.

    The rate is halved until the loss falls, and doubled for the next iteration.

    Args:
        iterations: how many make one step.
        tolerance: stop when a step changes the loss by less than this fraction.
    """

    needs = "regression"
    default_steps = 50

    def __init__(
        self,
        params: ParamsT,
        *,
        iterations: int = 20,
        tolerance: float = 1e-5,
        bounds: Interval | None = None,
        problem: Overparameterised | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, problem=cast(Problem, problem))
        self.iterations = require_count("iterations", iterations, 1)
        self.tolerance = require_number("tolerance", tolerance, 0, 1)
        self.theta, self.loss, self.rate = self.best, self.best_loss, 1.0

    def advance(self, problem: Problem) -> None:
        model = cast(Overparameterised, problem)
        if self.steps == 0:
            self.theta, self.loss = self.best, model.loss(self.best)
            self.offer(self.theta, self.loss)
        before = self.loss
        for _ in range(self.iterations):
            coefficients, regressors, targets = model.regression(self.theta)
            for own, rows, y in zip(coefficients, regressors, targets, strict=True):
                estimate = Estimate(own)
                estimate.update(rows, y)
                own[:] = estimate.theta
            if not np.isfinite(coefficients).all():
                self.stop_reason = "The auxiliary model diverged: use lm."
                return
            self.theta = model.point(coefficients, self.theta)
            self._descend(model)
            self.offer(self.theta, self.loss)
        if abs(self.loss - before) <= self.tolerance * before:
            self.stop_reason = "The loss no longer changes."

    def _descend(self, model: Overparameterised) -> None:
        self.loss, gradient = model.gradient(self.theta)
        slope, trial = gradient[model.order], self.theta.copy()
        for rate in self.rate * 0.5 ** np.arange(_HALVINGS):
            trial[model.order] = self.theta[model.order] - rate * slope
            trial = self.clip(trial)
            if (loss := model.loss(trial)) < self.loss:
                self.theta, self.loss, self.rate = trial, loss, 2 * rate
                return
