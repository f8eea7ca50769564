"""Limited-memory BFGS."""

import math
from typing import NamedTuple

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import DivergenceError, require_count, require_number
from torchident.optim.base import FlatOptimizer, Interval
from torchident.optim.problem import Problem

_DECREASE, _FLATTENING = 1e-4, 0.9  # the constants of the strong Wolfe conditions
_MOST_TRIALS = 40
_PATIENCE = 5  # one slow iteration is common in a curved valley


class _Point(NamedTuple):
    length: float
    loss: float
    slope: float
    theta: Array
    gradient: Array


class LBFGS(FlatOptimizer):
    """Limited-memory BFGS with a strong Wolfe line search.

    Parameters pressed against a bound sit an iteration out, and the search follows the direction's
    projection onto the bounds.

    Args:
        iterations: how many make one step.
        history: how many past moves shape the direction.
        tolerance: stop when successive iterations each lower the loss by less than this fraction.
    """

    needs = "gradient"
    default_steps = 100

    def __init__(
        self,
        params: ParamsT,
        *,
        iterations: int = 20,
        history: int = 20,
        tolerance: float = 1e-10,
        bounds: Interval | None = None,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, problem=problem)
        self.iterations = require_count("iterations", iterations, 1)
        self.history = require_count("history", history, 1)
        self.tolerance = require_number("tolerance", tolerance, 0, 1)
        self.gradient = np.zeros(self.size)
        self.pairs: list[list[Array]] = []  # each a move and the change in gradient over it
        self.slow_iterations = 0

    def diagnostics(self) -> dict[str, float]:
        free = self.free(self.best, self.gradient)
        return {"gradient_norm": float(np.linalg.norm(self.gradient[free]))}

    def advance(self, problem: Problem) -> None:
        if self.steps == 0:
            loss, gradient = problem.gradient(self.best)
            if not (math.isfinite(loss) and np.isfinite(gradient).all()):
                raise DivergenceError(
                    "the loss or its gradient is not finite at the start: begin elsewhere"
                )
            self.offer(self.best, loss)
            self.gradient = gradient.copy()
        for _ in range(self.iterations):
            point = self._line_search(problem, self._direction())
            if point.length == 0 and self.pairs:
                self.pairs = []
                continue
            slow = self.best_loss - point.loss <= self.tolerance * abs(self.best_loss)
            self.slow_iterations = self.slow_iterations + 1 if slow else 0
            self.pairs.append([point.theta - self.best, point.gradient - self.gradient])
            del self.pairs[: -self.history]
            self.offer(point.theta, point.loss)
            self.gradient = point.gradient
            if point.length == 0 or self.slow_iterations >= _PATIENCE:
                self.stop_reason = "The loss no longer falls."
                return

    def _direction(self) -> Array:
        """The two-loop recursion, over the free parameters."""
        free = self.free(self.best, self.gradient)
        pairs = self.pairs if free.all() else [[s * free, y * free] for s, y in self.pairs]
        curved = [(s, y, sy) for s, y in pairs if (sy := s.dot(y)) > 0]
        direction = -self.gradient * free
        if not curved:
            return direction / (np.abs(direction).max() or 1.0)
        weights = []
        for s, y, sy in reversed(curved):
            weights.append(s.dot(direction) / sy)
            direction -= weights[-1] * y
        _, y, sy = curved[-1]
        direction *= sy / y.dot(y)
        for (s, y, sy), weight in zip(curved, reversed(weights), strict=True):
            direction += (weight - y.dot(direction) / sy) * s
        return direction

    def _line_search(self, problem: Problem, direction: Array) -> _Point:
        """A strong Wolfe point, or else the lowest one found, which may be the start."""

        def slope(theta: Array, gradient: Array) -> float:
            return float(gradient @ (direction * self.free(theta, -direction)))

        start = _Point(
            0.0, self.best_loss, slope(self.best, self.gradient), self.best, self.gradient
        )
        lowest, beyond, length = start, None, 1.0
        for _ in range(_MOST_TRIALS):
            theta = self.clip(start.theta + length * direction)
            if not -math.inf < start.slope < 0 or np.array_equal(theta, lowest.theta):
                break
            loss, gradient = problem.gradient(theta)
            point = _Point(length, loss, slope(theta, gradient), theta, gradient.copy())
            enough = start.loss + _DECREASE * float(start.gradient @ (theta - start.theta))
            if not (math.isfinite(loss + point.slope) and loss <= enough and loss < lowest.loss):
                beyond = point
            elif abs(point.slope) <= -_FLATTENING * start.slope:
                return point
            else:
                if point.slope * (length - lowest.length) > 0:
                    beyond = lowest
                lowest = point
            length = 4 * length if beyond is None else _interpolate(lowest, beyond)
        return lowest


def _interpolate(lowest: _Point, beyond: _Point) -> float:
    """The minimum of the parabola through both points, kept away from either."""
    width = beyond.length - lowest.length
    fall = -lowest.slope * width
    bend = beyond.loss - lowest.loss + fall
    fraction = fall / (2 * bend) if 0 < bend < math.inf else 0.0
    return lowest.length + width * min(max(fraction, 0.1), 0.9)
