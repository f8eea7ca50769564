"""The covariance of the fitted parameters, and the changes to them that the data cannot see.

With residuals e and their Jacobian J, the estimate errs by (J'J)^-1 J'e. Its covariance is
(J'J)^-1 J'RJ (J'J)^-1, where R, the covariance of e, comes from an autoregression on the
residuals. Each window's first state is projected out of J.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_toeplitz

from torchident.analysis.residuals import autocovariance
from torchident.analysis.uncertainty import is_black_box, natural_size
from torchident.arrays import Array
from torchident.training.objective import Objective, Window

_FLOOR = 1e-9  # of an output's spread: noise-free data is taken to be this noisy
_BY_PRODUCTS, _BY_QR = 1e-6, 1e-11  # the smallest singular values that each way resolves
_SMALL = 3e6  # multiplications, up to which QR costs next to nothing
_CHUNK = 16_384  # samples
_COLOURED = 250_000  # values of J that are filtered to find what the noise's colour does
_NOISE_SAMPLES, _NOISE_ORDER, _TAIL = 20_000, 30, 500


class Noise(NamedTuple):
    """A_i(q) e_i = (mixing @ w)_i, for white w of unit variance."""

    polynomials: list[Array]
    mixing: Array
    variance: float

    def weigh(self, rows: Array) -> Array:
        """From J (time, output, column) to a matrix whose products are J'RJ."""
        from scipy.signal import lfilter

        if any(len(a) > 1 for a in self.polynomials):
            rows = np.pad(rows[::-1], [(0, min(len(rows), _TAIL)), (0, 0), (0, 0)])
            for i, a in enumerate(self.polynomials):
                rows[:, i] = lfilter([1.0], a, rows[:, i], axis=0)
        return np.tensordot(self.mixing, rows, (0, 1)).reshape(-1, rows.shape[-1])


class Information(NamedTuple):
    """A root of J'J, the norms of J's columns, and J'J and J'RJ over some of the samples."""

    root: Array
    norms: Array
    plain: Array
    weighed: Array


def covariance(
    objective: Objective, theta: Array, residuals: list[Array]
) -> tuple[Array, Array] | None:
    """`deviations` and `blind` as a Calibration holds them, or None if J is not finite."""
    model, n, noise = objective.model, objective.n_free, _noise(objective, theta, residuals)
    size = natural_size(objective.parameters(theta)[:n], model)
    precise = not is_black_box(model)
    small = objective.count * (n + model.n_states) ** 2 < _SMALL
    for exact in (True,) if precise and small else (False, True)[: 1 + precise]:
        with np.errstate(all="ignore"):
            gathered = _information(objective, theta, noise, exact)
        if gathered is None:
            return None
        found = gathered
        # A dead unit's column is tiny but not zero, and must not be scaled up to count.
        norms = np.maximum(found.norms, 1e-12 * ((found.norms * size).max() or 1) / size)
        _, singular, turn = np.linalg.svd(found.root / norms)
        if singular[-1] > 10 * _BY_PRODUCTS:
            break
    seen = singular > (_BY_QR if exact else _BY_PRODUCTS)
    unseen = np.linalg.qr(turn[~seen].T / (norms * size)[:, None])[0]

    whitening = turn[seen].T / singular[seen] / norms[:, None]  # J @ whitening is orthonormal
    middle = _coloured(found, whitening, noise.variance)
    # A penalty counts as a prior, so that the errors include the bias that it brings.
    pull = (whitening / objective.unit[:, None])[objective.penalized]
    prior = objective.count * objective.regularization * pull.T @ pull
    root = _root(middle + noise.variance * prior).T
    relative = whitening @ np.linalg.solve(np.eye(len(prior)) + prior, root) / size[:, None]
    axes, lengths, _ = np.linalg.svd(relative - unseen @ (unseen.T @ relative), False)
    if not precise:  # a network is not linear in its weights over more than their own size
        lengths = np.minimum(lengths, 1.0)
    return size[:, None] * axes * lengths, size[:, None] * unseen


def _coloured(found: Information, whitening: Array, variance: float) -> Array:
    """J'RJ where J'J is the identity, extended from the samples on which it was computed."""
    plain, weighed = (root @ whitening for root in (found.plain, found.weighed))
    slight = 1e-6 * np.eye(whitening.shape[1])  # directions that those samples miss count as white
    values, vectors = np.linalg.eigh(plain.T @ plain + slight)
    stretch = vectors / np.sqrt(values) @ vectors.T
    return stretch @ (weighed.T @ weighed + variance * slight) @ stretch


def _information(
    objective: Objective, theta: Array, noise: Noise, exact: bool
) -> Information | None:
    n, outputs = objective.n_free, objective.model.n_outputs
    every = max(1, objective.count // max(_COLOURED // n, 20 * n))
    totals, squares, chunks = [_Sum(n, exact) for _ in range(3)], np.zeros(n), 0
    for window in objective.windows:
        width = n + window.columns.stop - window.columns.start
        whole, plain, weighed = sums = [_Sum(width, exact) for _ in totals]
        for rows in _rows(objective, theta, window):
            flat = rows[..., :width].reshape(len(rows) * outputs, width)
            whole.add(flat)
            if chunks % every == 0:
                weighed.add(noise.weigh(rows[..., :width]))
                if every > 1:
                    plain.add(flat)
            chunks += 1
        if not all(np.isfinite(each.held).all() for each in sums):
            return None
        root = whole.root()
        squares += np.square(root[:, :n]).sum(axis=0)
        without_state = _projection(root, n, _BY_QR if exact else _BY_PRODUCTS)
        roots = root, plain.root() if every > 1 else root, weighed.root()
        for total, part in zip(totals, roots, strict=True):
            total.add(part @ without_state)
    root, plain_root, weighed_root = (total.root() for total in totals)
    return Information(root, np.sqrt(squares), plain_root, weighed_root)


def _rows(objective: Objective, theta: Array, window: Window) -> Iterator[Array]:
    p, x0 = objective.parameters(theta), objective.first_state(theta, window)
    for _, rows, *_ in objective.cell.jacobian(p, x0, window.stream, objective.n_free):
        yield from np.array_split(rows, -(-len(rows) // _CHUNK))


def _projection(root: Array, n: int, resolved: float) -> Array:
    """Pairs each change of the first n columns with the change of state that best hides it."""
    norms = np.linalg.norm(root[:, n:], axis=0)
    norms = np.where(norms > 0, norms, 1)
    inverse = np.linalg.pinv(root[:, n:] / norms, resolved) / norms[:, None]
    return np.vstack([np.eye(n), -inverse @ root[:, :n]])


class _Sum:
    """Gathers J'J from J's rows: as products, which is fast, or `exact`ly, as a QR factor."""

    def __init__(self, width: int, exact: bool) -> None:
        self.held, self.exact = np.zeros((width, width)), exact

    def add(self, rows: Array) -> None:
        if self.exact:
            stacked = np.concatenate([self.held.T, rows.T], axis=1).T  # in LAPACK's order
            self.held = qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1]
        else:
            self.held += rows.T @ rows

    def root(self) -> Array:
        return self.held if self.exact else _root(self.held)


def _root(products: Array) -> Array:
    """A matrix R with R'R equal to these products."""
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(products / norms / norms[:, None])
    return (vectors * np.sqrt(np.maximum(values, 0))).T * norms


def _noise(objective: Objective, theta: Array, residuals: list[Array]) -> Noise:
    """Each output's autoregression has the order with the least AIC, if that is clearly less."""
    outputs = objective.model.n_outputs
    windows = list(zip(residuals, objective.windows, strict=True))
    longest = -(-_NOISE_SAMPLES // min(len(windows), 8))
    windows = windows[:: max(1, len(windows) * min(len(residuals[0]), longest) // _NOISE_SAMPLES)]
    e = np.concatenate([r[:longest] for r, _ in windows])
    seen = np.concatenate([w.stream[:longest, -outputs:] for _, w in windows])
    counts = np.maximum(seen.sum(axis=0), 1)
    lagged = autocovariance(e, min(_NOISE_ORDER, len(e) // 20)) / counts
    polynomials = [_autoregression(r, count) for r, count in zip(lagged.T, counts, strict=True)]
    white = [np.convolve(x, a)[: len(e)] for x, a in zip(e.T, polynomials, strict=True)]
    innovations = np.array(white) / np.sqrt(counts)[:, None]
    # The level comes from all samples, and from the degrees of freedom that the fit left them.
    squares = sum(np.einsum("ij,ij->j", r, r) for r in residuals)
    totals = sum(w.stream[:, -outputs:].sum(axis=0) for w in objective.windows)
    free = max(1 - len(theta) / objective.count, 1 / objective.count)
    variances = squares / np.maximum(totals, 1) / free
    innovations *= np.sqrt(variances / np.maximum(lagged[0], 1e-300))[:, None]
    mixing = _root(innovations @ innovations.T + _FLOOR**2 * np.eye(outputs)).T
    return Noise(polynomials, mixing, float(np.mean(variances)) + _FLOOR**2)


def _autoregression(covariances: Array, count: float) -> Array:
    best, least = np.ones(1), -4.0
    if covariances[0] <= _FLOOR**2:
        return best
    r = np.r_[1 + 1e-9, covariances[1:] / covariances[0]]
    for order in range(1, len(r)):
        a = np.r_[1, -solve_toeplitz(r[:order], r[1 : order + 1], check_finite=False)]
        if (aic := count * np.log(max(a @ r[: order + 1], 1e-12)) + 2 * order) < least:
            best, least = a, aic
    return best
