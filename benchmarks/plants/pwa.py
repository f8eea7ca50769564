"""Piecewise affine plants: learned regions, and the paper's strategies on given ones.

`python -m benchmarks.plants.pwa` draws docs/images/pwa.png.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

import torchident as ti
from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.piecewise import FOUR, THREE, Piecewise
from torchident.estimate.regions import fit_centralised, fit_distributed
from torchident.models import PWA
from torchident.optim.rls import Estimate

NOISE = 0.1
Case = tuple[Piecewise, Dataset, PWA, float]  # the last is the noise


def random_case(seed: int) -> Case:
    """Two to five regions, one or two lags; each region has at least 5% of the samples."""
    rng = np.random.default_rng([seed, 2])
    count, lags, noise = int(rng.integers(2, 6)), int(rng.integers(1, 3)), rng.uniform(0.05, 0.2)
    while True:
        weights = rng.uniform(-1, 1, (count, 2 * lags + 1))
        weights[:, :lags] *= 0.9 / lags
        plant = Piecewise(rng.normal(size=weights.shape), weights)
        labels = plant.regions(plant.dataset(400, noise, seed).train[0])
        if np.bincount(labels, minlength=count).min() >= 0.05 * len(labels):
            return plant, plant.dataset(4000, noise, seed), PWA(lags, lags), noise


def agreement(true: np.ndarray, found: np.ndarray) -> float:
    """The share of samples in the right region, under the best one-to-one match of regions."""
    known = found >= 0
    table = np.zeros((true.max() + 1, found.max() + 1))
    np.add.at(table, (true[known], found[known]), 1)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / known.sum())


def _learned(name: str, case: Callable[[int], Case], seeds: int) -> None:
    rows = []
    for seed in range(seeds):
        plant, data, model, noise = case(seed)
        began, test = time.process_time(), data.test[0]
        fitted, spent = ti.fit(model, data.train, seed=seed).model, time.process_time() - began
        assert isinstance(fitted, PWA)
        right = agreement(plant.regions(test), fitted.region_of(test))
        error = ti.evaluate(fitted, test, horizon=1)[0].rmse / noise
        rows.append([fitted.n_regions == len(plant.weights), right, error, spent])
    numbers, shares, errors, seconds = np.array(rows).T
    print(
        f"| {name} | {numbers.sum():.0f} of {seeds} | {np.median(shares):.2%} | {shares.min():.2%} "
        f"| {np.median(errors):.3f} | {np.sum(errors <= 1.2)} of {seeds} "
        f"| {np.median(seconds):.2f} |",
        flush=True,
    )


def _given(plant: Piecewise, name: str, bounded: bool, seeds: int) -> None:
    rows = []
    for seed in range(seeds):
        record = plant.dataset(4000, NOISE, seed, sine=True, bounded=bounded).train[0]
        estimates = []
        for strategy in ("centralised", "distributed"):
            model = PWA(1, 1, regions=plant.polyhedra(), identification=strategy)
            estimates.append(ti.fit(model, record, validation=None, steps=0).model)
        for dead_zone in [0.0, 3**0.5 * NOISE][: 1 + bounded]:
            stream = ti.Stream(model, dead_zone=dead_zone)
            stream.update(record.u, record.y)
            estimates.append(stream.model)
        weights = np.array([[c.item() for c in m.coefficients().values()] for m in estimates])
        errors = np.linalg.norm(weights - plant.weights.ravel(), axis=1)
        rows.append(
            [*errors / np.linalg.norm(plant.weights), np.abs(weights[0] - weights[1]).max()]
        )
    cells = [f"{error:.2%}" for error in np.median(rows, axis=0)[:-1]] + ["-"] * (not bounded)
    print(f"| {name} | {' | '.join(cells)} | {np.max(rows, axis=0)[-1]:.0e} |", flush=True)


def _milliseconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return 1e3 * min(times)


def _recursively(groups: list[tuple[Array, Array]]) -> None:
    for rows, targets in groups:
        Estimate(np.zeros(rows.shape[1])).update(rows, targets)


def _costs(regions: int) -> None:
    rng = np.random.default_rng(regions)
    z, y = rng.normal(size=(50_000, 5)), rng.normal(size=(50_000, 1))
    labels = rng.integers(regions, size=len(z))
    stacked = (np.eye(regions)[labels, :, None] * z[:, None]).reshape(len(z), -1)
    apart = [(z[labels == i], y[labels == i, 0]) for i in range(regions)]
    jobs = [partial(fit, z, y, labels, regions) for fit in (fit_centralised, fit_distributed)]
    times = [_milliseconds(job) for job in jobs]
    times += [_milliseconds(partial(_recursively, g)) for g in ([(stacked, y[:, 0])], apart)]
    print(f"| {regions} | {' | '.join(f'{t:.1f}' for t in times)} |")


def report(seeds: int) -> None:
    plants = ti.data.plants
    cases: dict[str, Callable[[int], Case]] = {
        "`pwa3`": lambda seed: (THREE, plants.pwa3(seed=seed), PWA(1, 1), NOISE),
        "`pwa4`": lambda seed: (FOUR, plants.pwa4(seed=seed), PWA(1, 1), NOISE),
        "random": random_case,
    }
    print(
        "| Plant | Right number of regions | Right region, median | Right region, worst "
        "| One-step error / noise, median | Within 1.2 | CPU seconds |\n" + "|---" * 7 + "|"
    )
    with warnings.catch_warnings(action="ignore", category=ti.TorchidentWarning):
        for name, case in cases.items():
            _learned(name, case, seeds)
        print(
            "\n| Plant | Centralised | Distributed | RLS | RLS, dead zone "
            "| Largest difference between the strategies |\n" + "|---" * 6 + "|"
        )
        _given(THREE, "3 regions, white noise", False, seeds)
        _given(FOUR, "4 regions, bounded noise", True, seeds)
    print(
        "\n| Regions | Centralised LS, ms | Distributed LS, ms | Centralised RLS, ms "
        "| Distributed RLS, ms |\n" + "|---" * 5 + "|"
    )
    for regions in (3, 4, 8, 16):
        _costs(regions)


def draw(path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    cases = [(THREE, ti.data.plants.pwa3()), (FOUR, ti.data.plants.pwa4())]
    for axes, (plant, data) in zip(figure.subplots(1, 2), cases, strict=True):
        model, test = ti.fit(PWA(1, 1), data.train).model, data.test[0]
        assert isinstance(model, PWA)
        y, u, found = test.y[:-1, 0], test.u[:-1, 0], model.region_of(test)
        axes.scatter(y, u, c=found[1:], s=5, cmap="tab10", vmin=0, vmax=10)
        grid = np.meshgrid(np.linspace(y.min(), y.max(), 400), np.linspace(-2, 2, 400))
        true = (np.stack([*grid, np.ones_like(grid[0])], -1) @ plant.separator.T).argmax(-1)
        for region in range(len(plant.weights)):
            axes.contour(*grid, true == region, [0.5], colors="black", linewidths=0.8)
        right = agreement(plant.regions(test), found)
        title = f"{model.n_regions} regions found; {right:.1%} of test samples right"
        axes.set(xlabel="y[t-1]", ylabel="u[t-1]", title=title)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    draw("docs/images/pwa.png")
