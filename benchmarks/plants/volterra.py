"""Sparse Volterra plants: the pruning GA beside the orthogonal search.

`python -m benchmarks.plants.volterra` draws docs/images/volterra.png.
"""

import time
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import torchident as ti
from torchident.arrays import Array
from torchident.data.dataset import Dataset
from torchident.data.plants.volterra import THIRTY_DB, sparse_volterra
from torchident.models import Volterra

Case = Callable[[int, float], tuple[Volterra, Dataset]]


def random_case(seed: int, noise: float) -> tuple[Volterra, Dataset]:
    """Six to ten terms of order two or three, with a delay, a gain and a coloured input."""
    rng = np.random.default_rng([seed, 2])
    order, memory = [(2, 20), (3, 10)][rng.integers(2)]
    delay, gain, pole = int(rng.integers(4)), 10 ** rng.uniform(-3, 3), rng.uniform(0, 0.9)
    terms: dict[tuple[int, ...], float] = {}
    count = rng.integers(6, 11)
    while len(terms) < count:
        lags = np.sort(delay + rng.integers(memory, size=rng.integers(1, order + 1)))
        terms[tuple(lags.tolist())] = gain * rng.choice([-1, 1]) * rng.uniform(0.1, 1)

    def coloured(rng: np.random.Generator, samples: int) -> Array:
        return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.standard_normal(samples))

    return Volterra(order, memory, delay), sparse_volterra(terms, 4000, noise, seed, coloured)


def _cells(case: Case, noise: float, algo: str, seeds: int) -> str:
    exact, seconds = 0, []
    for seed in range(seeds):
        model, data = case(seed, noise)
        began = time.process_time()
        result = ti.fit(model, data.train, algo, seed=seed)
        exact += result.coefficients.keys() == data.truth.keys()
        seconds.append(time.process_time() - began)
    return f"{exact} of {seeds} | {np.median(seconds):.2f}"


def report(seeds: int) -> None:
    plants = ti.data.plants
    cases: dict[str, Case] = {
        "`volterra2`": lambda seed, noise: (Volterra(2, 20), plants.volterra2(4000, noise, seed)),
        "`volterra3`": lambda seed, noise: (Volterra(3, 10), plants.volterra3(4000, noise, seed)),
        "random": random_case,
    }
    print("| Plant | Noise | `ga`: true terms | CPU s | Orthogonal search: true terms | CPU s |")
    print("|---" * 6 + "|")
    for name, case in cases.items():
        for level, noise in {"none": 0.0, "30 dB": THIRTY_DB}.items():
            cells = " | ".join(_cells(case, noise, algo, seeds) for algo in ("ga", "lm"))
            print(f"| {name} | {level} | {cells} |", flush=True)


def draw(path: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    result = ti.fit(Volterra(2, 20), ti.data.plants.volterra2().train, "ga")
    assert isinstance(result.model, Volterra)
    search = [row for row in result.history if "terms" in row]
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    for axes, key, title in ((left, "terms", "Terms left"), (middle, "cost", "1 - fitness")):
        axes.semilogy(range(1, len(search) + 1), [row[key] for row in search], ".-")
        axes.set(xlabel="step of the GA", title=title)
    image = right.imshow(result.model.kernels()[2][0], cmap="RdBu_r", vmin=-0.4, vmax=0.4)
    right.set(xlabel="lag", ylabel="lag", title="Second-order kernel")
    for axis in (right.xaxis, right.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
    figure.colorbar(image)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    draw("docs/images/volterra.png")
