"""`search`: finds a model's family, orders and delay from the data alone."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from torchident.analysis.scores import WARMUP
from torchident.data.record import Data, as_records
from torchident.errors import DivergenceError, InputError, require_count, require_number
from torchident.estimate.delay import estimate_delay
from torchident.estimate.order import estimate_order
from torchident.estimate.saturation import sensor_limits
from torchident.models.base import Model
from torchident.models.calibration import Calibration
from torchident.models.ensemble import Ensemble
from torchident.models.linear import Linear
from torchident.scan.threads import all_of, cores, serial_libraries
from torchident.training import refitting
from torchident.training.affordability import affordable, training_samples
from torchident.training.algorithms import resolve
from torchident.training.fitting import fit
from torchident.training.frontier import Frontier
from torchident.training.leaderboard import (
    NEAR,
    Entry,
    average_wins,
    ranked,
    resolution,
    worth_averaging,
)
from torchident.training.race import Effort, Race, draw_starts, excerpt
from torchident.training.result import Result
from torchident.training.resuming import resumable
from torchident.training.runner import Runner
from torchident.training.settings import Settings, require_known
from torchident.training.split import Validation, split
from torchident.training.structures import Hints, Structure, openings
from torchident.training.trainer import Engine

_FINISHING = 0.97  # the share of the budget by which the leaders are to be trained and refitted
_RESERVED = 0.08, 0.3  # the least and the most of it that exploring leaves for that
_LEADERS, _FURTHER = 8, 60  # and how many it allows for, with how many iterations each
_LEAST_REFIT = 1.0  # seconds
_TRIAL_SHARE = 1 / 7  # of the budget, at most: for a trial's starts, and again for its race
_TRIAL_SECONDS = 5.0  # that it may take however small the budget
# Structures that are tried before the first look at the ranking, and between two looks.
_BATCHES, _WIDE_BATCHES = (11, 8), (6, 4)
_STALE = 6  # batches in a row without progress, which end the exploring
_PASSED_ON = ("refit", "test", "truth", "folder", "resume", "callbacks", "trainer")
_TRIAL = Effort(samples=6000, iterations=12, finalists=3)


@resumable
def search(
    data: Data | Sequence[Data],
    *,
    budget: float = 35.0,
    seed: int = 0,
    validation: Validation = 0.2,
    warmup: int = WARMUP,
    **passed_to_fit: Any,
) -> Result:
    """Try families, orders and delays for about `budget` seconds at most, and fit the best.

    Each family is tried once. The search then tries the neighbours of the best structures, trains
    the leaders on, and averages those that the validation data cannot tell apart, if that helps.
    With a fraction for `validation`, the winner is refitted on all the data if time allows, unless
    `refit=False`. The result is that of `fit`, with a `leaderboard`.
    """
    began = time.perf_counter()
    require_number("budget", budget, 0.1)
    require_known(passed_to_fit, _PASSED_ON, "a search")
    Engine(passed_to_fit.get("trainer") or {}, *resolve("lm", Linear()))  # to refuse it at once
    with serial_libraries():
        contest = _Contest(as_records(data), validation, warmup, require_count("seed", seed))
        contest.explore(began + _FINISHING * budget, budget)
        entries, weight = contest.finish(began + _FINISHING * budget)
    saw_all = training_samples(entries[0].model, contest.samples) == contest.samples
    options: dict[str, Any] = {
        "focus": "simulation",
        "refit": isinstance(validation, Real) and saw_all,
        "steps": 0,
        "regularization": weight,
    }
    return fit(
        entries[0].model,
        data,
        "lm",
        seed=seed,
        validation=validation,
        warmup=warmup,
        leaderboard=[entry.row() for entry in entries],
        began=began,
        deadline=max(began + budget, time.perf_counter() + _LEAST_REFIT),
        **options | passed_to_fit,
    )


class _Trial(NamedTuple):
    structure: Structure
    runner: Runner
    entry: Entry


class _Contest:
    def __init__(self, records: list[Data], validation: Validation, warmup: int, seed: int) -> None:
        self.settings, self.seed = Settings(warmup=warmup), seed
        self.splits = {long: split(records, validation, warmup, long) for long in (False, True)}
        train, held, _ = self.splits[False]
        if not held:
            raise InputError("a search needs validation data: give more samples, or other records")
        self.calibration = Calibration.of(train, scaled=True)
        self.samples = sum(map(len, train))
        self.trials: list[_Trial] = []
        self.scaled = {k: [self._scaled(part) for part in v[:2]] for k, v in self.splits.items()}
        scaled = self.scaled[False][0]
        delays = estimate_delay(scaled)
        saturates = np.isfinite(sensor_limits(np.concatenate([r.y for r in scaled]))).any()
        order = estimate_order(scaled, delays)
        self.hints = Hints(order, delays, len(train[0].outputs), bool(saturates))

    def explore(self, end: float, budget: float) -> None:
        frontier, record, stale = Frontier(openings(self.hints)), math.inf, 0
        longest = max(_TRIAL_SHARE * budget, _TRIAL_SECONDS)
        count, later = _WIDE_BATCHES if self.hints.wide else _BATCHES
        while (stale < _STALE or frontier.openings) and (batch := frontier.choose(count)):
            count = later
            deadline = end - budget * float(np.clip(self._needed() / budget, *_RESERVED))
            attempt = partial(self._try, deadline=deadline, seconds=longest)
            jobs = [partial(attempt, s, len(self.trials) + i) for i, s in enumerate(batch)]
            for structure, trial in zip(batch, all_of(jobs), strict=True):
                result = (trial.entry.error, trial.entry.size) if trial else (math.inf, 0)
                frontier.report(structure, *result)
                self.trials += [trial] if trial else []
            self.trials.sort(key=lambda trial: trial.entry.error)
            if time.perf_counter() > deadline:
                break
            least = self.trials[0].entry.error if self.trials else math.inf
            record, stale = (least, 0) if least * NEAR < record else (record, stale + 1)
        if not self.trials:
            raise DivergenceError("every model diverges on this data, or needs more of it")

    def _needed(self) -> float:
        """Seconds to train the present leaders on."""
        near = [t for t in self.trials if t.entry.error < 3 * self.trials[0].entry.error]
        return _FURTHER * sum(map(self._pace, near[:_LEADERS])) / min(cores(), len(near) or 1)

    def _try(
        self, structure: Structure, number: int, deadline: float, seconds: float
    ) -> _Trial | None:
        if number and time.perf_counter() > deadline:
            return None
        rng = np.random.default_rng([self.seed, *structure.places])

        def effort() -> Effort:
            return _TRIAL._replace(deadline=min(deadline, time.perf_counter() + seconds))

        try:
            model = structure.build()
            model.calibration = copy.copy(self.calibration)
            if number and not affordable(model, self.samples, self.hints.wide):
                return None
            train = self.scaled[model.long_memory][0]
            starts = draw_starts(model, train, 1, rng, effort())
            (runner,) = self._race(model, train, effort()).run(starts, model.regularization)
        except (InputError, DivergenceError, np.linalg.LinAlgError):  # this data does not suit it
            return None
        return self._scored(structure, runner.advance(2 * _TRIAL.iterations))

    def _scored(self, structure: Structure, runner: Runner) -> _Trial | None:
        model = copy.deepcopy(runner.kept_model())
        label = " ".join(
            f"{k}={v}".replace(" ", "") for k, v in structure.options.items() if v is not False
        )
        label = label.replace("(", "[").replace(",)", "]").replace(")", "]")
        entry = Entry.scored(model, label, self.splits[model.long_memory], self.settings.warmup)
        return _Trial(structure, runner, entry) if entry.error < math.inf else None

    def finish(self, deadline: float) -> tuple[list[Entry], float]:
        """Train the leaders on. Returns all entries in order, and the winner's regularisation."""
        first = self.trials[0].entry
        within = resolution(
            first.model, self.splits[first.model.long_memory].validation, self.settings.warmup
        )
        entries = [trial.entry for trial in self.trials]
        leading = [first, *worth_averaging(entries, within), *ranked(entries)[:2]]
        finished = self._train_on([t for t in self.trials if t.entry in leading], deadline)

        order = ranked([trial.entry for trial in self.trials])
        weights = {trial.entry: trial.runner.objective.regularization for trial in self.trials}
        members = worth_averaging(sorted(finished, key=lambda entry: entry.error), within)
        if len(members) < 2:
            return order, weights[order[0]]
        models: Any = [member.model for member in members]
        label = f"{len(models)} of {', '.join(dict.fromkeys(type(m).__name__ for m in models))}"
        ensemble = Ensemble(models, [weights[member] for member in members], median=True)
        mean = Entry.scored(ensemble, label, self.splits[False], self.settings.warmup)
        if average_wins(mean, members, order[0], within):
            return [mean, *order], max(*ensemble.penalties, 1e-12)
        return [order[0], *ranked([mean, *order[1:]])], weights[order[0]]

    def _train_on(self, leaders: list[_Trial], deadline: float) -> list[Entry]:
        """As many as there is time for, with their refit still to come."""
        refits = np.cumsum([self._pace(trial) for trial in leaders]) * refitting.ITERATIONS
        spare = (deadline - time.perf_counter()) * cores()
        count = max(1, int(np.searchsorted(2.5 * refits, spare)))
        share = max(spare - 1.6 * refits[count - 1], 0) / max(count, cores())
        finished = all_of([partial(self._finished, trial, share) for trial in leaders[:count]])
        self.trials = finished + [trial for trial in self.trials if trial not in leaders[:count]]
        return [trial.entry for trial in finished]

    def _pace(self, trial: _Trial) -> float:
        """Seconds for an iteration of its training on."""
        samples = training_samples(trial.entry.model, self.samples)
        return trial.runner.pace * samples / sum(map(len, trial.runner.objective.records))

    def _finished(self, trial: _Trial, seconds: float) -> _Trial:
        model = trial.entry.model
        samples = training_samples(model, self.samples)
        train = excerpt(self.scaled[model.long_memory][0], samples, samples)
        race = self._race(model, train, Effort(deadline=time.perf_counter() + seconds))
        longer = self._scored(
            trial.structure, race.finish(trial.runner, 200, model.regularization == "auto")
        )
        return longer if longer and longer.entry.error <= trial.entry.error * NEAR else trial

    def _race(self, model: Model, train: Sequence[Data], effort: Effort) -> Race:
        held = self.scaled[model.long_memory][1]
        return Race(train, held, replace(self.settings, focus=model.focus), model, effort)

    def _scaled(self, records: list[Data]) -> list[Data]:
        return [self.calibration.scale(record) for record in records]
