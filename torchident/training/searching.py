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
from torchident.scan.threads import all_of, cores, serial_libraries
from torchident.training import refitting
from torchident.training.fitting import fit
from torchident.training.leaderboard import NEAR, Entry, ranked, resolution
from torchident.training.race import Effort, Race, averaged, draw_starts
from torchident.training.result import Result
from torchident.training.resuming import resumable
from torchident.training.runner import Runner
from torchident.training.settings import Settings
from torchident.training.split import Validation, split
from torchident.training.structures import Hints, Structure, openings

_EXPLORING, _FINISHING = 0.74, 0.97  # shares of the budget by which each phase ends
_BATCH = 8  # structures that are tried between two looks at the ranking
_STALE = 5  # batches in a row without progress, which end the exploring
_MEMBERS = 8
_TRIAL = Effort(samples=6000, iterations=12)
_MOST_WORK = 4e9  # multiplications in one J'J
_LONGEST_WHOLE = 20_000  # samples, for a family that cannot train on excerpts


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
    With a fraction for `validation`, the winner is refitted on all the data, unless `refit=False`.
    The result is that of `fit`, with a `leaderboard`.
    """
    began = time.perf_counter()
    require_number("budget", budget, 0.1)
    with serial_libraries():
        contest = _Contest(as_records(data), validation, warmup, require_count("seed", seed))
        contest.explore(began + _EXPLORING * budget)
        entries, weight = contest.finish(began + _FINISHING * budget)
    options: dict[str, Any] = {
        "focus": "simulation",
        "refit": isinstance(validation, Real),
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

    def explore(self, deadline: float) -> None:
        batch = list({structure.key: structure for structure in openings(self.hints)}.values())
        tried, record, stale = set(), math.inf, 0
        while batch and stale < _STALE:
            tried |= {structure.key for structure in batch}
            jobs = [
                partial(self._try, s, deadline, len(self.trials) + i) for i, s in enumerate(batch)
            ]
            self.trials += filter(None, all_of(jobs))
            self.trials.sort(key=lambda trial: trial.entry.error)
            if not self.trials:
                raise DivergenceError("every model diverges on this data, or needs more of it")
            if time.perf_counter() > deadline:
                return
            least = self.trials[0].entry.error
            record, stale = (least, 0) if least * NEAR < record else (record, stale + 1)
            batch = self._next_batch(tried)

    def _next_batch(self, tried: set[str]) -> list[Structure]:
        """Neighbours of the best trials. A family's turn comes later for each that it has had."""
        batch: dict[str, Structure] = {}
        turns = {trial.structure.family: 1.0 for trial in self.trials}
        untried = {
            i: [s for s in trial.structure.neighbours() if s.key not in tried]
            for i, trial in enumerate(self.trials)
        }

        def priority(i: int) -> float:
            structure, _, entry = self.trials[i]
            return entry.error * entry.size**0.04 * turns[structure.family]

        while len(batch) < _BATCH and (waiting := [i for i in untried if untried[i]]):
            structure = untried[min(waiting, key=priority)].pop(0)
            batch[structure.key] = structure
            turns[structure.family] *= 1.12
        return list(batch.values())

    def _try(self, structure: Structure, deadline: float, number: int) -> _Trial | None:
        if number and time.perf_counter() > deadline:
            return None
        rng = np.random.default_rng([self.seed, *structure.places])
        try:
            model = structure.build()
            model.calibration = copy.copy(self.calibration)
            size = sum(p.numel() for p in model.parameters())
            if number and not self._affordable(size, model.long_memory):
                return None
            race = self._race(model, _TRIAL._replace(deadline=deadline))
            starts = draw_starts(model, race.records, 1, rng, race.effort)
            (runner,) = race.run(starts, model.regularization)
        except InputError:  # the data is too short for this structure, or has too many channels
            return None
        return self._scored(structure, runner.advance(2 * _TRIAL.iterations))

    def _affordable(self, size: int, long_memory: bool) -> bool:
        values = self.samples * self.hints.n_outputs
        if long_memory:
            return self.samples * len(self.hints.delays) * self.hints.n_outputs <= _LONGEST_WHOLE
        return (
            size < values / 2 and min(values, 24_000 * self.hints.n_outputs) * size**2 < _MOST_WORK
        )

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
        leaders = self._leaders()
        # Each costs more on the whole records than on an excerpt, and the refit is still to come.
        paces = [
            t.runner.pace * self.samples / sum(map(len, t.runner.objective.records))
            for t in leaders
        ]
        spare = (deadline - time.perf_counter()) * cores()
        count = max(1, int(np.searchsorted(np.cumsum(paces) * 3 * refitting.ITERATIONS, spare)))
        share = max(spare - 1.6 * refitting.ITERATIONS * sum(paces[:count]), 0) / max(
            count, cores()
        )
        finished = all_of([partial(self._finished, trial, share) for trial in leaders[:count]])
        rest = [trial for trial in self.trials if all(trial is not t for t in leaders[:count])]
        self.trials = sorted([*finished, *rest], key=lambda trial: trial.entry.error)

        entries = ranked([trial.entry for trial in self.trials])
        alike = [t for t in self._leaders() if any(t is each for each in finished)]
        alike = [t for t in alike if not t.entry.model.long_memory and t.entry.handicap == 1]
        if len(alike) > 1:
            kinds = ", ".join(dict.fromkeys(t.structure.family.__name__ for t in alike))
            model, data = averaged([t.runner for t in alike]), self.splits[False]
            mean = Entry.scored(model, f"{len(alike)} of {kinds}", data, self.settings.warmup)
            # The best of many was partly lucky. Their mean error is what one of them promises.
            promised = math.sqrt(np.mean([t.entry.error**2 for t in alike]))
            if (
                mean.error * NEAR**2 < promised
                and mean.validation < 1.08 * entries[0].validation * self._unsure()
            ):
                return [mean, *entries], max(model.penalties) or 1e-12
            entries = [entries[0], *ranked([mean, *entries[1:]])]
        winner = next(trial for trial in self.trials if trial.entry is entries[0])
        return entries, winner.runner.objective.regularization

    def _unsure(self) -> float:
        best = self.trials[0].entry.model
        return resolution(best, self.splits[best.long_memory].validation, self.settings.warmup)

    def _leaders(self) -> list[_Trial]:
        limit = self.trials[0].entry.error * self._unsure()
        return [trial for trial in self.trials[:_MEMBERS] if trial.entry.error <= limit]

    def _finished(self, trial: _Trial, seconds: float) -> _Trial:
        model = trial.entry.model
        race = self._race(model, Effort(deadline=time.perf_counter() + seconds))
        longer = self._scored(
            trial.structure, race.finish(trial.runner, 200, model.regularization == "auto")
        )
        return longer if longer and longer.entry.error <= trial.entry.error * NEAR else trial

    def _race(self, model: Model, effort: Effort) -> Race:
        train, held = self.scaled[model.long_memory]
        return Race(
            train, held, replace(self.settings, focus=model.focus), model.long_memory, effort
        )

    def _scaled(self, records: list[Data]) -> list[Data]:
        return [self.calibration.scale(record) for record in records]
