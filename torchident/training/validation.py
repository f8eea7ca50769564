"""The error on data that the fit does not see, and the choice of the point to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from torchident.analysis.scores import warmup_of
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.ensemble import Ensemble
from torchident.models.loops import signals, stream
from torchident.models.state import Visit, choose_doubt, estimate_state
from torchident.scan.compiled import CompiledCell
from torchident.training.objective import Objective

_EXACT = 1e-20  # a mean square below which errors differ only by rounding
_AHEAD = 512  # samples over which an estimated state is judged
_PROGRESS = 1e-3


def calibrate(objective: Objective, theta: Array) -> None:
    """Give the model these parameters, and what state estimation needs to know of their run."""
    objective.assign(theta)
    model, c = objective.model, objective.model.calibration
    errors, visits = [], objective.visited(theta)
    for window in objective.windows[:: max(1, len(objective.windows) // 16)]:
        u, y = signals(window.stream[: _AHEAD * 8], model.n_inputs)
        x0 = objective.first_state(theta, window)[: model.n_states]
        errors.append(
            np.where(
                np.isnan(y),
                np.nan,
                np.nan_to_num(objective.free_run.outputs(x0, u) - y, nan=np.inf),
            )
        )
    with np.errstate(all="ignore"):
        squares = np.concatenate(errors) ** 2
        rmse = np.sqrt(np.nansum(squares, axis=0) / (~np.isnan(squares)).sum(axis=0)) * c.y_scale
        c.error, c.states = (
            np.fmin(rmse, c.y_spread),
            np.array([x for x, _ in visits]) if visits else None,
        )
        if visits and isinstance(objective.cell, CompiledCell) and not isinstance(model, Ensemble):
            trials = [Visit(x, *signals(rest[:_AHEAD], model.n_inputs)) for x, rest in visits[::10]]
            c.doubt = choose_doubt(model, objective.free_run, trials, objective.settings.warmup)


class Errors(NamedTuple):
    """The objective's criterion without its penalty, each record run from its warm-up."""

    validation: float
    training: float


class Validator:
    """Judges a point as users will run it. The cost does not: its first states are fitted to the
    whole record, and may hide a drift or a divergence. `records` are in the model's units."""

    def __init__(self, records: Sequence[Data], warmup: int) -> None:
        self.warmup = warmup
        self.streams = [stream(record.u, record.y) for record in records]
        self.count = sum(int((~np.isnan(r.y[warmup_of(r, warmup) :])).sum()) for r in records)

    def __bool__(self) -> bool:
        return self.count > 0

    def __call__(self, objective: Objective, theta: Array, cost: float) -> Errors:
        """Without records, both errors are the cost. With them, it leaves the model at theta."""
        if not self or cost == math.inf:
            return Errors(cost, cost)
        calibrate(objective, theta)
        windows = objective.windows[:: max(1, len(objective.windows) // 16)]
        training = cost - float(objective.penalty(theta))
        if len(theta) > objective.n_free:
            training = self._error(objective, theta, [window.stream for window in windows])
        return Errors(self._error(objective, theta, self.streams), training)

    def _error(self, objective: Objective, theta: Array, streams: Sequence[Array]) -> float:
        model, p, total, count = objective.model, objective.parameters(theta), 0.0, 0
        for whole in streams:
            first, x0 = warmup_of(whole, self.warmup), np.zeros((1, objective.loops.n_states))
            warmup = signals(whole[:first], model.n_inputs)
            x0[0, : model.n_states] = estimate_state(model, objective.free_run, *warmup)
            errors = objective.cell.simulate(p, x0, whole[None]).y[0, first:]
            total += np.vdot(errors, errors)
            count += int(whole[first:, -model.n_outputs :].sum())
        return float(total / max(count, 1)) + _EXACT if np.isfinite(total) else math.inf

    @property
    def slack(self) -> float:
        """The factor within which two errors may differ by the chance of so few samples."""
        return 1 + 1 / math.sqrt(self.count) if self else math.inf


def blended(validation: float, training: float) -> float:
    """Two mean squares, weighted much as in the .632 bootstrap.

    A short validation record can flatter a model that fails on the rest of the data.
    """
    return (2 * validation + training) / 3


@dataclass
class Keeper:
    """Keeps the latest point whose blended error is within `slack` of the least so far.

    The least itself would often be a point that had not converged, and was merely lucky.
    """

    slack: float
    theta: Array
    cost: float = math.inf
    error: float = math.inf  # blended
    least_error: float = math.inf
    least_cost: float = math.inf
    waited: int = 0  # steps that lowered the cost but not the blended error

    def offer(self, theta: Array, cost: float, errors: Errors) -> None:
        error, first = blended(*errors), self.least_error == math.inf
        if first or error < self.least_error * (1 - _PROGRESS):
            self.waited = 0
        elif cost < self.least_cost:
            self.waited += 1
        self.least_error, self.least_cost = min(self.least_error, error), min(self.least_cost, cost)
        if first or error <= self.least_error * self.slack:
            self.theta, self.cost, self.error = theta.copy(), cost, error
