"""`fit`: from a model and data to a trained copy of the model, with its scores."""

import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np
from lightning import Callback

from torchident.analysis.scores import Score, evaluate
from torchident.arrays import Array
from torchident.data.record import Data, as_records
from torchident.errors import DivergenceError, InputError, require_count
from torchident.models.base import Model
from torchident.models.calibration import Calibration
from torchident.optim.base import FlatOptimizer
from torchident.scan.threads import serial_libraries
from torchident.training import resuming
from torchident.training.algorithm import Algorithm
from torchident.training.algorithms import resolve
from torchident.training.board import Board
from torchident.training.checkpoints import Checkpoints
from torchident.training.evidence import assess, publish
from torchident.training.folder import MODEL, Folder, claim, write_json
from torchident.training.module import Identification
from torchident.training.objective import Objective
from torchident.training.race import choose_start
from torchident.training.refitting import refit
from torchident.training.result import Result
from torchident.training.settings import Settings, defaults_of, require_known
from torchident.training.split import Validation, split
from torchident.training.trainer import Engine
from torchident.training.validation import Validator, calibrate


def fit(
    model: Model,
    data: Data | Sequence[Data],
    algo: str | type[FlatOptimizer] | None = None,
    *,
    seed: int = 0,
    validation: Validation = 0.2,
    test: Data | Sequence[Data] | None = None,
    folder: Folder | None = None,
    resume: bool = False,
    truth: Mapping[str, float] | None = None,
    callbacks: Sequence[Callback] = (),
    trainer: Mapping[str, Any] | None = None,
    leaderboard: Sequence[dict[str, Any]] = (),
    began: float | None = None,
    deadline: float = math.inf,
    **options: Any,
) -> Result:
    """Train a copy of `model` on one record or several.

    Args:
        algo: a name, or an optimizer class; by default the one that suits the model best.
        validation: the fraction at the end of each record, or other records, on which starts are
            chosen and training is stopped. None trains on everything, until convergence.
        test: records that are only scored.
        folder: where to write the model, metrics, report, checkpoints and TensorBoard events.
        resume: go on from the folder's checkpoint, if it has one. The call must be the same.
        truth: true coefficients, which only reports compare with.
        callbacks: Lightning callbacks of your own.
        trainer: arguments of Lightning's Trainer, such as `accelerator` and `devices`.
        leaderboard, began, deadline: from a search that chose the model, its candidates, its
            `time.perf_counter()` at the start, and the one at which the refit is to stop.
        options: those of `Settings`, and those of the algorithm.
    """
    began = time.perf_counter() if began is None else began
    if not isinstance(model, Model):
        raise InputError("model must be an instance of torchident.Model, such as models.Wiener()")
    name, algorithm = resolve(algo, model)
    shared = defaults_of(Settings)
    require_known(options, [*algorithm.options(), *shared], f"a fit with {name}")
    settings = Settings(**{key: options.pop(key) for key in shared if key in options})
    settings = replace(settings, focus=settings.focus or model.focus)
    chosen, seed = algorithm.options() | options | asdict(settings), require_count("seed", seed)
    engine = Engine(trainer or {}, name, algorithm)
    given = [model.align(r) for r in as_records(data)]
    train, held, notes = split(given, validation, settings.warmup, model.long_memory)
    tests = as_records([train[0], *as_records(test)])[1:] if test else []
    splits, truth = {"train": train, "validation": held, "test": tests}, dict(truth or {})

    with claim(folder, resume) as run, serial_libraries():
        model = copy.deepcopy(model).cpu()
        if run:
            digest = resuming.fingerprint(train, held, tests)
            request = resuming.describe_request(model, digest, algo=name, seed=seed, **chosen)
        if run and run.saved:
            model, weight = resuming.restore_start(run, request, model)
            leaderboard, began = run.saved["leaderboard"], began - run.saved["seconds"]
        else:
            model, weight = _start(model, splits, algorithm, settings, seed, races=name == "lm")
        if run:
            start = resuming.describe_start(model, weight)
            header = {
                "request": request,
                "start": start,
                "leaderboard": resuming.plain(leaderboard),
            }
            board = Board(run.path, truth)
            callbacks = [Checkpoints(run.checkpoint, header, began), board, *callbacks]

        objective = Objective(model, _scaled(model, train), settings, weight)
        _require_enough_data(objective)
        validator = Validator(_scaled(model, held), settings.warmup)
        module = Identification(objective, validator, algorithm.stages(objective, seed, options))
        if run and run.saved:
            module.load_state_dict(run.saved["state"])
        engine.run(module, callbacks)

        kept, evaluations = module.keeper, dict(objective.evaluations)
        if kept.cost == math.inf:
            raise DivergenceError(
                "the model diverges on its training data: try shooting=50, or pso"
            )
        objective, theta = algorithm.conclude(objective, kept.theta)
        calibrate(objective, theta)
        validated = _scores(objective, splits, "validation")
        if held and settings.focus == "prediction":
            ahead = evaluate(objective.model, held, warmup=settings.warmup, horizon=1)
            fits = ", ".join(f"{score.output} {score.fit:.2f}%" for score in ahead)
            notes.append(f"it was fitted to predict; one step ahead on validation data: {fits}")
        if settings.refit and held:
            whole = split(given, None, 0).train + ([] if isinstance(validation, Real) else held)
            if refitted := refit(objective, theta, _scaled(objective.model, whole), deadline):
                (objective, theta), splits["train"] = refitted, whole
                calibrate(objective, theta)
                notes.append(
                    "the model was refitted on all data; validation scores are from before"
                )
        result = Result(
            model=objective.model,
            algo=name,
            seed=seed,
            options=chosen | {"regularization": weight},
            stop_reason=module.stop_reason,
            costs=module.costs | {"final": kept.cost},
            scores=[
                *_scores(objective, splits, "train"),
                *validated,
                *_scores(objective, splits, "test"),
            ],
            initial_states=_initial_states(objective, theta),
            evaluations=evaluations,
            history=module.history,
            notes=notes + [note for record in tests for note in record.notes],
            seconds=time.perf_counter() - began,
            truth=truth,
            folder=run.path if run else None,
            leaderboard=list(leaderboard),
        )
        assess(result, objective, theta, splits)
        if run:
            result.model.save(run.path / MODEL)
            write_json(run.path / "metrics.json", result.metrics)
            publish(result, splits, run.path, board)
    return result


def _start(
    model: Model,
    splits: dict[str, list[Data]],
    algorithm: Algorithm,
    settings: Settings,
    seed: int,
    races: bool,
) -> tuple[Model, float]:
    """The model that training begins with, and the weight of its regularisation."""
    if fresh := not model.fitted:
        model.calibration = Calibration.of(splits["train"], model.scaled)
    records, unseen = _scaled(model, splits["train"]), _scaled(model, splits["validation"])
    weight = model.regularization if settings.regularization is None else settings.regularization
    rng = np.random.default_rng(seed)
    starts = algorithm.starts(model, records, settings, rng) if fresh else [model]
    races = races and settings.start and (fresh or weight == "auto")
    return choose_start(starts, records, unseen, settings, weight, train=races)


def _scaled(model: Model, records: Sequence[Data]) -> list[Data]:
    return [model.calibration.scale(record) for record in records]


def _scores(objective: Objective, splits: dict[str, list[Data]], name: str) -> list[Score]:
    model, warmup = objective.model, objective.settings.warmup
    return evaluate(model, splits[name], warmup=warmup, split=name) if splits[name] else []


def _initial_states(objective: Objective, theta: Array) -> list[Array]:
    windows = objective.windows
    firsts = [w for i, w in enumerate(windows) if not (i and windows[i - 1].continues)]
    return [objective.first_state(theta, w)[: objective.model.n_states] for w in firsts]


def _require_enough_data(objective: Objective) -> None:
    if len(objective.start) == 0:
        raise InputError(f"{type(objective.model).__name__} has no parameter to train")
    if objective.n_free > objective.count and not objective.regularization:
        raise InputError(
            f"the model has {objective.n_free:,} parameters but the training data only "
            f"{objective.count:,} measured values: lower the orders, or set regularization"
        )
