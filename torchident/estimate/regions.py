"""Learn a piecewise affine map: convex regions, and an affine model in each.

As in Bemporad's PARC, three steps alternate: samples go to the region that explains them best,
each region's model is refitted, and a softmax separator is fitted to the assignment. Here the
assignment is soft, so that each round raises one likelihood. Regions are added one at a time by
splitting, and a surplus one is added and removed to escape from poor optima.
"""

from typing import NamedTuple

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count

SEARCH_SAMPLES = 2_000
FINAL_SAMPLES = 50_000
SPLITS = 4  # tried for each new region
ESCAPES = 2  # fruitless attempts in a row that end the search
HARD_ROUNDS = 12
SOFTNESS = (1e-2, 1e-3, 1e-4)  # ridges on the separator: for the search, then to sharpen it


class _Mixture(NamedTuple):
    separator: Array  # (regions, n + 1)
    coefficients: Array  # (regions, ny, n + 1)
    shares: Array  # (regions, N): how far each sample belongs to each region
    cost: float = np.inf


def learn_regions(
    regressors: Array, targets: Array, regions: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The separator (regions, n + 1) and coefficients (regions, ny, n + 1).

    With z = [regressor, 1], the model is coefficients[argmax(separator @ z)] @ z. Regressors are
    (N, n) and targets (N, ny); rows that hold a NaN are skipped.
    """
    width = regressors.shape[1] + 1
    require_count("regions", regions, 1, limits.DENSE_PARAMETERS // width)
    known = np.flatnonzero(~np.isnan(regressors.sum(axis=1) + targets.sum(axis=1)))
    if len(known) < regions * width:
        raise InputError(
            f"{regions} regions of {width} coefficients need {regions * width} complete samples, "
            f"but there are {len(known)}"
        )
    rows = rng.permutation(known)[:FINAL_SAMPLES]
    z = np.vstack([regressors[rows].T, np.ones(len(rows))])
    whiten = _whitening(z)
    size = targets[rows].std(axis=0)[:, None] + 1e-100
    z, y = whiten @ z, np.ascontiguousarray(targets[rows].T / size)

    few = max(SEARCH_SAMPLES, 10 * regions * width)
    mixture = _search(z[:, :few].copy(), y[:, :few].copy(), regions, rng)
    mixture = _assign(z, y, mixture.separator, mixture.coefficients, _variance(z, y, mixture), 0.0)
    for ridge in SOFTNESS:
        mixture = _alternate(z, y, mixture, 15, ridge)
    mixture = _harden(z, y, mixture)
    return mixture.separator @ whiten, size * mixture.coefficients @ whiten


def fit_centralised(z: Array, targets: Array, labels: np.ndarray, regions: int) -> Array:
    """Coefficients (regions, ny, width) from one regression, in which indicators give each
    region's columns the rows z (N, width) of its own samples and zero elsewhere."""
    stacked = (np.eye(regions)[labels, :, None] * z[:, None]).reshape(len(z), -1)
    solution = np.linalg.lstsq(stacked, targets)[0].astype(float)
    return solution.reshape(regions, z.shape[1], -1).swapaxes(1, 2)


def fit_distributed(z: Array, targets: Array, labels: np.ndarray, regions: int) -> Array:
    """The same, from one regression for each region."""
    members = [labels == region for region in range(regions)]
    return np.array([np.linalg.lstsq(z[own], targets[own])[0].T for own in members])


def _whitening(z: Array) -> Array:
    """The map that makes the regressors uncorrelated and keeps the row of ones."""
    mean = z[:-1].mean(axis=1, keepdims=True)
    size = z[:-1].std(axis=1, keepdims=True) + 1e-6 * np.abs(mean) + 1e-100
    standard = (z[:-1] - mean) / size
    variances, axes = np.linalg.eigh(standard @ standard.T / z.shape[1])
    linear = (axes / np.sqrt(np.abs(variances) + 1e-6) / size).T
    return np.vstack([np.hstack([linear, -linear @ mean]), np.eye(len(z))[-1]])


def _search(z: Array, y: Array, regions: int, rng: np.random.Generator) -> _Mixture:
    whole = _Mixture(np.zeros((1, len(z))), np.zeros((1, len(y), len(z))), np.ones_like(y[:1]))
    best = _alternate(z, y, whole, 1)
    for _ in range(regions - 1):
        best = _grow(z, y, best, rng)
    failures = 0
    while regions > 1 and failures < ESCAPES:
        trial = _shrink(z, y, _grow(z, y, best, rng))
        failures = 0 if trial.cost < best.cost - 0.01 else failures + 1
        best = min(best, trial, key=_cost)
    return best


def _grow(z: Array, y: Array, mixture: _Mixture, rng: np.random.Generator) -> _Mixture:
    """Cut a badly fitted region in two, across a direction in which its residual bends."""
    squares = mixture.shares * ((y - mixture.coefficients @ z) ** 2).sum(axis=1) + 1e-100
    misfit = squares.sum(axis=1) ** 2
    trials = []
    for trial in range(SPLITS):
        region = rng.choice(len(misfit), p=misfit / misfit.sum())
        shares = mixture.shares[region] + 1e-100
        centre = z @ (shares if trial % 2 else squares[region])
        centred = z - centre[:, None] / centre[-1]
        normal = rng.normal(size=len(z))
        if trial < SPLITS // 2:
            residual = rng.normal(size=len(y)) @ (y - mixture.coefficients[region] @ z)
            bend = (centred * (shares * residual)) @ centred.T
            normal = bend @ bend @ bend @ normal
        normal *= 3 / (np.linalg.norm(normal[:-1]) + 1e-300)
        normal[-1] = -normal[:-1] @ centre[:-1] / centre[-1]
        side = normal @ z > 0
        source = np.r_[: len(misfit), region]
        separator, split = mixture.separator[source], mixture.shares[source]
        separator[[region, -1]] += [normal / 2, -normal / 2]
        split[[region, -1]] *= [side, ~side]
        trials.append(_alternate(z, y, _Mixture(separator, mixture.coefficients[source], split), 4))
    return _alternate(z, y, min(trials, key=_cost), 15)


def _shrink(z: Array, y: Array, mixture: _Mixture) -> _Mixture:
    """Remove the region that is missed least."""
    variance, trials = _variance(z, y, mixture), []
    for region in range(len(mixture.separator)):
        separator, coefficients = (np.delete(part, region, axis=0) for part in mixture[:2])
        trials.append(_alternate(z, y, _assign(z, y, separator, coefficients, variance, 0.0), 2))
    return _alternate(z, y, min(trials, key=_cost), 15)


def _harden(z: Array, y: Array, mixture: _Mixture) -> _Mixture:
    """Refit with each sample in the region where a prediction will put it, if that pays.

    On data that is not piecewise affine, soft regions overlap and let the target choose.
    """

    def decided(separator: Array, coefficients: Array) -> _Mixture:
        shares = np.eye(len(separator))[:, (separator @ z).argmax(axis=0)]
        hard = _Mixture(separator, coefficients, shares)
        return hard._replace(cost=np.log(_variance(z, y, hard)).mean())

    best = trial = decided(mixture.separator, mixture.coefficients)
    # A few samples across a jump would spoil exact coefficients for a slight gain.
    best = best._replace(cost=best.cost - 0.03)
    for _ in range(HARD_ROUNDS):
        sparse = trial.shares.sum(axis=1) < 2 * len(z)
        coefficients = _regress(z, y, trial.shares + 1e-3 * sparse[:, None])
        trial = decided(trial.separator, coefficients)
        best = min(best, trial, key=_cost)
        soft = _assign(z, y, 1.2 * trial.separator, coefficients, _variance(z, y, trial), 0.0)
        trial = decided(_separate(z, soft.shares, soft.separator, SOFTNESS[-1]), coefficients)
    return best


def _alternate(
    z: Array, y: Array, mixture: _Mixture, rounds: int, ridge: float = SOFTNESS[0]
) -> _Mixture:
    previous = np.inf
    for _ in range(rounds):
        coefficients = _regress(z, y, mixture.shares)
        variance = _variance(z, y, mixture._replace(coefficients=coefficients))
        separator = _separate(z, mixture.shares, mixture.separator, ridge)
        mixture = _assign(z, y, separator, coefficients, variance, ridge)
        if previous - mixture.cost < 0.1 * ridge:
            break
        previous = mixture.cost
    return mixture


def _regress(z: Array, y: Array, shares: Array) -> Array:
    weighted = shares[:, None] * z
    solution = np.linalg.solve(weighted @ z.T + 1e-8 * np.eye(len(z)), weighted @ y.T)
    return solution.transpose(0, 2, 1).astype(float)


def _variance(z: Array, y: Array, mixture: _Mixture) -> Array:
    """Each output's residual variance, on the samples that the mixture has shares for."""
    count = mixture.shares.shape[1]
    squares = (y[:, :count] - mixture.coefficients @ z[:, :count]) ** 2
    return np.einsum("kin,kn->i", squares, mixture.shares) / count + 1e-12


def _assign(
    z: Array, y: Array, separator: Array, coefficients: Array, variance: Array, ridge: float
) -> _Mixture:
    """Each sample's posterior over the regions; the cost is minus the mean log likelihood."""
    logits = separator @ z
    shares, evidence = _softmax(logits - (0.5 / variance) @ (y - coefficients @ z) ** 2)
    total = _softmax(logits)[1] - evidence + ridge / 2 * np.sum(separator**2)
    return _Mixture(separator, coefficients, shares, total / len(z.T) + np.log(variance).sum() / 2)


def _separate(z: Array, shares: Array, separator: Array, ridge: float) -> Array:
    """One damped Newton step of softmax regression on the shares."""
    regions, width = separator.shape
    wanted = shares @ z.T

    def evaluate(weights: Array) -> tuple[Array, float]:
        chances, total = _softmax(weights @ z)
        return chances, total + np.sum(weights * (ridge / 2 * weights - wanted))

    chances, loss = evaluate(separator)
    gradient = chances @ z.T - wanted + ridge * separator
    near = chances.max(axis=0) < 1 - 1e-4  # samples deep within a region add no curvature
    border = z[:, near]
    weighted = (chances[:, None, near] * border).reshape(regions * width, -1)
    hessian = ridge * np.eye(regions * width) - weighted @ weighted.T
    blocks, own = hessian.reshape(regions, width, regions, width), np.arange(regions)
    blocks[own, :, own] += (weighted @ border.T).reshape(regions, width, width)
    step = np.linalg.solve(hessian, gradient.ravel()).reshape(regions, width)
    for length in 0.3 ** np.arange(8):
        if evaluate(separator - length * step)[1] <= loss:
            return separator - length * step
    return separator


def _softmax(logits: Array) -> tuple[Array, float]:
    """The softmax of each column, and the sum of the columns' log-sum-exp."""
    top = logits.max(axis=0)
    powers = np.exp(np.maximum(logits - top, -100.0))
    total = powers.sum(axis=0)
    return powers / total, float(np.sum(top + np.log(total)))


def _cost(mixture: _Mixture) -> float:
    return mixture.cost
