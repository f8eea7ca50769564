"""The compiled recursions of RLS. Importing this module imports Numba.

The covariance is held as F' diag(d) F with F unit upper triangular (Bierman), so it stays
symmetric and positive whatever the rounding. `vectors` has the rows that `optim.rls` names.
"""

import numpy as np

from torchident.arrays import Array
from torchident.optim.jit import call_kernel, jit
from torchident.optim.rls import CEILING, DIAGONAL, GAIN, HIGH, LOW, ORIGIN, SPREAD, THETA

DONE, BAD_INPUT, DIVERGED = range(3)


@jit
def _absorb(
    vectors: Array, factor: Array, row: Array, error: float, variance: float, dead_zone: float
) -> None:
    """One measurement, whose `error` is that of the parameters in ORIGIN."""
    n = len(factor)
    end = np.uint64(n)  # unsigned indices need no test for wrapping round
    uncertainty = 0.0
    for j in range(n):
        along = 0.0
        for i in range(np.uint64(j), end):
            along += factor[j, i] * row[i]
        vectors[SPREAD, j] = along
        uncertainty += vectors[DIAGONAL, j] * along * along
        error -= row[j] * (vectors[THETA, j] - vectors[ORIGIN, j])
    if dead_zone > 0:
        if abs(error) <= dead_zone:
            return
        # Never correct past the zone's edge, which keeps the weighted parameter error falling.
        variance = max(variance, uncertainty * dead_zone / (abs(error) - dead_zone))
    inverse = 1 / variance
    for j in range(n - 1, -1, -1):
        along, before = vectors[SPREAD, j], variance
        weighted, turn = vectors[DIAGONAL, j] * along, along * inverse
        variance += weighted * along
        inverse = 1 / variance
        vectors[DIAGONAL, j] *= before * inverse
        vectors[GAIN, j] = weighted
        for i in range(np.uint64(j + 1), end):
            old = factor[j, i]
            factor[j, i] = old - turn * vectors[GAIN, i]
            vectors[GAIN, i] += old * weighted
    outside = False
    for j in range(n):
        vectors[THETA, j] += vectors[GAIN, j] * (error * inverse)
        outside |= (vectors[THETA, j] < vectors[LOW, j]) | (vectors[THETA, j] > vectors[HIGH, j])
    if outside:
        _project(vectors, factor)


@jit
def _project(vectors: Array, factor: Array) -> None:
    """Return to each broken bound along the covariance, so that the other parameters make up."""
    theta, n = vectors[THETA], len(factor)
    for k in range(n):
        excess = theta[k] - min(max(theta[k], vectors[LOW, k]), vectors[HIGH, k])
        if excess:
            variance = 0.0
            for j in range(k + 1):
                variance += vectors[DIAGONAL, j] * factor[j, k] ** 2
            for j in range(k + 1):
                for i in range(j, n):
                    theta[i] -= (
                        excess / variance * vectors[DIAGONAL, j] * factor[j, k] * factor[j, i]
                    )
    for k in range(n):
        theta[k] = min(max(theta[k], vectors[LOW, k]), vectors[HIGH, k])


@jit
def _forget(vectors: Array, forgetting: float) -> None:
    """The ceiling stops wind-up, and only where the data says nothing."""
    if forgetting < 1:
        for j in range(vectors.shape[1]):
            vectors[DIAGONAL, j] = min(vectors[DIAGONAL, j] * (1 / forgetting), vectors[CEILING, j])


@jit
def regress(
    vectors: Array,
    factor: Array,
    noise: Array,
    forgetting: float,
    rows: Array,
    errors: Array,
    changes: Array,
) -> None:
    """Absorb rows (sample, output, parameter) with their errors at ORIGIN, skipping NaN. `changes`
    gets row . (theta - origin), for the theta before each sample."""
    for t in range(len(rows)):
        _forget(vectors, forgetting)
        for k in range(rows.shape[1]):
            change = 0.0
            for j in range(len(factor)):
                change += rows[t, k, j] * (vectors[THETA, j] - vectors[ORIGIN, j])
            changes[t, k] = change
        for k in range(rows.shape[1]):
            if not np.isnan(errors[t, k]):
                _absorb(vectors, factor, rows[t, k], errors[t, k], noise[0, k], noise[1, k])


@jit
def track(
    vectors: Array,
    factor: Array,
    noise: Array,
    forgetting: float,
    plan: np.ndarray,
    p: Array,
    packed: np.ndarray,
    w: Array,
    x: Array,
    sensitivity: Array,
    measured: Array,
    predicted: Array,
    jacobian: Array,
    scaling: Array,
    samples: Array,
    predictions: Array,
) -> int:
    """Predict each of `samples` (time, input + output) with the newest parameters, then learn.

    `plan` holds the addresses of a predictor's Jacobian loop and of its table, the number of
    trained parameters, how many samples to skip after a missing output, and how many are still to
    be skipped. The table points to the arrays from `p` to `jacobian`. `scaling` has each signal's
    offset and scale.
    """
    function, table, n_free, spoiled = plan[0], plan[1], plan[2], plan[3]
    n, n_outputs = len(factor), len(predicted)
    n_inputs = samples.shape[1] - n_outputs
    for t in range(len(samples)):
        for k in range(samples.shape[1]):
            if np.isinf(samples[t, k]) or (k < n_inputs and np.isnan(samples[t, k])):
                return BAD_INPUT
    for t in range(len(samples)):
        skip, plan[4] = plan[4] > 0, max(plan[4] - 1, 0)
        for k in range(samples.shape[1]):
            seen = not np.isnan(samples[t, k])
            measured[k] = (samples[t, k] - scaling[0, k]) / scaling[1, k] if seen else 0.0
            if k >= n_inputs:
                measured[k + n_outputs] = seen
            if not seen:
                plan[4] = max(plan[4], spoiled)
        for j in range(n):
            vectors[ORIGIN, j] = vectors[THETA, j]
        for j in range(n_free):
            p[j] = vectors[THETA, j]
        for j in range(len(packed)):
            w[j] = p[packed[j]]
        call_kernel(function, table)
        for k in range(n_outputs):
            if not np.isfinite(predicted[k]):
                return DIVERGED
            predictions[t, k] = predicted[k] * scaling[1, n_inputs + k] + scaling[0, n_inputs + k]
        _forget(vectors, forgetting)
        if skip:
            continue
        for k in range(n_outputs):
            if measured[n_inputs + n_outputs + k]:
                error = measured[n_inputs + k] - predicted[k]
                _absorb(vectors, factor, jacobian[k], error, noise[0, k], noise[1, k])
        # Move the state to where the new parameters would have brought it, to first order.
        for k in range(len(x)):
            change = 0.0
            for j in range(n):
                change += sensitivity[k, j] * (vectors[THETA, j] - vectors[ORIGIN, j])
            x[k] += change
    return DONE
