"""From a model and its data to one start: the model's own starts compete on validation data."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from torchident import limits
from torchident.data.record import Data
from torchident.errors import InputError
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.models.loops import count_trained
from torchident.scan.threads import all_of
from torchident.training.runner import WEIGHTS, Runner
from torchident.training.settings import Settings
from torchident.training.validation import Validator

_FIRST_ROUND = 6  # iterations; each later round is longer by as much, for half as many runners
_HEAT = 4  # iterations in each of two qualifying rounds
_SWINGS = 100  # times as long as the outputs take to change by their own size: the least excerpt
_MOST_SAMPLES = 50_000
_MOST_WORK = 5e8  # multiplications in a runner's J'J
_MEMBER = 80  # iterations for a member of an ensemble
_UNTRIED_WEIGHT = 1e-6  # for "auto", where nothing is there to choose it


class Effort(NamedTuple):
    samples: int = 16_000  # that a race trains on
    iterations: int = 20  # for each regularisation weight, and for a simpler model
    deadline: float = math.inf
    finalists: int | None = None  # of starts of one size, the most that are validated


_FULL = Effort()


def draw_starts(
    model: Model,
    records: Sequence[Data],
    draws: int,
    rng: np.random.Generator,
    effort: Effort = _FULL,
) -> list[Model]:
    if (simpler := model.simpler()) is not None:
        simpler.calibration = copy.copy(model.calibration)
        race = Race(records, [], Settings(focus=simpler.focus), simpler, effort)
        (winner,) = race.run(draw_starts(simpler, records, draws, rng, effort), 0.0)
        best = winner.advance(effort.iterations).kept_model()
        return [copy.deepcopy(start) for start in copy.deepcopy(model).starts_from(best, records)]
    starts = []
    for draw in range(draws):
        fresh = copy.deepcopy(model)
        if draw and type(model).starts is Model.starts:
            fresh.redraw(rng)
        for start in fresh.starts(records, rng):
            starts.append(copy.deepcopy(start))
            if time.perf_counter() > effort.deadline:
                return starts
    if not starts:
        raise InputError(f"{type(model).__name__}.starts yielded no start")
    return starts


def choose_start(
    starts: list[Model],
    records: Sequence[Data],
    validation: Sequence[Data],
    settings: Settings,
    regularization: float | str,
    *,
    train: bool,
) -> tuple[Model, float]:
    """The best start and the regularisation weight to go on with.

    With `train` the starts race. Without, they are compared as they are, and the algorithm that
    the user chose does all the training.
    """
    train = train and count_trained(starts[0]) < limits.DENSE_PARAMETERS
    race = Race(records, validation, settings, max(starts, key=count_trained))
    if settings.average > 1:
        if not train or len(starts) < settings.average:
            raise InputError(
                f"average={settings.average} needs algo=lm and as many starts, but there are "
                f"{len(starts)}: draws gives more"
            )
        leaders = race.run(starts, regularization, settings.average)
        members = all_of([partial(race.finish, runner, _MEMBER) for runner in leaders])
        models: Any = [member.kept_model() for member in members]
        weights = [member.objective.regularization for member in members]
        return Ensemble(models, weights), weights[0]
    if train:
        (best,) = race.run(starts, regularization)
        return best.kept_model(), best.objective.regularization
    weight = _UNTRIED_WEIGHT if regularization == "auto" else float(regularization)
    if len(starts) == 1:
        return starts[0], weight
    runners = [race.runner(start, weight) for start in starts]
    return min(runners, key=lambda runner: runner.merit).kept_model(), weight


class Race:
    """Successive halving under Levenberg-Marquardt, on an excerpt of long records."""

    def __init__(
        self,
        records: Sequence[Data],
        validation: Sequence[Data],
        settings: Settings,
        model: Model,
        effort: Effort = _FULL,
    ) -> None:
        self.records, self.validation = records, validation
        self.settings, self.effort = settings, effort
        self.part, held = records, validation
        if not model.long_memory:
            size = max(count_trained(model) + model.n_states, 1)
            most = max(int(_MOST_WORK / size**2), 8 * size) // model.n_outputs + 500
            self.part, held = (
                excerpt(each, effort.samples, most) for each in (records, validation)
            )
        self.validator = Validator(held, settings.warmup)

    def runner(self, model: Model, weight: float, validated: bool = True, **changes: Any) -> Runner:
        if self.part is not self.records:
            changes["initial_state"] = "estimate"
        validator = self.validator if validated else None
        settings = replace(self.settings, **changes)
        return Runner(model, self.part, settings, weight, validator, self.effort.deadline)

    def run(
        self, starts: list[Model], regularization: float | str, places: int = 1
    ) -> list[Runner]:
        """The best runners: a few iterations for each, then more for the better half."""
        automatic = regularization == "auto"
        first = WEIGHTS[0] if self.validator else _UNTRIED_WEIGHT
        weight = first if automatic else float(regularization)
        starts = self._qualified(starts, weight)
        runners = all_of([partial(self._enter, start, weight) for start in starts])
        iterations = _FIRST_ROUND
        while len(runners) > places:
            before = {runner: runner.merit for runner in runners}
            all_of([partial(runner.advance, iterations) for runner in runners])
            left = max((len(runners) + 1) // 2, places)
            # While rounds are to come, a runner that is still gaining fast gets credit for it.
            hope = {
                r: (r.merit / before[r]) ** 0.5 if left > places and 0 < r.merit < math.inf else 1
                for r in runners
            }
            runners, iterations = (
                sorted(runners, key=lambda r: r.merit * hope[r])[:left],
                iterations + _FIRST_ROUND,
            )
        return (
            all_of([partial(r.relaxed, self.effort.iterations) for r in runners])
            if automatic
            else runners
        )

    def finish(self, runner: Runner, iterations: int, relax: bool = False) -> Runner:
        """A runner that has gone on from this one, on the whole records."""
        validator = Validator(self.validation, self.settings.warmup)
        model, weight = runner.kept_model(), runner.objective.regularization
        whole = Runner(model, self.records, self.settings, weight, validator, self.effort.deadline)
        whole.pace = runner.pace * whole.objective.count / runner.objective.count
        if relax:
            whole = whole.relaxed(self.effort.iterations)
        return whole.advance(iterations)

    def _qualified(self, starts: list[Model], weight: float) -> list[Model]:
        """The finalists, by their cost alone: validating takes as long as several iterations."""
        most = self.effort.finalists
        if most is None or len(starts) <= most + 1 or len(set(map(count_trained, starts))) > 1:
            return starts
        runners = [self.runner(start, weight, validated=False) for start in starts]
        for count in (max(len(starts) // 2, most), most):
            runners = sorted(
                (runner.advance(_HEAT) for runner in runners), key=lambda runner: runner.merit
            )[:count]
        return [runner.kept_model() for runner in runners]

    def _enter(self, model: Model, weight: float) -> Runner:
        """A runner, first brought by easier costs to where its free run is finite and sensible."""
        if model.one_step_first and self.settings.focus == "simulation":
            self.runner(model, weight, False, focus="prediction").advance(25).kept_model()
        runner = self.runner(model, weight)
        if runner.keeper.cost < 1e3 or not model.n_states or self.settings.shooting:
            return runner
        length = max(20, sum(map(len, self.part)) * model.n_states // 200)
        self.runner(model, weight, False, shooting=length).advance(15).kept_model()
        return self.runner(model, weight)


def excerpt(records: Sequence[Data], samples: int, most: int) -> Sequence[Data]:
    """A few long pieces, spread over the records: more samples, where the outputs are slow."""
    if (total := sum(map(len, records))) <= 1.5 * min(samples, most):
        return records
    y, lag = max(records, key=len).y[:_MOST_SAMPLES], 1
    spread = np.ma.masked_invalid(y).var(axis=0).filled(0)
    while samples < _MOST_SAMPLES and lag < len(y) // 2:
        change = np.nan_to_num(y[lag:] - y[:-lag])
        if (np.mean(change**2, axis=0) >= spread).all():
            break
        lag *= 2
        samples = max(samples, _SWINGS * lag)
    if total <= 1.5 * (samples := min(samples, most)):
        return records
    length = samples // 4
    pieces = [r[start : start + length] for r in records for start in range(0, len(r), length)]
    pieces = [piece for piece in pieces if not np.isnan(piece.y).all()]
    return pieces[:: max(1, round(total / samples))]
