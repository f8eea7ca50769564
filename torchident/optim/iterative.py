"""What the iterative algorithms for a pseudolinear regression share.

J. Li and X. Li, Complexity 2018, doi:10.1155/2018/7353171.
"""

from typing import Protocol, TypedDict, cast

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_count, require_number
from torchident.optim.base import FlatOptimizer
from torchident.optim.problem import Problem

_CIRCLING = 0.25  # a path that ends within this share of its length from where it began


class Pseudolinear(Protocol):
    """Y = Phi c + noise for each output, where Phi holds hidden signals that depend on c itself.

    The coefficients c are (output, regressor). They need not be the vector that `loss` takes.
    """

    def loss(self, theta: Array) -> float: ...

    def coefficients(self, theta: Array) -> Array: ...

    def point(self, coefficients: Array) -> Array:
        """The inverse of `coefficients`."""

    def moments(self, coefficients: Array) -> tuple[Array, Array]:
        """Phi'Phi and Phi'Y for each output, with the hidden signals that these values give."""


class IterativeOptions(TypedDict, total=False):
    iterations: int
    shrink: float
    tolerance: float
    seed: int
    problem: Pseudolinear | None


class Iterative(FlatOptimizer):
    """Each iteration improves `estimate` on |Y - Phi c|, with Phi from the estimate before.

    A subclass writes `improve`, whose moves are in proportion to `stride`.

    Args:
        iterations: how many make one step.
        shrink: the factor on the stride after a step that went round in circles. Phi moves with
            the estimate, so long moves can circle for ever. With 1 the stride stays as it is.
        tolerance: stop when a step changes no coefficient by more than this.
    """

    needs = "moments"
    default_steps = 200

    def __init__(
        self,
        params: ParamsT,
        *,
        iterations: int = 50,
        shrink: float = 0.5,
        tolerance: float = 1e-5,
        seed: int = 0,
        problem: Pseudolinear | None = None,
    ) -> None:
        super().__init__(params, seed=seed, problem=cast(Problem, problem))
        self.iterations = require_count("iterations", iterations, 1)
        self.shrink = require_number("shrink", shrink, 0.01, 1)
        self.tolerance = require_number("tolerance", tolerance)
        self.estimate, self.stride = np.zeros(0), 1.0

    def improve(self, gram: Array, moment: Array) -> Array:
        """The next estimate, given Phi'Phi and Phi'Y."""
        raise NotImplementedError

    def diagnostics(self) -> dict[str, float]:
        return {"stride": self.stride}

    def advance(self, problem: Problem) -> None:
        regression = cast(Pseudolinear, problem)
        if self.steps == 0:
            self.estimate = regression.coefficients(self.best)
            self.offer(self.best, problem.loss(self.best))
        path = [self.estimate]
        for _ in range(self.iterations):
            gram, moment = regression.moments(self.estimate)
            if not (np.isfinite(gram).all() and np.isfinite(moment).all()):
                self.stop_reason = "The hidden signals diverged: take shorter moves, or use lm."
                return
            self.estimate = self.improve(gram, moment)
            path.append(self.estimate)
        theta = regression.point(self.estimate)
        self.offer(theta, problem.loss(theta))
        moves = np.diff(path, axis=0).reshape(self.iterations, -1)
        if np.linalg.norm(moves.sum(axis=0)) < _CIRCLING * np.linalg.norm(moves, axis=1).sum():
            self.stride *= self.shrink
        if self.settled(np.abs(moves).sum(axis=0).max()):
            self.stop_reason = "The parameters no longer change."

    def settled(self, change: float) -> bool:
        return change <= self.tolerance
