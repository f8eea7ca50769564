"""`fit`: from a model and data to a trained copy of the model, with its scores."""

import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from lightning import Callback

from torchident.analysis.scores import evaluate
from torchident.data.record import Data, as_records
from torchident.errors import DivergenceError, InputError, require_count
from torchident.models.base import Model
from torchident.models.calibration import Calibration
from torchident.optim.base import FlatOptimizer
from torchident.scan.threads import serial_libraries
from torchident.training import trainer
from torchident.training.algorithms import resolve
from torchident.training.evidence import assess
from torchident.training.folder import RunFolder
from torchident.training.module import Identification
from torchident.training.objective import Objective
from torchident.training.race import choose_start, refit
from torchident.training.result import Result
from torchident.training.settings import Settings, defaults_of, require_known
from torchident.training.split import Validation, split
from torchident.training.validation import Validator, calibrate


def fit(
    model: Model,
    data: Data | Sequence[Data],
    algo: str | type[FlatOptimizer] | None = None,
    *,
    seed: int = 0,
    validation: Validation = 0.2,
    test: Data | Sequence[Data] | None = None,
    folder: str | PathLike[str] | None = None,
    truth: Mapping[str, float] | None = None,
    callbacks: Sequence[Callback] = (),
    **options: Any,
) -> Result:
    """Train a copy of `model` on one record or several.

    Args:
        algo: a name, or an optimizer class; by default the one that suits the model best.
        validation: the fraction at the end of each record, or other records, on which starts are
            chosen and training is stopped. None trains on everything, until convergence.
        test: records that are only scored.
        folder: where to write the model, metrics, report, checkpoints and TensorBoard events.
        truth: true coefficients, which only reports compare with.
        callbacks: Lightning callbacks of your own.
        options: those of `Settings`, and those of the algorithm.
    """
    began = time.perf_counter()
    if not isinstance(model, Model):
        raise InputError("model must be an instance of torchident.Model, such as models.Wiener()")
    name, algorithm = resolve(algo, model)
    shared = defaults_of(Settings)
    require_known(options, [*algorithm.options(), *shared], f"a fit with {name}")
    settings = Settings(**{key: options.pop(key) for key in shared if key in options})
    settings = replace(settings, focus=settings.focus or model.focus)
    rng = np.random.default_rng(require_count("seed", seed))
    given = [model.align(r) for r in as_records(data)]
    train, held, notes = split(given, validation, settings.warmup)
    tests = as_records([train[0], *as_records(test)])[1:] if test else []
    run = RunFolder(folder) if folder is not None else None

    with serial_libraries():
        fresh, model = not model.fitted, copy.deepcopy(model).cpu()
        if fresh:
            model.calibration = Calibration.of(train, model.scaled)
        records, unseen = ([model.calibration.scale(r) for r in part] for part in (train, held))
        weight = (
            model.regularization if settings.regularization is None else settings.regularization
        )
        starts = algorithm.starts(model, records, settings, rng) if fresh else [model]
        races = name == "lm" and settings.start and (fresh or weight == "auto")
        model, weight = choose_start(starts, records, unseen, settings, weight, train=races)

        objective = Objective(model, records, settings, weight)
        _require_enough_data(objective)
        stages = algorithm.stages(objective, seed, options)
        module = Identification(objective, Validator(unseen, settings.warmup), stages)
        trainer.run(module, [*callbacks, *(run.callbacks(dict(truth or {})) if run else [])])

        kept = module.keeper
        if kept.cost == math.inf:
            raise DivergenceError(
                "the model diverges on its training data: try shooting=50, or pso"
            )
        evaluations = dict(objective.evaluations)
        objective, theta = algorithm.conclude(objective, kept.theta)
        calibrate(objective, theta)
        model = objective.model
        validated = (
            evaluate(model, held, warmup=settings.warmup, split="validation") if held else []
        )
        if settings.refit and held:
            train = split(given, None, 0).train + ([] if isinstance(validation, Real) else held)
            objective, theta = refit(objective, theta, [model.calibration.scale(r) for r in train])
            calibrate(objective, theta)
            notes.append(
                "the model was refitted on all data; the validation scores are from before"
            )
        splits = {"train": train, "validation": held, "test": tests}
        firsts = [
            w
            for i, w in enumerate(objective.windows)
            if not (i and objective.windows[i - 1].continues)
        ]
        result = Result(
            model=model,
            algo=name,
            seed=seed,
            options=algorithm.options() | options | asdict(settings) | {"regularization": weight},
            stop_reason=" Polish: ".join(module.stop_reasons),
            costs=module.costs | {"final": kept.cost},
            scores=[
                s
                for k, part in splits.items()
                if part
                for s in (
                    validated
                    if k == "validation"
                    else evaluate(model, part, warmup=settings.warmup, split=k)
                )
            ],
            initial_states=[objective.first_state(theta, w)[: model.n_states] for w in firsts],
            evaluations=evaluations,
            history=module.history,
            notes=notes + [note for record in tests for note in record.notes],
            seconds=time.perf_counter() - began,
            truth=dict(truth or {}),
        )
        assess(result, objective, theta, splits)
        if run:
            run.finish(result, splits)
    return result


def _require_enough_data(objective: Objective) -> None:
    if len(objective.start) == 0:
        raise InputError(f"{type(objective.model).__name__} has no parameter to train")
    if objective.n_free > objective.count and not objective.regularization:
        raise InputError(
            f"the model has {objective.n_free:,} parameters but the training data only "
            f"{objective.count:,} measured values: lower the orders, or set regularization"
        )
