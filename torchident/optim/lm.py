"""Levenberg-Marquardt."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from torch.optim.optimizer import ParamsT

from torchident import limits
from torchident.arrays import Array
from torchident.errors import DivergenceError, require_count, require_number
from torchident.optim.base import FlatOptimizer, Interval
from torchident.optim.problem import NormalEquations, Problem

_LEAST_DAMPING, _MOST_DAMPING = 1e-20, 1e20
_ROUNDING = float(np.finfo(float).eps)


class _Trial(NamedTuple):
    theta: Array
    loss: float
    promised: float  # the decrease that the Gauss-Newton model predicts


class LM(FlatOptimizer):
    """Least squares by Levenberg-Marquardt, one Jacobian a step.

    A move d solves (J'J + damping D) d = -J'r, with Marquardt's diagonal D. A Jacobian costs many
    losses, so each step tries several dampings on it, and then extends the best move. Between steps
    the damping follows Nielsen's rule.

    Args:
        damping: its first value.
        tolerance: stop when a step lowers the loss by less than this fraction.
    """

    needs = "normal_equations"
    default_steps = 200

    def __init__(
        self,
        params: ParamsT,
        *,
        damping: float = 1e-3,
        tolerance: float = 1e-8,
        bounds: Interval | None = None,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, problem=problem)
        require_count("the number of parameters for LM", self.size, 1, limits.DENSE_PARAMETERS)
        self.damping = require_number("damping", damping, _LEAST_DAMPING, _MOST_DAMPING)
        self.tolerance = require_number("tolerance", tolerance, 0, 1)

    def diagnostics(self) -> dict[str, float]:
        return {"damping": self.damping}

    def advance(self, problem: Problem) -> None:
        origin = self.best
        model = problem.normal_equations(origin)
        if self.steps == 0:
            if not math.isfinite(model.loss):
                raise DivergenceError("the loss is not finite at the start: begin elsewhere")
            self.offer(origin, model.loss)
        if not (np.isfinite(model.hessian).all() and np.isfinite(model.gradient).all()):
            self.stop_reason = "The Jacobian is not finite: try another start, or pso."
            return
        enough = self.best_loss * (1 - self.tolerance)
        diagonal = model.hessian.diagonal()
        # Without a floor, a parameter that hardly matters yet would be thrown far away.
        floor = self.best_loss / np.maximum(origin**2, 1)
        self._search_damping(problem, model, origin, np.maximum(diagonal, floor))
        if self.best_loss >= enough:
            self._sweep_damping(problem, model, origin)
        if self.best_loss >= enough:
            self.stop_reason = "The loss no longer falls."
            return
        self._extend(problem, self.best - origin)

    def _search_damping(
        self, problem: Problem, model: NormalEquations, origin: Array, scale: Array
    ) -> None:
        """Raise the damping until a move succeeds, or, where the model holds, lower it."""
        before, growth = self.best_loss, 2.0
        while not (trial := self._try(problem, model, origin, self.damping * scale)).loss < before:
            if 0 <= trial.promised <= _ROUNDING * before or self.damping >= _MOST_DAMPING:
                return
            self.damping *= growth
            growth *= 2
        if growth == 2 and before - trial.loss > 0.9 * trial.promised:
            while self.damping > _LEAST_DAMPING:
                bolder = self._try(problem, model, origin, self.damping / 3 * scale)
                if not bolder.loss < trial.loss - 1e-3 * min(trial.loss, before - trial.loss):
                    break
                trial, self.damping = bolder, self.damping / 3
        ratio = min((before - trial.loss) / trial.promised, 1.0)
        self.damping = max(self.damping * max(1 / 3, 1 - (2 * ratio - 1) ** 3), _LEAST_DAMPING)

    def _sweep_damping(self, problem: Problem, model: NormalEquations, origin: Array) -> None:
        """Before giving up, make sure that neither the damping nor its scale is to blame."""
        diagonal = model.hessian.diagonal()
        for damping in (1e-15, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
            before = self.best_loss
            if self._try(problem, model, origin, damping * diagonal).loss < before:
                self.damping = damping

    def _try(
        self, problem: Problem, model: NormalEquations, origin: Array, penalty: Array
    ) -> _Trial:
        theta = self._solve(model, origin, penalty)
        move = theta - origin
        promised = -float(move @ (2 * model.gradient + model.hessian @ move))
        loss = problem.loss(theta) if 0 < promised < math.inf else math.inf
        self.offer(theta, loss)
        return _Trial(theta, loss, promised)

    def _solve(self, model: NormalEquations, origin: Array, penalty: Array) -> Array:
        """The damped model's minimum; parameters that would cross a bound are held on it.

        It is NaN where the damping is too small to make the matrix positive definite.
        """
        free = self.free(origin, model.gradient) & (model.hessian.diagonal() > 0)
        theta, gradient = origin.copy(), model.gradient
        while free.any():
            matrix = model.hessian.copy() if free.all() else model.hessian[np.ix_(free, free)]
            matrix.flat[:: len(matrix) + 1] += penalty[free]
            _, move, failed = dposv(matrix.T, -gradient[free], lower=True, overwrite_a=True)
            if failed or not np.isfinite(move).all():
                return np.full_like(origin, np.nan)
            theta[free] = origin[free] + move
            inside = self.clip(theta)
            crossed = inside != theta
            if not crossed.any():
                break
            free &= ~crossed
            theta = np.where(free, origin, inside)
            gradient = model.gradient + model.hessian @ (theta - origin)
        return theta

    def _extend(self, problem: Problem, move: Array) -> None:
        """Go on along a move, in growing strides, while the loss falls."""
        for stride in (0.5, 1, 2, 4, 8, 16):
            before, theta = self.best_loss, self.clip(self.best + stride * move)
            self.offer(theta, problem.loss(theta))
            if self.best_loss == before:
                return
