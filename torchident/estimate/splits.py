"""Ways to share a linear model's poles and zeros between two filters with a map between them."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.estimate.free_run import least_squares

_MOST_SPLITS = 160
_DEGREE = 3  # of the map by which splits are ranked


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
    least-squares polynomial between them leaves. u is already delayed, and y may hold NaN."""
    from scipy.signal import lfilter

    poles = list(islice(_shares(np.roots(a), *na), 4096))
    zeros = list(islice(_shares(np.roots(b), nb[0] - 1, nb[1] - 1), 4096))
    ranked = []
    for choice in rng.permutation(len(poles) * len(zeros))[:_MOST_SPLITS]:
        (a_in, a_out), (b_in, b_out) = poles[choice // len(zeros)], zeros[choice % len(zeros)]
        x = lfilter(b_in, a_in, u)
        size = np.sqrt(np.mean(x**2)) + 1e-300
        powers = lfilter(b_out, a_out, np.cumprod([x / size] * _DEGREE, axis=0))
        gain = powers[0].std() + 1e-300
        columns = np.vstack([powers / gain, np.ones_like(y), y]).T[len(y) // 20 :]
        columns = columns[~np.isnan(columns[:, -1])]
        error = np.std(columns[:, :-1] @ least_squares(columns) - columns[:, -1])
        ranked.append((float(error), Split(b_in / size, a_in, b_out / gain, a_out)))
    return sorted(ranked, key=lambda pair: pair[0])


def _shares(roots: np.ndarray, most_in: int, most_out: int) -> Iterator[tuple[Array, Array]]:
    """Pairs of real polynomials that between them have these roots."""
    factors = [
        [root] if root.imag == 0 else [root, root.conj()] for root in roots if root.imag >= 0
    ]
    for sides in islice(product((0, 1), repeat=len(factors)), 2**16):
        first, second = (
            [
                root
                for factor, own in zip(factors, sides, strict=True)
                if own == side
                for root in factor
            ]
            for side in (0, 1)
        )
        if len(first) <= most_in and len(second) <= most_out:
            yield np.atleast_1d(np.poly(first).real), np.atleast_1d(np.poly(second).real)
