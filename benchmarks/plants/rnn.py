"""The recurrent networks on Behera and Rana's two plants."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import torchident as ti
from benchmarks.plants.recovery import few, table, timed_fit
from torchident.analysis.scores import response
from torchident.data.dataset import Dataset


def papers_descent(rate: float, iterations: int) -> dict[str, Any]:
    """Plain gradient descent from random weights, on measured past outputs."""
    plain = {"algo": "gradient", "optimizer": "SGD", "lr": rate, "decay": 1, "start": False}
    plain |= {"regularization": 0.0}
    return plain | {"focus": "prediction", "steps": iterations // 50, "validation": None}


def row(
    plant: Callable[..., Dataset], model: Callable[[], ti.Model], seeds: int, **options: Any
) -> list[str]:
    errors, seconds = [], []
    for seed in range(seeds):
        dataset, fresh = plant(seed=seed), model()
        if not options.get("start", True):
            fresh.redraw(np.random.default_rng(seed))
        result, took = timed_fit(fresh, dataset.train, seed=seed, **options)
        y, scored = response(result.model, dataset.test[0])
        errors.append(np.abs(y - dataset.test[0].y)[scored].max())
        seconds.append(took)
    return [f"{np.median(errors):.1e}", f"{max(errors):.1e}", f"{np.median(seconds):.1f}"]


def report(seeds: int) -> None:
    plants, models = ti.data.plants, ti.models
    direct = partial(models.RNN, nk=0)
    cases: list[tuple[Any, str, str, Any, dict[str, Any]]] = [
        (plants.rational, "rnn", "`lm`", models.RNN, {}),
        (plants.two_taps, "rnn", "`lm`", direct, {}),
        (plants.rational, "rnn", "SGD, 0.5, 500 updates", models.RNN, papers_descent(0.5, 500)),
        (plants.two_taps, "rnn", "SGD, 0.2, 1000 updates", direct, papers_descent(0.2, 1000)),
        (plants.rational, "gru", "`lm`", models.GRU, {}),
        (plants.rational, "lstm", "`lm`", models.LSTM, {}),
    ]
    table(
        f"Recurrent networks: the largest free-run test error, over {few(seeds)} seeds",
        ["Plant", "Model", "Training", "Median", "Worst", "Seconds"],
        (
            [f"`{plant.__name__}`", f"`{name}`", label, *row(plant, model, few(seeds), **options)]
            for plant, name, label, model, options in cases
        ),
    )
