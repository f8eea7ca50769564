"""How near a fit comes to the true system, which is simulated here without the models' code."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import torchident as ti
from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.training.result import Result

TRAINED = 0.8  # the share of a record that a default fit trains on
SHIPPED: dict[str, dict[str, Any]] = {f"`{algo}`": {"algo": algo} for algo in ("lm", "pso", "de")}
ALONE = {"start": False, "polish": False}


def few(seeds: int) -> int:
    """The seeds of a row whose fits take seconds each."""
    return math.ceil(seeds / 10)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def timed_fit(*args: Any, **options: Any) -> tuple[Result, float]:
    """A fit and its CPU seconds."""
    began = time.process_time()
    return ti.fit(*args, **options), time.process_time() - began


def cost_ratio(result: Result, record: ti.Data, innovations: Array) -> float:
    """The fit's cost over the true parameters': the same objective on the same samples."""
    n = round(TRAINED * len(record))
    return result.costs["final"] / float(np.mean(innovations[:n] ** 2) / record.y[:n].var())


@dataclass
class Example:
    """`innovations(u, y, **parameters)` is the white noise that these parameters imply."""

    plant: Callable[..., Dataset]
    model: Callable[[], ti.Model]
    innovations: Callable[..., Array]
    noise: float

    def variances(self, dataset: Dataset) -> tuple[float, float]:
        """The Cramer-Rao bound on |error|^2 of the true coefficients, from the training samples:
        with an unknown constant on the output, as the models have, and without."""
        record, truth = dataset.train[0], dataset.truth
        u, y = (x[: round(TRAINED * len(record)), 0] for x in (record.u, record.y))

        def moved(name: str, by: float) -> Array:
            return self.innovations(u, y, **truth | {name: truth[name] + by})

        slopes = [(moved(name, 1e-5) - moved(name, -1e-5)) / 2e-5 for name in truth]
        slopes.append(self.innovations(u, y - 1, **truth) - self.innovations(u, y, **truth))
        information = np.inner(slopes, slopes) / self.noise**2
        with_constant = np.linalg.inv(information)[:-1, :-1]
        return with_constant.trace(), np.linalg.inv(information[:-1, :-1]).trace()

    def row(self, label: str, seeds: int, **options: Any) -> list[object]:
        ratios, errors, bounds, seconds = [], [], [], []
        for seed in range(seeds):
            dataset = self.plant(noise=self.noise, seed=seed)
            record, truth = dataset.train[0], dataset.truth
            result, took = timed_fit(self.model(), record, seed=seed, truth=truth, **options)
            noise = self.innovations(record.u[:, 0], record.y[:, 0], **truth)
            ratios.append(cost_ratio(result, record, noise))
            errors.append(result.metrics["parameter_error"] ** 2)
            bounds.append(np.divide(self.variances(dataset), sum(x**2 for x in truth.values())))
            seconds.append(took)
        error, (bound, tighter) = np.sqrt(np.mean(errors)), np.sqrt(np.mean(bounds, axis=0))
        return [
            label,
            f"{sum(ratio <= 1 for ratio in ratios)} of {seeds}",
            f"{np.median(ratios):.4g}",
            f"{error:.3%}",
            f"{bound:.3%} ({tighter:.3%})",
            f"{error / bound:.2f}",
            f"{np.median(seconds):.2f}",
        ]

    def report(self, title: str, rows: Iterable[tuple[str, int, dict[str, Any]]]) -> None:
        header = ["Algorithm", "At the true cost", "Cost / true cost", "RMS error"]
        header += ["Bound (no constant)", "Error / bound", "Seconds"]
        table(title, header, (self.row(label, seeds, **options) for label, seeds, options in rows))


# From a generator and an input to the noise-free output, and a model of the right orders.
Draw = Callable[[np.random.Generator, Array], tuple[Array, ti.Model]]


def random_plants(title: str, draw: Draw, rows: Iterable[tuple[str, int, dict[str, Any]]]) -> None:
    """Plants with gains from 0.001 to 1000, noise 10 to 50 dB down, and 1000 to 4000 samples."""

    def ratio(seed: int, options: dict[str, Any]) -> float:
        rng = np.random.default_rng([seed, 2])
        u = rng.standard_normal(1000 * rng.integers(1, 5))
        clean, model = draw(rng, u)
        noise = clean.std() * 10 ** rng.uniform(-2.5, -0.5) * rng.standard_normal(len(u))
        u_gain, y_gain = 10 ** rng.uniform(-3, 3, 2)
        record = ti.Data(u_gain * u, y_gain * (clean + noise))
        return cost_ratio(ti.fit(model, record, seed=seed, **options), record, y_gain * noise)

    def row(label: str, seeds: int, options: dict[str, Any]) -> list[object]:
        ratios = np.array([ratio(seed, options) for seed in range(seeds)])
        counts = [f"{(ratios <= limit).sum()} of {seeds}" for limit in (1, 1.02)]
        return [label, *counts, f"{ratios.max():.4g} (seed {ratios.argmax()})"]

    header = ["Algorithm", "At the true cost", "Within 2% of it", "Worst cost / true cost"]
    table(title, header, (row(*given) for given in rows))


def random_filter(rng: np.random.Generator, x: Array) -> tuple[Array, dict[str, Any]]:
    """x through 1 to 4 poles within 0.95, 1 to 3 taps and a delay to 5, at unit size."""
    from scipy.signal import lfilter

    na, nb, nk = (int(n) for n in rng.integers([1, 1, 0], [5, 4, 6]))
    pairs = rng.uniform(0.3, 0.95, na // 2) * np.exp(1j * rng.uniform(0.1, 2.5, na // 2))
    poles = np.r_[pairs, pairs.conj(), rng.uniform(-0.5, 0.95, na % 2)]
    y = lfilter(np.r_[np.zeros(nk), rng.standard_normal(nb)], np.poly(poles).real, x)
    return y / y.std(), {"na": na, "nb": nb, "nk": nk}


def random_map(rng: np.random.Generator, x: Array, degree: int) -> Array:
    """x + g2 x^2 + ..., where each g is drawn within 0.6, 0.25 and 0.08 in turn."""
    higher = rng.uniform(-1, 1, degree - 1) * [0.6, 0.25, 0.08][: degree - 1]
    return np.polynomial.polynomial.polyval(x, [0, 1, *higher])


def mostly_lm(seeds: int) -> list[tuple[str, int, dict[str, Any]]]:
    """Rows for the shipped algorithms, with few seeds for the population methods."""
    return [(k, seeds if v["algo"] == "lm" else few(seeds), v) for k, v in SHIPPED.items()]
