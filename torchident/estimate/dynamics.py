"""Candidates for a linear system's dynamics: pairs (A, C), from several estimators.

No estimator suits all data. Subspace fits with past outputs suit light damping, those with past
inputs alone suit coloured noise, and a long ARX model suits feedback. All are read off one
covariance matrix of a sliding window, at several sample rates for the sake of oversampled data.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cholesky, lstsq, solve_triangular

from torchident.arrays import Array
from torchident.estimate.stretches import Stretch, decimated, excerpts, interpolated
from torchident.estimate.terms import Indices

Dynamics = tuple[Array, Array]

HORIZON = 16
RATE_STEP = 3
RATES = 7


class DynamicsEstimator:
    """Offers dynamics of any order up to `max_order`.

    The `taps` input lags after lag 0 may act freely, beside the dynamics.
    """

    def __init__(self, stretches: Sequence[Stretch], max_order: int, taps: int = 0) -> None:
        self.nu, self.ny = stretches[0].u.shape[1], stretches[0].y.shape[1]
        self.bases: list[tuple[int, Array]] = []
        least = -(-max_order // self.ny) + 1
        usual = max(min(HORIZON, 100 // (self.nu + self.ny)), least + least // 2)
        for level in range(RATES):
            factor, part = RATE_STEP**level, excerpts(stretches)
            free = min(taps // factor, 2 * HORIZON)
            affordable = [h for h in range(least, usual + 1) if self._enough(part, 2 * h + free)]
            if level and not affordable:
                break
            longest = max(affordable, default=least)
            for horizon in sorted({longest, longest if level else least}):
                covariance = window_covariance(part, 2 * horizon + free)
                if covariance is not None:
                    self.bases += [(factor, b) for b in self._bases(covariance, horizon, free)]
            stretches = [decimated(s, RATE_STEP) for s in stretches if len(s.u) >= RATE_STEP]
            if not stretches:
                break

    def candidates(self, order: int) -> Iterator[Dynamics]:
        """Pairs with no pole outside the unit circle. The last needs no data."""
        for factor, basis in self.bases:
            observability = basis[:, :order]
            if observability.shape[1] == order:
                shift = lstsq(observability[: -self.ny], observability[self.ny :])[0]
                yield _stable_root(shift, factor), observability[: self.ny]
        lags = np.diag(np.linspace(0.8, 0.0, order)) + 0.5 * np.eye(order, k=1)
        yield lags, np.eye(order)[np.arange(self.ny) * order // self.ny]

    def _enough(self, stretches: Sequence[Stretch], width: int) -> bool:
        rows = sum(max(len(u) - width + 1, 0) for u, _ in stretches)
        return rows >= 2 * width * (self.nu + self.ny)

    def _bases(self, covariance: Array, horizon: int, free: int) -> Iterator[Array]:
        """Extended observability matrices [C; CA; ...], the strongest directions first."""
        index = np.arange(len(covariance)).reshape(-1, self.nu + self.ny)
        u, y = index[:, : self.nu], index[:, self.nu :]
        order = np.concatenate([u[horizon:], u[:horizon], y], axis=None)
        lower = cholesky(covariance[np.ix_(order, order)], lower=True, check_finite=False)
        future = lower[-horizon * self.ny :]
        past_inputs = future[:, u[horizon:].size : u.size]
        past = future[:, u[horizon:].size : -horizon * self.ny]
        for explained in (past, past_inputs):
            yield np.linalg.svd(explained, full_matrices=False)[0]
        if horizon >= HORIZON // 4:
            response = self._arx_response(covariance, 4 * horizon + free)[free + 1 :]
            hankel = sliding_window_view(response, horizon, axis=0)[..., ::-1]
            # Weighted by the input's covariance, so that unexcited frequencies do not count.
            inputs = u[:horizon].ravel()
            weight = np.linalg.cholesky(covariance[np.ix_(inputs, inputs)])
            weighted = hankel.transpose(0, 1, 3, 2).reshape(-1, len(inputs)) @ weight
            yield np.linalg.svd(weighted, full_matrices=False)[0]

    def _arx_response(self, covariance: Array, length: int) -> Array:
        """The impulse response (length, ny, nu) of the ARX model that spans the window."""
        nu, ny = self.nu, self.ny
        lower = cholesky(covariance, lower=True, check_finite=False)
        weights = solve_triangular(lower[:-ny, :-ny].T, lower[-ny:, :-ny].T).T
        lags = len(covariance) // (nu + ny) - 1
        signals = np.zeros((lags + length, nu + ny, nu))
        signals[lags, :nu] = np.eye(nu)
        for t in range(length):
            signals[lags + t, nu:] = weights @ signals[t : t + lags + 1].reshape(-1, nu)[:-ny]
        return np.nan_to_num(signals[lags:, nu:]).clip(-1e100, 1e100)


def rising_orders(order: int) -> list[int]:
    """Orders to fit on the way to `order`.

    Surplus poles go to the noise and can spoil the others, so a simpler fit is worth extending.
    """
    return sorted({min(order, 2), order if order < 6 else 2 * (order // 3), order})


def spare_poles(count: int) -> Array:
    """Fast, distinct poles that do little harm when added to a model."""
    return np.linspace(0.1, 0.5, count)


def window_covariance(stretches: Sequence[Stretch], width: int) -> Array | None:
    """The covariance of [u(t), y(t), u(t+1), y(t+1), ...] over `width` samples.

    Windows with missing outputs are left out, or interpolated if too few others remain.
    """
    long = [stretch for stretch in stretches if len(stretch.u) >= width]
    if not long:
        return None
    signals = np.vstack([np.hstack([u, interpolated(y)]) for u, y in long])
    signals = signals - np.nan_to_num(signals).mean(axis=0)
    size = width * signals.shape[1]
    # A row of NaN after each stretch rules out the windows that span two.
    ends = np.cumsum([len(u) for u, _ in long])
    signals = np.insert(signals, ends, np.nan, axis=0)
    measured = np.insert(np.concatenate([y.sum(axis=1) for _, y in long]), ends, np.nan)
    usable, complete = (_whole_windows(s, width) for s in (signals.sum(axis=1), measured))
    starts = complete if len(complete) >= max(2 * size, len(usable) / 5) else usable
    if not len(starts):
        return None
    windows = sliding_window_view(signals.ravel(), size)[:: signals.shape[1]]
    total, mean = np.zeros((size, size)), np.zeros(size)
    for first in range(0, len(starts), 1024):
        block = windows[starts[first : first + 1024]]
        total += block.T @ block
        mean += np.ones(len(block)) @ block / len(starts)
    total /= len(starts)
    return total - np.outer(mean, mean) + np.eye(size) * (1e-13 * total.diagonal().max() + 1e-30)


def _whole_windows(signal: Array, width: int) -> Indices:
    gaps = np.r_[0, np.cumsum(np.isnan(signal))]
    return np.flatnonzero(gaps[width:] == gaps[:-width])


def _stable_root(A: Array, factor: int) -> Array:
    """A^(1/factor), with unstable poles mirrored in the unit circle."""
    poles, vectors = np.linalg.eig(A)
    radius = np.abs(poles)
    if factor == 1 and radius.max() <= 1:
        return A
    # A negative pole has no real root; a positive one decays as fast.
    angle = np.angle(poles) * ((poles.imag != 0) | (factor == 1))
    radius = np.minimum(radius, 1 / np.maximum(radius, 1))
    roots = radius ** (1 / factor) * np.exp(1j * angle / factor)
    root = ((vectors * roots) @ np.linalg.pinv(vectors)).real
    return root / max(np.abs(np.linalg.eigvals(root)).max(), 1)
