"""The number of samples that each input takes to reach the outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.estimate.dynamics import RATE_STEP, DynamicsEstimator, window_covariance
from torchident.estimate.order import affordable_order, information
from torchident.estimate.stretches import (
    Stretch,
    aligned,
    as_stretches,
    decimated,
    excerpts,
    interpolated,
)
from torchident.estimate.terms import Indices, lagged
from torchident.estimate.transfer_function import ranked_fits, refined

MAX_DELAY = 600
MEMORY = 10  # lags that describe the dynamics and the colour of the noise
CERTAIN = 20.0  # squared standard scores: chance does not reach this one
LIKELY = 4.0  # and reaches this one once in twenty
SHARP = 100.0  # an onset this clear hides no earlier response
ORDERS = (1, 2, 3, 5)


class _Onset(NamedTuple):
    certain: int  # the lag by which the response is beyond doubt
    gradual: bool
    lag: int  # where it seems to begin


def estimate_delay(records: Sequence[Data]) -> tuple[int, ...]:
    """For each input, the first lag at which any output responds; 0 if none clearly does.

    A cross-correlation finds roughly where the response lies. An ARX model that reaches that far
    then tells, lag by lag, whether a newer input adds anything to the older ones. A response that
    rises slowly out of the noise is seen too late that way, so low-order models trace it back.
    """
    stretches = excerpts(as_stretches(records), 16_000)
    outputs = [
        [Stretch(u, y[:, i : i + 1]) for u, y in stretches if not np.isnan(y[:, i]).all()]
        for i in range(len(records[0].outputs))
    ]
    table = [(single, _onsets(single)) for single in outputs if single]
    delays = []
    for j in range(len(records[0].inputs)):
        found = [(onset, i) for i, (_, onsets) in enumerate(table) if (onset := onsets[j])]
        onset, i = min(found, default=(_Onset(0, False, 0), 0))
        if onset.gradual and onset.lag:
            single, onsets = table[i]
            delays.append(_traced_back(single, [other.lag if other else 0 for other in onsets], j))
        else:
            delays.append(onset.lag)
    return tuple(delays)


def _onsets(stretches: Sequence[Stretch], lags: int = MAX_DELAY) -> list[_Onset | None]:
    """Each input's first certain response in one output, at a lower rate if it is too faint."""
    nu, samples = stretches[0].u.shape[1], sum(len(u) for u, _ in stretches)
    longest = max(len(u) for u, _ in stretches)
    memory = int(np.clip(min(samples // (12 * (nu + 1)), longest // 4), 1, MEMORY))
    reach = _peak_lags(stretches, memory, lags) + memory
    onsets = [_onset(scores, memory) for scores in _lag_scores(stretches, reach, memory)]
    slower = [decimated(s, RATE_STEP) for s in stretches if len(s.u) >= 50 * RATE_STEP]
    if all(onsets) or not slower or lags < MEMORY:
        return onsets
    return [
        fine or (coarse and _Onset(RATE_STEP * (coarse.certain + 1), True, RATE_STEP * coarse.lag))
        for fine, coarse in zip(onsets, _onsets(slower, lags // RATE_STEP), strict=True)
    ]


def _traced_back(stretches: Sequence[Stretch], nk: Sequence[int], j: int) -> int:
    """The delay of input j, at most nk[j], that gives low-order models their best free run."""
    first, stretches = max(nk), excerpts(stretches, 8000)

    def shifted(back: int) -> list[Stretch]:
        delays = [delay - back * (k == j) for k, delay in enumerate(nk)]
        skip = first - max(delays)  # so that every delay is scored on the same samples
        return aligned([Stretch(u[skip:], y[skip:]) for u, y in stretches], delays)

    part = shifted(0)
    if not part:
        return 0
    orders = [order for order in ORDERS if order <= affordable_order(part)]
    estimator = DynamicsEstimator(part, orders[-1])
    fits = [ranked_fits(part, estimator, order, order)[0] for order in orders]
    costs = {0: min(information(part, fit) for fit in fits)}
    back = misses = 0
    while back < nk[j] and misses < 3:
        back = min(back + 1 + back // 5, nk[j])
        part = shifted(back)
        fits = [refined(part, fit.a[0], fit.a.size) for fit in fits]
        cost = min(information(part, fit) for fit in fits)
        misses = 0 if cost < min(costs.values()) + LIKELY else misses + 1
        costs[back] = cost
    return nk[j] - max(back for back, cost in costs.items() if cost < min(costs.values()) + LIKELY)


def _peak_lags(stretches: Sequence[Stretch], memory: int, lags: int) -> Indices:
    """For each input, the first lag at which its innovations correlate well with the output's."""
    nu = stretches[0].u.shape[1]
    lags = min(lags, max(len(u) for u, _ in stretches) // (nu + 2)) + 1
    covariance = window_covariance(stretches, memory + 1)
    if covariance is None:
        return np.zeros(nu, dtype=int)
    blocks = [covariance[c :: nu + 1, c :: nu + 1] for c in range(nu + 1)]
    filters = [np.linalg.inv(b + 1e-6 * np.diag(np.diag(b)))[-1] for b in blocks]
    correlation, energy, samples = np.zeros((nu, lags)), np.zeros(nu + 1), 0
    for u, y in stretches:
        if len(u) > memory:
            pairs = zip([*u.T, interpolated(y)[:, 0]], filters, strict=True)
            white = np.array([np.correlate(signal, taps) for signal, taps in pairs])
            white -= white.mean(axis=1, keepdims=True)
            spectra = np.fft.rfft(white, 1 << (len(u) + lags).bit_length())
            correlation += np.fft.irfft(spectra[:-1].conj() * spectra[-1])[:, :lags]
            energy += (white**2).sum(axis=1)
            samples += white.shape[1]
    scores = samples * correlation**2 / (energy[:-1, None] * energy[-1] + 1e-300)
    peak = scores.max(axis=1, keepdims=True)
    clear = peak[:, 0] > 2 * np.log(lags) + 6
    return np.where(clear, np.argmax(scores >= 0.6 * peak, axis=1), min(2 * memory, lags // 2))


def _lag_scores(stretches: Sequence[Stretch], reach: Indices, memory: int) -> list[Array]:
    """For each input and lag, the fall in squared error that it adds to all older lags.

    In units of the residual variance, so chi-squared with one degree where there is no response.
    """
    blocks = []
    for u, y in stretches:
        inputs = [lagged(u[:, j], range(oldest + 1)).T for j, oldest in enumerate(reach)]
        blocks.append(np.vstack([np.ones(len(u)), lagged(y, range(1, memory + 1)).T, *inputs, y.T]))
    rows = np.hstack(blocks)
    rows = rows[:, ~np.isnan(rows.sum(axis=0))]
    size, freedom = len(rows), rows.shape[1] - len(rows)
    if freedom < 3:
        return [np.zeros(1) for _ in reach]
    gram = rows @ rows.T
    gram += np.diag(1e-11 * np.diag(gram) + 1e-30)
    lower = cholesky(gram, lower=True, check_finite=False)
    inverse = solve_triangular(lower[:-1, :-1], np.eye(size - 1), lower=True)[:, memory + 1 :]
    scores = []
    for own in np.split(inverse, np.cumsum(reach + 1)[:-1], axis=1):
        # Orthogonalised in turn, these columns are what the fit loses as each lag is dropped.
        squares = freedom * (lower[-1, :-1] @ np.linalg.qr(own)[0] / lower[-1, -1]) ** 2
        # With few samples the residual variance is itself uncertain: from F to chi-squared.
        scores.append(freedom * np.log1p(squares / freedom))
    return scores


def _onset(scores: Array, memory: int) -> _Onset | None:
    """Where the run of evidence that first becomes certain began."""
    evidence, start = 0.0, 0
    for lag, score in enumerate(scores):
        evidence += score - LIKELY
        if evidence <= 0:
            evidence, start = 0.0, lag + 1
        elif evidence > CERTAIN - LIKELY:
            # The oldest lags stand in for all beyond them, so they locate nothing.
            located = start < len(scores) - memory
            return _Onset(lag, scores[start] < SHARP, start) if located else None
    return None
