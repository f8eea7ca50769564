"""From a model and its data to one start: the model's own starts compete on validation data."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError
from torchident.models.base import Model
from torchident.optim.lm import LM
from torchident.scan.threads import in_order
from torchident.training.objective import Objective
from torchident.training.settings import Settings
from torchident.training.validation import Keeper, Validator, calibrate

_EXCERPT = 16_000  # samples that a race trains on
_FIRST_ROUND = 4  # iterations; each later round is twice as long, for half as many runners
_REFIT = 15  # iterations; with nothing left to validate on, many more could overfit
_WEIGHTS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 0.0)


class Runner:
    """One start under Levenberg-Marquardt, outside Lightning so that several can run at once."""

    def __init__(
        self,
        model: Model,
        records: Sequence[Data],
        validator: Validator,
        settings: Settings,
        weight: float,
    ) -> None:
        self.model, self.validator = model, validator
        self.objective = Objective(model, records, settings, weight)
        self._begin(self.objective.start)

    def _begin(self, theta: np.ndarray) -> None:
        self.keeper = Keeper(self.validator.slack, theta)
        self._lm: LM | None = None
        self._offer(theta, self.objective.loss(theta))

    def _offer(self, theta: np.ndarray, cost: float) -> None:
        cost = cost if math.isfinite(cost) else math.inf
        usable = self.validator and cost < math.inf
        self.keeper.offer(theta, cost, self.validator(self.objective, theta) if usable else cost)

    @property
    def finished(self) -> bool:
        return self.keeper.least_cost == math.inf or bool(self._lm and self._lm.stop_reason)

    @property
    def merit(self) -> float:
        """The validation error, raised by what one more parameter would gain by chance."""
        samples = self.validator.count or self.objective.count
        return self.keeper.blend * math.exp(min(self.objective.n_free / samples, 0.5))

    def advance(self, iterations: int) -> "Runner":
        objective = self.objective
        if self._lm is None and not self.finished:
            theta = torch.tensor(self.keeper.theta)
            self._lm = LM([theta], tolerance=1e-5, bounds=objective.bounds, problem=objective)
        for done in range(1, iterations + 1):
            if self.finished or self._lm is None:
                break
            cost = self._lm.step()
            if done == iterations or done % 4 == 0 or self.finished:
                self._offer(self._lm.best, cost)
        return self

    def reweighted(self, weight: float) -> "Runner":
        """A runner that goes on from the kept point with another regularisation weight."""
        twin = copy.copy(self)
        twin.objective = copy.copy(self.objective)
        twin.objective.regularization = weight
        twin._begin(self.keeper.theta)
        return twin

    def kept_model(self) -> Model:
        calibrate(self.objective, self.keeper.theta)
        return self.model


def draw_starts(
    model: Model, records: Sequence[Data], draws: int, rng: np.random.Generator
) -> list[Model]:
    starts = []
    for draw in range(draws):
        fresh = copy.deepcopy(model)
        if draw and type(model).starts is Model.starts:
            fresh.redraw(rng)
        starts += [copy.deepcopy(start) for start in fresh.starts(records, rng)]
    if not starts:
        raise InputError(f"{type(model).__name__}.starts yielded no start")
    return starts


def excerpt(records: Sequence[Data], samples: int = _EXCERPT) -> list[Data]:
    """About so many samples, in a few long pieces spread over the records."""
    total = sum(map(len, records))
    if total <= 1.5 * samples:
        return list(records)
    length = samples // 4
    pieces = [r[start : start + length] for r in records for start in range(0, len(r), length)]
    pieces = [piece for piece in pieces if not np.isnan(piece.y).all()]
    return pieces[:: max(1, round(total / samples))]


def enter(
    model: Model,
    records: Sequence[Data],
    validator: Validator,
    settings: Settings,
    weight: float,
    train: bool,
) -> Runner:
    """A runner, first brought by easier costs to where its free run is finite and makes sense."""

    def prepared(iterations: int, **easier: object) -> None:
        stage = replace(settings, **easier)  # type: ignore[arg-type]
        Runner(model, records, Validator([], 0), stage, weight).advance(iterations).kept_model()

    if train and model.one_step_first and settings.focus == "simulation":
        prepared(25, focus="prediction")
    runner = Runner(model, records, validator, settings, weight)
    if train and not runner.keeper.cost < 1e3 and model.n_states and not settings.shooting:
        length = max(20, sum(map(len, records)) * model.n_states // 400)
        prepared(15, shooting=length)
        runner = Runner(model, records, validator, settings, weight)
    return runner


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

    With `train`, the starts race: a few iterations each, then more for the better half. Without,
    they are compared as they are, and the algorithm that the user chose does all the training.
    """
    whole = starts[0].long_memory
    part = list(records) if whole else excerpt(records)
    if sum(map(len, part)) < sum(map(len, records)):
        settings = replace(settings, initial_state="estimate")
    validator = Validator(validation if whole else excerpt(validation), settings.warmup)
    automatic = regularization == "auto"
    train = train and sum(p.numel() for p in starts[0].parameters()) < limits.DENSE_PARAMETERS
    weight = (
        (_WEIGHTS[1] if train and validator else _WEIGHTS[4])
        if automatic
        else float(regularization)
    )
    if len(starts) == 1 and not train:
        return starts[0], weight
    runners = list(
        in_order(partial(enter, s, part, validator, settings, weight, train) for s in starts)
    )
    iterations = _FIRST_ROUND
    while train and len(runners) > 1:
        runners = list(in_order(partial(runner.advance, iterations) for runner in runners))
        runners = sorted(runners, key=lambda runner: runner.merit)[: (len(runners) + 1) // 2]
        iterations *= 2
    best = min(runners, key=lambda runner: runner.merit)
    if automatic and train and validator and len(best.objective.penalized):
        best = relax(best, 20)
    return best.kept_model(), best.objective.regularization


def relax(runner: Runner, iterations: int) -> Runner:
    """Lower the regularisation weight for as long as that lowers the validation error."""
    best = latest = runner.advance(iterations)
    for weight in [w for w in _WEIGHTS if w < runner.objective.regularization]:
        latest = latest.reweighted(weight).advance(iterations)
        if latest.keeper.error >= best.keeper.error:
            break
        best = latest
    return best


def refit(objective: Objective, theta: Array, records: Sequence[Data]) -> tuple[Objective, Array]:
    """Go on from theta for a few iterations on other records: all that there are, as a rule."""
    calibrate(objective, theta)
    settings, weight = objective.settings, objective.regularization
    runner = Runner(objective.model, records, Validator([], 0), settings, weight).advance(_REFIT)
    return runner.objective, runner.keeper.theta
