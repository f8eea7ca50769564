"""Ways to share a linear model's poles and zeros between two filters with a map between them."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.estimate.free_run import least_squares
from torchident.estimate.terms import lagged

_MOST_SHARES = 24  # of the poles, and of the zeros for each of those
_DEGREE = 3  # of the map by which splits are ranked
_EACH = 2  # splits that are kept for one share of the poles


class Split(NamedTuple):
    """Numerators and monic denominators of the first and the second filter, from lag 0."""

    b_in: Array
    a_in: Array
    b_out: Array
    a_out: Array

    def shifted(self, samples: float) -> "Split":
        """Nearly the same filters, with a fraction of a sample's delay moved to the first."""
        return self._replace(
            b_in=self.b_in + samples * np.diff(self.b_in, prepend=0),
            b_out=self.b_out - samples * np.diff(self.b_out, prepend=0),
        )


def ranked_splits(
    u: Array,
    y: Array,
    b: Array,
    a: Array,
    na: Sequence[int],
    nb: Sequence[int],
    rng: np.random.Generator,
) -> list[tuple[float, Split]]:
    """Splits of b/a into filters with at most na poles and nb taps each, with the error that a
    least-squares polynomial between them leaves. u is already delayed, and y may hold NaN.

    Data determines zeros far worse than poles. So besides the shares of b's zeros, each filter is
    also tried as a pure delay with the other's taps fitted anew.
    """
    from scipy.signal import lfilter

    def solved(columns: Array) -> tuple[Array, float]:
        table = np.column_stack([columns, np.ones_like(y), y])[max(len(y) // 20, *nb) :]
        weights = least_squares(table)
        return weights[:-1], float(np.nanstd(table[:, :-1] @ weights - table[:, -1]))

    def scored(split: Split) -> tuple[float, Split]:
        x = lfilter(split.b_in, split.a_in, u)
        size = np.sqrt(np.mean(x**2)) + 1e-100
        powers = lfilter(split.b_out, split.a_out, np.cumprod([x / size] * _DEGREE, axis=0))
        gain = powers[0].std() + 1e-100
        return solved(powers.T / gain)[1], split._replace(
            b_in=split.b_in / size, b_out=split.b_out / gain
        )

    def taps_after(lag: int, count: int) -> Array:
        return solved(np.nan_to_num(lagged(through_poles, range(lag, lag + count))))[0]

    through_poles = lfilter([1.0], a, u)
    zeros = _some(_shares(np.roots(b), nb[0] - 1, nb[1] - 1), rng)
    zeros += [(tap, taps_after(lag, nb[1])) for lag, tap in enumerate(np.eye(nb[0])[:4])]
    zeros += [(taps_after(lag, nb[0]), tap) for lag, tap in enumerate(np.eye(nb[1])[:4])]
    ranked = []
    for a_in, a_out in _some(_shares(np.roots(a), *na), rng):
        splits = [scored(Split(b_in, a_in, b_out, a_out)) for b_in, b_out in zeros]
        ranked += sorted(splits, key=lambda pair: pair[0])[:_EACH]
    return sorted(ranked, key=lambda pair: pair[0])


def _some(
    shares: Iterator[tuple[Array, Array]], rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    listed = list(islice(shares, 4096))
    return [listed[i] for i in rng.permutation(len(listed))[:_MOST_SHARES]]


def _shares(roots: np.ndarray, most_in: int, most_out: int) -> Iterator[tuple[Array, Array]]:
    """Pairs of real polynomials that between them have these roots."""
    factors = [[root, root.conj()] if root.imag else [root] for root in roots if root.imag >= 0]
    for sides in islice(product((0, 1), repeat=len(factors)), 2**16):
        shares: tuple[list[complex], list[complex]] = ([], [])
        for factor, side in zip(factors, sides, strict=True):
            shares[side].extend(factor)
        if len(shares[0]) <= most_in and len(shares[1]) <= most_out:
            yield np.atleast_1d(np.poly(shares[0]).real), np.atleast_1d(np.poly(shares[1]).real)
