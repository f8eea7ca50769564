"""Recursive least squares."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch.optim.optimizer import ParamsT

from torchident import limits
from torchident.arrays import Array
from torchident.errors import DivergenceError, InputError, require_count, require_number
from torchident.optim.base import FlatOptimizer, Interval, interval
from torchident.optim.problem import Problem

THETA, DIAGONAL, CEILING, LOW, HIGH, ORIGIN, GAIN, SPREAD = range(8)  # rows of Estimate.vectors
VAGUE = 1e6  # a covariance that leaves everything to the data
_FAILURES = 4  # passes in a row


class Estimate:
    """The theta that minimises sum_t forgetting^(age of t) (y_t - row_t . theta)^2 / variance
    + |theta - start|^2 / covariance, kept up to date as samples come.

    Forgetting lets no parameter's conditional variance rise above its first `covariance`.
    A sample whose error is within `dead_zone` changes nothing. If the noise is within it too,
    (theta - truth)' P^-1 (theta - truth) never grows. `variance` and `dead_zone` are one number,
    or one for each output.
    """

    def __init__(
        self,
        start: Array,
        covariance: ArrayLike = VAGUE,
        forgetting: float = 1.0,
        dead_zone: ArrayLike = 0.0,
        bounds: Interval = (-np.inf, np.inf),
        variance: ArrayLike = 1.0,
    ) -> None:
        n = require_count("the number of parameters", len(start), 1, limits.DENSE_PARAMETERS)
        self.forgetting = require_number("forgetting", forgetting, 0.01, 1)
        self.noise = np.array(np.broadcast_arrays(variance, dead_zone), dtype=float).reshape(2, -1)
        self.factor, self.vectors = np.eye(n), np.zeros((SPREAD + 1, n))
        self.vectors[[LOW, HIGH]] = interval("bounds", bounds, n)
        self.vectors[THETA] = start
        self.vectors[[DIAGONAL, CEILING]] = covariance

    @property
    def theta(self) -> Array:
        return self.vectors[THETA]

    @property
    def covariance(self) -> Array:
        root = self.factor * np.sqrt(self.vectors[DIAGONAL])[:, None]
        return root.T @ root

    def update(self, rows: Array, targets: Array, origin: ArrayLike = 0.0) -> Array:
        """Take targets = rows @ (theta - origin) + noise, skipping NaN, and return what was
        predicted of each before it was seen. Targets are (sample,) or (sample, output)."""
        from torchident.optim.recursion import regress

        if np.shape(rows) != (*np.shape(targets), len(self.factor)):
            raise InputError(
                f"rows of shape {np.shape(rows)} do not suit {len(self.factor)} parameters and "
                f"targets of shape {np.shape(targets)}"
            )
        errors = np.require(targets[:, None] if targets.ndim == 1 else targets, float, ["C", "W"])
        rows = np.require(rows, float, ["C", "W"]).reshape(*errors.shape, len(self.factor))
        if (given := self.noise.shape[1]) not in (1, errors.shape[1]):
            raise InputError(f"dead_zone has {given} bounds for {errors.shape[1]} outputs")
        noise = np.broadcast_to(self.noise, (2, errors.shape[1])).copy()
        self.vectors[ORIGIN], predicted = origin, np.empty_like(errors)
        regress(self.vectors, self.factor, noise, self.forgetting, rows, errors, predicted)
        return predicted.reshape(targets.shape)

    def renew(self, values: Array) -> None:
        """Let the last parameters stand for new unknowns, which start at `values`."""
        own = slice(len(self.factor) - len(values), None)
        self.factor[:, own] = np.eye(len(self.factor))[:, own]
        self.vectors[THETA, own], self.vectors[DIAGONAL, own] = values, self.vectors[CEILING, own]


class RLS(FlatOptimizer):
    """A step is one pass of `Estimate` over the residuals, in their order, from the best point.

    Residuals that are linear in the parameters need one pass. For others the covariance acts as
    a trust region: it widens after a pass that lowers the loss, and narrows after one that fails.
    With forgetting or a dead zone, which do not minimise the loss, the first finite pass is final.

    Args:
        forgetting: the factor by which a sample's weight falls at each later sample.
        dead_zone: a bound on the noise, for all outputs or for each.
        covariance: the first variance of each parameter, relative to the noise's. By default
            1e6, or 1 where a model is not linear in its parameters.
        tolerance: stop when two passes in a row lower the loss by less than this fraction.
    """

    needs = "linearize"
    default_steps = 40

    def __init__(
        self,
        params: ParamsT,
        *,
        forgetting: float = 1.0,
        dead_zone: float | list[float] = 0.0,
        covariance: float | None = None,
        tolerance: float = 1e-3,
        bounds: Interval | None = None,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, problem=problem)
        self.forgetting = require_number("forgetting", forgetting, 0.01, 1)
        self.dead_zone = dead_zones(dead_zone)
        self.covariance = first_covariance(covariance, VAGUE)
        self.tolerance = require_number("tolerance", tolerance, 0, 1)
        self.one_pass = self.forgetting < 1 or bool(self.dead_zone.any())
        self.idle = 0  # passes in a row that gained little or nothing; a little counts twice

    def sweep(self, problem: Any) -> Array:
        """The parameters after one pass from `best`."""
        residuals, jacobian = problem.linearize(self.best)
        bounds = self.low, self.high
        estimate = Estimate(self.best, self.covariance, self.forgetting, self.dead_zone, bounds)
        estimate.update(jacobian, -residuals, self.best)
        return estimate.theta

    def advance(self, problem: Problem) -> None:
        if self.steps == 0:
            self.offer(self.best, problem.loss(self.best))
        theta, before = self.sweep(problem), self.best_loss
        loss = problem.loss(theta) if np.isfinite(theta).all() else math.inf
        if self.one_pass and math.isfinite(loss):
            self.best, self.best_loss = theta.copy(), loss
            self.stop_reason = "Every sample has been used once."
            return
        self.offer(theta, loss)
        self.covariance = min(self.covariance * (10 if loss < before else 0.03), 1e12)
        gained = loss < before * (1 - self.tolerance)
        self.idle = 0 if gained else self.idle + 1 + (loss < before * (1 + self.tolerance))
        if self.idle >= _FAILURES and self.best_loss == math.inf:
            raise DivergenceError("every pass of RLS diverged: begin at a point with a finite loss")
        if self.idle >= _FAILURES:
            self.stop_reason = "Further passes no longer lower the loss."

    def diagnostics(self) -> dict[str, float]:
        return {"covariance": self.covariance}


def dead_zones(option: Any) -> Array:
    """The option dead_zone, as an array."""
    given = option if isinstance(option, list | tuple | np.ndarray) else [option]
    return np.array([require_number("dead_zone", bound) for bound in given])


def first_covariance(option: float | None, default: float) -> float:
    return default if option is None else require_number("covariance", option, 1e-30, 1e30)
