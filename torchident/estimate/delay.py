"""The number of samples that each input takes to reach the outputs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.estimate.dynamics import window_covariance
from torchident.estimate.stretches import Stretch, as_stretches, excerpts, interpolated
from torchident.estimate.terms import lagged

MAX_DELAY = 600
MEMORY = 10  # lags that describe the dynamics and the colour of the noise
CERTAIN = 20.0  # squared standard scores: chance does not reach this one
LIKELY = 4.0  # and reaches this one once in twenty


def estimate_delay(records: Sequence[Data]) -> tuple[int, ...]:
    """For each input, the first lag at which any output responds; 0 if none clearly does.

    A cross-correlation finds roughly where the response lies. An ARX model that reaches that far
    then tells, lag by lag, whether a newer input adds anything to the older ones.
    """
    stretches = excerpts(as_stretches(records), 16_000)
    nu, ny = stretches[0].u.shape[1], stretches[0].y.shape[1]
    memory = int(np.clip(sum(len(u) for u, _ in stretches) // (12 * (nu + 1)), 1, MEMORY))
    onsets = []
    for i in range(ny):
        single = [Stretch(u, y[:, i : i + 1]) for u, y in stretches if not np.isnan(y[:, i]).all()]
        if single:
            reach = _peak_lags(single, memory) + memory
            onsets.append([_onset(scores) for scores in _lag_scores(single, reach, memory)])
    found = [[lag for lag in lags if lag is not None] for lags in zip(*onsets, strict=True)]
    return tuple(min(lags, default=0) for lags in found)


def _peak_lags(stretches: Sequence[Stretch], memory: int) -> np.ndarray:
    """For each input, the first lag at which its innovations correlate well with the output's."""
    nu = stretches[0].u.shape[1]
    lags = min(MAX_DELAY, max(len(u) for u, _ in stretches) // (nu + 2)) + 1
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


def _lag_scores(stretches: Sequence[Stretch], reach: np.ndarray, memory: int) -> list[Array]:
    """For each input and lag, the fall in squared error that it adds to all older lags.

    In units of the residual variance, so chi-squared with one degree where there is no response.
    """
    blocks = []
    for u, y in stretches:
        inputs = [lagged(u[:, j], range(oldest, -1, -1)).T for j, oldest in enumerate(reach)]
        blocks.append(np.vstack([np.ones(len(u)), lagged(y, range(1, memory + 1)).T, *inputs, y.T]))
    rows = np.hstack(blocks)
    rows = rows[:, ~np.isnan(rows.sum(axis=0))]
    size, freedom = len(rows), rows.shape[1] - len(rows)
    if freedom < 3:
        return [np.zeros(1) for _ in reach]
    gram = rows @ rows.T
    gram += np.diag(1e-11 * np.diag(gram) + 1e-30)
    scores = []
    for own in np.split(np.arange(memory + 1, size - 1), np.cumsum(reach + 1)[:-1]):
        order = np.r_[np.setdiff1d(np.arange(size - 1), own), own, size - 1]
        last = cholesky(gram[np.ix_(order, order)], lower=True, check_finite=False)[-1]
        squares = freedom * (last[-2 : -len(own) - 2 : -1] / last[-1]) ** 2
        # With few samples the residual variance is itself uncertain: from F to chi-squared.
        scores.append(freedom * np.log1p(squares / freedom))
    return scores


def _onset(scores: Array) -> int | None:
    """Where the run of evidence that first becomes certain began."""
    evidence, start = 0.0, 0
    for lag, score in enumerate(scores):
        evidence += score - LIKELY
        if evidence <= 0:
            evidence, start = 0.0, lag + 1
        elif evidence > CERTAIN - LIKELY:
            return start
    return None
