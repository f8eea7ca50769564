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
from torchident.training.stress import has_polynomial_feedback, runs_off, stressing_input

_EXACT = 1e-20  # a mean square below which errors differ only by rounding
_LOOKED_AT = 4096  # samples of a record, at most, that calibrate a model
_PROGRESS = 1e-3
_FRAGILE = 4.0  # times the mean square, for a polynomial that may diverge on the next record


def calibrate(objective: Objective, theta: Array, thorough: bool = True) -> None:
    """Give the model these parameters, and what state estimation needs to know of their run.

    Unless `thorough`, its doubt stays as it was: that changes slowly, and takes long to choose.
    """
    objective.assign(theta)
    model, c, visits = objective.model, objective.model.calibration, objective.visited(theta)
    c.states = np.array([state for state, _ in visits]) if visits else None
    with np.errstate(all="ignore"):
        c.error = np.fmin(_free_run_error(objective, theta), c.y_spread)
        single = isinstance(objective.cell, CompiledCell) and not isinstance(model, Ensemble)
        if thorough and visits and single:
            ahead = min(max(objective.count // 8, 256), _LOOKED_AT)
            trials = [Visit(x, *signals(rest[:ahead], model.n_inputs)) for x, rest in visits[::12]]
            c.doubt = choose_doubt(model, objective.free_run, trials, objective.settings.warmup)


def _free_run_error(objective: Objective, theta: Array) -> Array:
    """Each output's RMSE in physical units, on the first samples of the training records."""
    model, squares, counts = objective.model, 0.0, 0
    for window in objective.some_windows:
        u, y = signals(window.stream[:_LOOKED_AT], model.n_inputs)
        simulated = objective.free_run.outputs(
            objective.first_state(theta, window)[: model.n_states], u
        )
        squares += np.square(simulated - y).sum(axis=0, where=~np.isnan(y))
        counts += np.sum(~np.isnan(y), axis=0)
    return np.sqrt(np.divide(squares, counts)) * model.calibration.y_scale


class Errors(NamedTuple):
    """The objective's criterion without its penalty, each record run from its warm-up."""

    validation: float
    training: float
    handicap: float = 1.0


class Validator:
    """Judges a point as users will run it. The cost does not: its first states are fitted to the
    whole record, and may hide a drift or a divergence. `records` are in the model's units."""

    def __init__(self, records: Sequence[Data], warmup: int) -> None:
        self.warmup = warmup
        self._stress: Array | None = None
        self.streams = [stream(record.u, record.y) for record in records]
        self.count = sum(int((~np.isnan(r.y[warmup_of(r, warmup) :])).sum()) for r in records)

    def __bool__(self) -> bool:
        return self.count > 0

    def __call__(
        self, objective: Objective, theta: Array, cost: float, thorough: bool = True
    ) -> Errors:
        """Without records, both errors are the cost. With them, it leaves the model at theta."""
        if not self or cost == math.inf:
            return Errors(cost, cost)
        calibrate(objective, theta, thorough)
        training = cost - float(objective.penalty(theta))
        if len(theta) > objective.n_free:
            training = self.error(
                objective, theta, [window.stream for window in objective.some_windows]
            )
        return Errors(self.error(objective, theta), training, self.handicap(objective))

    def handicap(self, objective: Objective) -> float:
        """What the calibrated model must win by. Validation data is too short to show that."""
        if not has_polynomial_feedback(objective.model):
            return 1.0
        if self._stress is None:
            self._stress = stressing_input(objective.records)
        return _FRAGILE if runs_off(objective.model, objective.free_run, self._stress) else 1.0

    def error(self, objective: Objective, theta: Array, streams: Sequence[Array] = ()) -> float:
        """On its records or other streams, for a model that is calibrated at theta."""
        model, p, total, count = objective.model, objective.parameters(theta), 0.0, 0
        for whole in streams or self.streams:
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
        error = blended(errors.validation, errors.training) * errors.handicap
        first = self.least_error == math.inf
        if first or error < self.least_error * (1 - _PROGRESS):
            self.waited = 0
        elif cost < self.least_cost:
            self.waited += 1
        self.least_error, self.least_cost = min(self.least_error, error), min(self.least_cost, cost)
        if first or error <= self.least_error * self.slack:
            self.theta, self.cost, self.error = theta.copy(), cost, error
