"""ADELS against differential evolution on standard test functions.

    python benchmarks/standard_functions.py

Each cell is the median best value over the seeds, with the median thousands of evaluations. A run
has 50 members and 500 generations, and ends sooner only when its population has collapsed. ADELS's
local search costs extra evaluations, so plain DE is also given as many.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
import torch

from torchident.arrays import Array
from torchident.optim import ADELS, DE, PopulationOptimizer, Problem

POPULATION, GENERATIONS, SEEDS = 50, 500, 10

Function = Callable[[Array], Array]  # (members, dimensions) to (members,)


def sphere(x: Array) -> Array:
    return (x**2).sum(axis=1)


def schwefel_1_2(x: Array) -> Array:
    return sphere(x.cumsum(axis=1))


def rosenbrock(x: Array) -> Array:
    return 100 * sphere(x[:, 1:] - x[:, :-1] ** 2) + sphere(1 - x[:, :-1])


def schwefel_2_26(x: Array) -> Array:
    """Its minimum is -418.9829 a dimension; that of every other function here is 0."""
    return -(x * np.sin(np.sqrt(np.abs(x)))).sum(axis=1)


def rastrigin(x: Array) -> Array:
    return sphere(x) + 20 * sphere(np.sin(np.pi * x))


def rotated_rastrigin(x: Array) -> Array:
    """Not separable, so a search along single coordinates has no advantage."""
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(x.shape[1],) * 2))
    return rastrigin(x @ rotation)


def ackley(x: Array) -> Array:
    bowl = -20 * np.expm1(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return bowl + np.e - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


def griewank(x: Array) -> Array:
    return sphere(x) / 4000 + 1 - np.cos(x / np.sqrt(np.arange(1, x.shape[1] + 1))).prod(axis=1)


FUNCTIONS: dict[str, tuple[Function, float]] = {  # each with the half-width of its usual bounds
    "Sphere": (sphere, 100),
    "Schwefel 1.2": (schwefel_1_2, 100),
    "Rosenbrock": (rosenbrock, 30),
    "Schwefel 2.26": (schwefel_2_26, 500),
    "Rastrigin": (rastrigin, 5.12),
    "Rotated Rastrigin": (rotated_rastrigin, 5.12),
    "Ackley": (ackley, 32),
    "Griewank": (griewank, 600),
}


class Counted:
    """A function as the part of a `Problem` that population methods use."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.evaluations = 0

    def losses(self, population: Array) -> Array:
        self.evaluations += len(population)
        return self.function(population)


def measure(
    algorithm: Callable[..., PopulationOptimizer], name: str, dimensions: int, generations: int
) -> str:
    """One cell of the table."""
    function, bound = FUNCTIONS[name]
    results = []
    for seed in range(SEEDS):
        problem = Counted(function)
        optimizer = algorithm(
            [torch.zeros(dimensions, dtype=torch.float64)],
            population=POPULATION,
            generations=generations,
            restart=False,
            tolerance=0,
            patience=generations,
            keep_start=False,
            bounds=(-bound, bound),
            seed=seed,
            problem=cast(Problem, problem),
        )
        results.append((optimizer.step(), problem.evaluations))
    value, evaluations = np.median(results, axis=0)
    return f"{value:{'.2f' if abs(value) >= 1 else '.1e'}} ({evaluations / 1000:.0f})"


def main() -> None:
    plain = partial(DE, strategy="rand", mutation=0.5, crossover=0.9, adapt=False)
    print("| Function | n | ADELS | rand/1/bin | rand/1/bin, ADELS's budget | Default DE |")
    print("|---|---|---|---|---|---|")
    for name in FUNCTIONS:
        for n in (10, 30):
            longer = GENERATIONS * (POPULATION + 2 * n) // POPULATION
            cells = [
                measure(ADELS, name, n, GENERATIONS),
                measure(plain, name, n, GENERATIONS),
                measure(plain, name, n, longer),
                measure(DE, name, n, GENERATIONS),
            ]
            print(f"| {name} | {n} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
