"""What population methods share: drawing members, non-finite costs, restarts and stopping."""

import math
from typing import TypedDict

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident import limits
from torchident.arrays import Array
from torchident.errors import DivergenceError, InputError, require_count, require_number
from torchident.optim.base import FlatOptimizer, Interval, interval
from torchident.optim.problem import Problem

_MOST_DRAWS = 50  # whole populations drawn in search of one finite cost
_MOST_AXES = 200  # parameters, past which principal axes cost more than they give
_CHECK_EVERY = 5  # generations
_AXES_LIFE = 4  # generations, with few parameters
_SAME_POINT, _RUNAWAY = 1e-6, 1e30  # distances, in widths of the box


class PopulationOptions(TypedDict, total=False):
    """The options that every population method passes on to `PopulationOptimizer`."""

    generations: int
    restart: bool
    restarts: int
    tolerance: float
    patience: int
    keep_start: bool
    box: Interval | None
    bounds: Interval | None
    seed: int
    problem: Problem | None


class PopulationOptimizer(FlatOptimizer):
    """A search by `members` (population, parameters) with `costs` (population,).

    A subclass writes `propose`, and may replace `select` and `reset`. A cost that is not finite
    counts as infinite. A run that stalls is followed by an independent one, until two agree on the
    best cost.

    Args:
        population: the number of members.
        generations: how many make one step. Each is one call of `losses`.
        restart: whether a stalled run is followed by another.
        restarts: the most runs after the first.
        tolerance: a run has stalled when half of its members' costs are within this fraction of
            its best, or when `patience` generations have lowered neither its best nor its
            median by this fraction.
        keep_start: whether the start is a member of the first population.
        box: the finite region (low, high) where members are drawn. They may leave it, but never
            the bounds. By default the bounds where finite, and else a region around the start.
    """

    needs = "losses"
    default_steps = 100

    def __init__(
        self,
        params: ParamsT,
        *,
        population: int,
        generations: int = 20,
        restart: bool = True,
        restarts: int = 8,
        tolerance: float = 1e-5,
        patience: int = 60,
        keep_start: bool = True,
        box: Interval | None = None,
        bounds: Interval | None = None,
        seed: int = 0,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, seed=seed, problem=problem)
        self.population = require_count("population", population, 4, limits.POPULATION)
        require_count(
            "population times parameters", self.population * self.size, 1, limits.POPULATION_VALUES
        )
        self.generations = require_count("generations", generations, 1)
        self.restarts = require_count("restarts", restarts) if restart else 0
        self.tolerance = require_number("tolerance", tolerance, 0, 1)
        self.patience = require_count("patience", patience, 1)
        self.keep_start = keep_start
        self.corner, self.width = self._box(box)
        self.unit = np.where(self.width > 0, self.width, 1.0)
        self.scatter = self.axes = np.zeros((1, 1))
        self.members = np.empty((0, self.size))
        self.costs = np.empty(0)
        self.stalled = True  # so that the first generation draws members
        self.runs = 0
        self.age = 0  # generations of this run
        self.milestones = [math.inf] * 2  # its best and median costs when one last really fell
        self.milestone_age = 0
        self.record, self.record_cost = self.best, math.inf  # the best of the finished runs

    def propose(self) -> Array:
        """The candidates of the next generation, one a row. They are then clipped to the bounds."""
        raise NotImplementedError

    def select(self, candidates: Array, costs: Array) -> None:
        """Update `members` and `costs`: by default each candidate competes with its own parent."""
        better = costs <= self.costs
        np.copyto(self.members, candidates, where=better[:, None])
        np.copyto(self.costs, costs, where=better)

    def reset(self) -> None:
        """Set the algorithm's own state for a run whose members have just been drawn."""

    def draw(self, count: int) -> Array:
        """Uniform points of the box."""
        return self.clip(self.corner + self.width * self.rng.random((count, self.size)))

    def leaders(self, share: float) -> Array:
        """For each member a random one from the best `share` of the population."""
        ranks = self.rng.random(self.population) * (share * self.population)
        return self.members.take(self.costs.argsort()[ranks.astype(int)], axis=0)

    def stretch(self, moves: Array, weights: Array) -> Array:
        """Scale moves (..., population, parameters) by weights of that shape, one for each axis.

        Most rows use the principal axes of the better members, and so follow a valley in any
        direction. The rest use the parameters' own axes, which suit separable costs.
        """
        stretched = moves * weights
        if self.size > _MOST_AXES:
            return stretched
        if self.age % _AXES_LIFE == 0:
            good = self.members[self._better_half()]
            centred = (good - good.mean(axis=0)) / self.unit
            # With many parameters, one generation is too small a sample.
            memory = max(1 - 0.2 * len(good) / self.size, 0) if self.age else 0
            self.scatter = memory * self.scatter + centred.T @ centred
        if self.age % (_AXES_LIFE * (1 + self.size // 32)) == 0:
            self.axes = np.ascontiguousarray(np.linalg.eigh(self.scatter)[1])
        rows = np.s_[..., self.population // 4 :, :]
        along_axes = moves[rows] / self.unit @ self.axes
        stretched[rows] = (along_axes * weights[rows]) @ self.axes.T * self.unit
        return stretched

    def diagnostics(self) -> dict[str, float]:
        """The members' standard deviation as a fraction of the box, and the restarts so far."""
        spread = (self.members.std(axis=0) / self.unit).mean() if self.runs else 0.0
        return {"spread": float(spread), "restarts": float(max(self.runs - 1, 0))}

    def advance(self, problem: Problem) -> None:
        for _ in range(self.generations):
            if self.stalled:
                self._begin_run(problem)
                continue
            candidates = self.clip(self.propose())
            self.select(candidates, self._evaluate(problem, candidates))
            self.age += 1
            self.stalled = self.age % _CHECK_EVERY == 0 and self._has_stalled()
            if self.stalled:
                self._end_run()
                if self.stop_reason:
                    return

    def _box(self, box: Interval | None) -> tuple[Array, Array]:
        if box is None:
            start = self.clip(self.best)
            reach = 2 * np.maximum(np.abs(start), 1)
            box = (
                np.where(np.isfinite(self.low), self.low, start - reach),
                np.where(np.isfinite(self.high), self.high, start + reach),
            )
        low, high = interval("box", box, self.size)
        if np.any((high < self.low) | (low > self.high)):
            raise InputError("box must overlap the bounds")
        low, high = self.clip(low), self.clip(high)
        if not np.isfinite(high - low).all():
            raise InputError("box must be finite, and so must the start")
        return low, high - low

    def _evaluate(self, problem: Problem, candidates: Array) -> Array:
        costs = problem.losses(candidates)
        costs = np.where(np.isfinite(costs), costs, np.inf)
        leader = costs.argmin()
        self.offer(candidates[leader], costs[leader])
        return costs

    def _begin_run(self, problem: Problem) -> None:
        for _ in range(_MOST_DRAWS):
            self.members = self.draw(self.population)
            if self.keep_start and self.runs == 0:
                self.members[0] = self.best
            self.costs = self._evaluate(problem, self.members)
            if self.costs.min() < math.inf:
                break
        if self.best_loss == math.inf:
            raise DivergenceError(
                f"no finite candidate among {_MOST_DRAWS * self.population:,}: "
                "narrow the box or the bounds, or begin at a point with a finite loss"
            )
        self.runs += 1
        self.stalled = False
        self.age, self.milestones, self.milestone_age = 0, [math.inf] * 2, 0
        self.reset()

    def _has_stalled(self) -> bool:
        good = self._better_half()
        least, median = self.costs[good[[0, -1]]].tolist()
        margin = self.tolerance * abs(least)
        if least + margin < self.milestones[0] or median + margin < self.milestones[1]:
            self.milestones, self.milestone_age = [least, median], self.age
        # Costs that tend to zero never agree to a fraction, but their members meet.
        extent = float((np.ptp(self.members[good], axis=0) / self.unit).max())
        return (
            median - least <= margin
            or not 1e-3 * _SAME_POINT < extent < _RUNAWAY
            or self.age - self.milestone_age >= self.patience
        )

    def _better_half(self) -> np.ndarray:
        return self.costs.argsort()[: self.population // 2 + 1]

    def _end_run(self) -> None:
        leader = self.costs.argmin()
        theta, cost = self.members[leader], float(self.costs[leader])
        same_cost = abs(cost - self.record_cost) <= 10 * self.tolerance * abs(self.best_loss)
        same_point = (np.abs(theta - self.record) / self.unit).max() < _SAME_POINT
        if self.runs > 1 and (same_cost or same_point):
            self.stop_reason = "Two independent runs agree on the best cost."
        elif self.restarts == 0:
            self.stop_reason = "The search has stalled: restarts may find a lower cost."
        elif self.runs > self.restarts:
            self.stop_reason = (
                f"None of {self.restarts} restarts confirmed the best cost: "
                "raise restarts or population."
            )
        if cost < self.record_cost:
            self.record, self.record_cost = theta.copy(), cost
