"""Starts for transfer functions with one denominator for each output."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError, require_count
from torchident.estimate.dynamics import DynamicsEstimator, rising_orders, spare_poles
from torchident.estimate.free_run import Poles, all_pole, distinct, least_squares, solve, triangle
from torchident.estimate.stretches import Stretch, affordable, aligned, as_stretches, excerpts
from torchident.estimate.terms import lagged

MARGIN = 1e-6  # the least distance of a pole from the unit circle
STEPS = 4


class TransferFunctions(NamedTuple):
    """y_i = sum_j B_ij / A_i u_j + offset_i; `error` is the free run's RMS error.

    A_i = 1 + a[i, 0] q^-1 + ... and B_ij = b[i, j, 0] q^-nk_j + b[i, j, 1] q^-(nk_j + 1) + ...
    """

    a: Array
    b: Array
    offset: Array
    error: float


def transfer_function_starts(
    records: Sequence[Data], na: int, nb: int, nk: int | Sequence[int]
) -> list[TransferFunctions]:
    """A few different, strictly stable models with na poles and nb taps, the best first."""
    require_count("na", na, 0, limits.ORDER)
    outputs = single_outputs(records, nb, nk)
    if not na:
        return [fit_taps(records, np.zeros((len(outputs), 0)), nb, nk)]
    ranked = []
    for stretches in outputs:
        estimator = DynamicsEstimator(stretches, na, max(nb - 1 - na, 0))
        part = affordable(stretches, na + nb * stretches[0].u.shape[1])
        fits: list[TransferFunctions] = []
        for order in rising_orders(na):
            fits = ranked_fits(part, estimator, order, max(nb - na + order, min(nb, order)), fits)
        ranked.append(distinct(fits, _poles))
    return [
        _stacked([fits[min(rank, len(fits) - 1)] for fits in ranked])
        for rank in range(max(map(len, ranked)))
    ]


def fit_taps(
    records: Sequence[Data], a: Array, nb: int, nk: int | Sequence[int]
) -> TransferFunctions:
    """The least-squares taps and offsets in free run, for denominators `a` of shape (ny, na).

    Each record has its own initial state. Poles may lie on the unit circle.
    """
    outputs = zip(single_outputs(records, nb, nk), a, strict=True)
    return _stacked([_fit(excerpts(stretches), row, nb) for stretches, row in outputs])


def single_outputs(
    records: Sequence[Data], nb: int, nk: int | Sequence[int]
) -> list[list[Stretch]]:
    """For each output, the stretches that measure it, with the inputs delayed by nk."""
    require_count("nb", nb, 1, limits.ORDER)
    names = records[0].outputs
    nu = records[0].u.shape[1]
    given = list(nk) if isinstance(nk, Sequence | np.ndarray) else [nk] * nu
    if len(given) != nu:
        raise InputError(f"nk has {len(given)} delays, but the data has {nu} inputs")
    delays = [require_count("nk", delay, 0, limits.ORDER) for delay in given]
    stretches = aligned(as_stretches(records), delays)
    outputs = [
        [Stretch(u, y[:, i : i + 1]) for u, y in stretches if not np.isnan(y[nb - 1 :, i]).all()]
        for i in range(len(names))
    ]
    for name, measured in zip(names, outputs, strict=True):
        if not measured:
            raise InputError(
                f"the model looks back {max(delays) + nb - 1} samples, "
                f"but no record has a value of {name!r} that late"
            )
    return outputs


def ranked_fits(
    stretches: Sequence[Stretch],
    estimator: DynamicsEstimator,
    na: int,
    nb: int,
    simpler: Sequence[TransferFunctions] = (),
) -> list[TransferFunctions]:
    """A fit of one output for each candidate denominator, the best first.

    The best of the `simpler` fits, with fast poles added, is a candidate too.
    """
    poles = [np.linalg.eigvals(A) for A, _ in estimator.candidates(na)]
    poles.append(np.roots(np.r_[1.0, _arx_denominator(stretches, na, nb)]))
    for fit in simpler[:1]:
        poles.append(np.r_[_poles(fit), spare_poles(na - fit.a.size)])
    fits = [_fit(stretches, _stable_denominator(roots), nb) for roots in poles]
    best, *others = sorted(fits, key=lambda fit: fit.error)
    return [refined(stretches, best.a[0], nb), *others]


def refined(stretches: Sequence[Stretch], a: Array, nb: int) -> TransferFunctions:
    """The fit of one output after a few Gauss-Newton steps on its denominator.

    Without them, errors would be too rough to compare orders and delays by.
    """
    fit = _fit(stretches, a, nb)
    for _ in range(STEPS):
        a, error, triangles = fit.a[0], fit.error, []
        for columns in _regressions(stretches, a, nb):
            free, driven = columns[:, : len(a)], columns[:, len(a) : -2] @ fit.b.ravel()
            unexplained = columns[:, -1] - driven - fit.offset
            response = driven + free @ least_squares(np.column_stack([free, unexplained]))
            slopes = _from_rest(-all_pole(a, response[:, None]), range(1, len(a) + 1))
            triangles.append(triangle(np.vstack([free.T, slopes.T, columns.T[len(a) :]]).T))
        step = solve(triangles, len(a), 1)[0][: len(a)]
        for length in (1.0, 0.3, 0.1):
            trial = _fit(
                stretches, _stable_denominator(np.roots(np.r_[1.0, a + length * step])), nb
            )
            if trial.error < error:
                fit = trial
                break
        if fit.error >= (1 - 1e-3) * error:
            break
    return fit


def _poles(fit: TransferFunctions) -> Poles:
    return np.roots(np.r_[1.0, fit.a[0]])


def _fit(stretches: Sequence[Stretch], a: Array, nb: int) -> TransferFunctions:
    triangles = [triangle(columns) for columns in _regressions(stretches, a, nb)]
    parameters, rss = solve(triangles, len(a), 1)
    count = sum(np.count_nonzero(~np.isnan(y[nb - 1 :])) for _, y in stretches)
    b, offset = parameters[:-1].reshape(1, -1, nb), parameters[-1:]
    return TransferFunctions(a[None], b, offset, float(np.sqrt(rss / max(count, 1))))


def _regressions(stretches: Sequence[Stretch], a: Array, nb: int) -> Iterator[Array]:
    """Columns [free responses, filtered taps, 1, y], from the first sample with every tap known."""
    first = nb - 1
    for u, y in stretches:
        if len(u) > first:
            filtered = all_pole(a, np.hstack([np.eye(len(u), 1), u]))
            free = _from_rest(filtered[: len(u) - first, 0], range(len(a)))
            taps = lagged(filtered[:, 1:], range(nb))[first:]
            yield np.vstack([free.T, taps.T, np.ones(len(taps)), y[first:].T]).T


def _from_rest(signal: Array, lags: range) -> Array:
    copies = lagged(signal, lags)
    copies[: lags.stop][np.isnan(copies[: lags.stop])] = 0.0
    return copies


def _arx_denominator(stretches: Sequence[Stretch], na: int, nb: int) -> Array:
    rows = np.vstack(
        [
            np.hstack([-lagged(y, range(1, na + 1)), lagged(u, range(nb)), np.ones_like(y), y])
            for u, y in stretches
        ]
    )
    return least_squares(rows[~np.isnan(rows.sum(axis=1))])[:na]


def _stable_denominator(poles: Poles) -> Array:
    """The poles mirrored into the unit circle, and drawn in until rounding leaves them there."""
    poles = poles / np.maximum(np.abs(poles), 1) ** 2
    margin = MARGIN
    while True:
        a = np.poly(poles / np.maximum(np.abs(poles) / (1 - margin), 1)).real[1:].astype(float)
        if _is_stable(a):
            return a
        margin = min(2 * margin, 1.0)


def _is_stable(a: Array) -> bool:
    """The Schur-Cohn test: every reflection coefficient lies within (-1, 1)."""
    while len(a) and abs(a[-1]) < 1 - 1e-13:
        a = (a[:-1] - a[-1] * a[-2::-1]) / (1 - a[-1] ** 2)
    return not len(a)


def _stacked(outputs: Sequence[TransferFunctions]) -> TransferFunctions:
    a, b, offset, errors = zip(*outputs, strict=True)
    error = float(np.sqrt(np.mean(np.square(errors))))
    return TransferFunctions(np.vstack(a), np.vstack(b), np.concatenate(offset), error)
