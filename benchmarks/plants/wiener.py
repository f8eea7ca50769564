"""The Wiener plant, random ones, and the paper's PSOI against its GI."""

from functools import partial
from typing import Any

import numpy as np
from lightning import Callback
from scipy.signal import lfilter

import torchident as ti
from benchmarks.plants import recovery
from benchmarks.plants.recovery import ALONE, SHIPPED, Example, few
from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.experiment import experiment
from torchident.training.result import parameter_error

PAPER: dict[str, dict[str, Any]] = {
    "`gi`": {"algo": "gi"},
    "`psoi`": {"algo": "psoi"},
    "`gi`, fixed rate": {"algo": "gi", "shrink": 1},
    "`psoi`, no velocity limit": {"algo": "psoi", "max_velocity": None},
}
ITERATIONS = 50  # in a step
_SHOWN = (100, 300, 1000, 3000)
_MILD = {"a1": 0.3, "a2": 0.2, "b1": 0.4, "b2": -0.3, "g2": 0.5, "g3": 0.25, "c1": 0.3}


def output(u: Array, a1: float, a2: float, b1: float, b2: float, g2: float, g3: float) -> Array:
    x = lfilter([0, b1, b2], [1, a1, a2], u)
    return x + g2 * x**2 + g3 * x**3


def innovations(u: Array, y: Array, c1: float, **system: float) -> Array:
    return lfilter([1], [1, c1], y - output(u, **system))


EXAMPLE = Example(ti.data.plants.wiener, partial(ti.models.Wiener, noise_ma=1), innovations, 0.1)


def mild(seed: int) -> Dataset:
    """A plant with a short memory and a small x, on which the iterations are better behaved."""
    system = {name: value for name, value in _MILD.items() if name != "c1"}

    def plant(u: Array, v: Array) -> Array:
        return output(u, **system) + lfilter([1, _MILD["c1"]], [1], v)

    return experiment(plant, 4000, 0.1, seed, truth=_MILD)


def draw(rng: np.random.Generator, u: Array) -> tuple[Array, ti.Model]:
    (x, orders), degree = recovery.random_filter(rng, u), int(rng.integers(2, 5))
    return recovery.random_map(rng, x, degree), ti.models.Wiener(**orders, degree=degree)


def trace(dataset: Dataset, seed: int, **options: Any) -> Array:
    """The relative parameter error of the best point after each step."""
    errors = []

    class Trace(Callback):
        def on_train_batch_end(self, trainer: Any, module: Any, *batch: Any) -> None:
            module.objective.assign(module.algorithms[0].best)
            found = {k: v.item() for k, v in module.objective.model.coefficients().items()}
            errors.append(parameter_error(found, dataset.truth))

    steps = _SHOWN[-1] // ITERATIONS
    options |= {"steps": steps, "patience": steps, "callbacks": [Trace()]}
    ti.fit(EXAMPLE.model(), dataset.train, seed=seed, **options)
    return np.pad(np.array(errors), (0, steps - len(errors)), mode="edge")


def compare(seeds: int) -> None:
    def row(name: str, plant: Any, label: str) -> list[str]:
        traces = [trace(plant(seed=seed), seed, **PAPER[label]) for seed in range(seeds)]
        medians = np.median(traces, axis=0)
        return [name, label, *(f"{medians[n // ITERATIONS - 1]:.1%}" for n in _SHOWN)]

    plants = {"Example": EXAMPLE.plant, "Mild": mild}
    recovery.table(
        f"PSOI against GI: median parameter error of {seeds} seeds, by iteration",
        ["Plant", "Algorithm", *map(str, _SHOWN)],
        (row(name, plant, label) for name, plant in plants.items() for label in PAPER),
    )


def report(seeds: int) -> None:
    shipped = [(label, seeds, options) for label, options in SHIPPED.items()]
    alone = [(f"`{algo}` alone", seeds, {"algo": algo} | ALONE) for algo in ("pso", "de")]
    papers = [(f"`{algo}`", few(seeds), {"algo": algo}) for algo in ("gi", "psoi")]
    EXAMPLE.report("Wiener plant", shipped + alone + papers)
    recovery.random_plants("Random Wiener plants", draw, recovery.mostly_lm(seeds))
    compare(few(seeds))
