"""The Hammerstein model: a static map, then a linear filter."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.estimate.stretches import as_stretches, excerpts
from torchident.estimate.transfer_function import TransferFunctions, fit_taps
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.static_maps import StaticMap, static_map
from torchident.models.block import BlockModel, linear_starts, set_filter


class Hammerstein(BlockModel):
    """x = u + g2 u^2 + ...,  y = B(q) / (A(q) (1 - q^-1)^integrators) x + offset + C(q)/D(q) e.

    `nonlinearity` is a polynomial of `degree`, or a spline or an MLP of `units`.
    """

    map: StaticMap
    filter: LinearFilter

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        degree: int = 3,
        *,
        nonlinearity: str = "polynomial",
        units: int = 12,
        integrators: int = 0,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.chain(
            map=static_map(nonlinearity, n_inputs, degree, units, constant=False),
            filter=LinearFilter(n_inputs, n_outputs, na, nb, nk, integrators),
            offset=not integrators,
        )

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        for a, b, offset, _ in input_map_starts(self.map, self.filter, records):
            set_filter(self, self.filter, a, b, offset)
            yield self


def excerpted(records: Sequence[Data]) -> list[Data]:
    return [records[0].replace(u=u, y=y) for u, y in excerpts(as_stretches(records))]


def input_map_starts(
    static: StaticMap, block: LinearFilter, records: Sequence[Data]
) -> Iterator[TransferFunctions]:
    """Set the map and yield a filter to follow it, for each of a few starts."""
    static.cover(np.concatenate([record.u for record in records]))
    parts = excerpted(records)
    features = [static.features(part.u) for part in parts]
    weights = best_combination(features, block, parts)
    static.set_weights(weights)
    mapped = [p.replace(u=(f * weights).sum(-1)) for p, f in zip(parts, features, strict=True)]
    yield from linear_starts(block, mapped)


def best_combination(
    features: Sequence[Array], block: LinearFilter, records: Sequence[Data]
) -> Array:
    """Weights (input, feature) for each record's features (time, input, feature).

    Given the poles, the output is linear in the taps of each feature. The best rank-one
    approximation of those taps gives the weights.
    """
    bases = [_whitening(column) for column in np.concatenate(features).swapaxes(0, 1)]
    counts = [basis.shape[1] for basis in bases]
    names = [f"f{i}" for i in range(sum(counts))]
    expanded = [
        r.replace(u=np.hstack([f[:, j] @ basis for j, basis in enumerate(bases)]), inputs=names)
        for r, f in zip(records, features, strict=True)
    ]
    poles = linear_starts(block, records)[0].a
    for _ in range(block.integrators):
        poles = np.array([np.convolve([1, *row], [1, -1])[1:] for row in poles])
    taps = fit_taps(expanded, poles, block.nb, np.repeat(block.nk, counts).tolist()).b
    weights = []
    for basis, own in zip(bases, np.split(taps, np.cumsum(counts)[:-1], axis=1), strict=True):
        # Weigh the taps by what they do to the output: their sum matters most behind slow poles.
        responses = np.hstack([_impulse_responses(b, a) for b, a in zip(own, poles, strict=True)])
        weights.append(basis @ np.linalg.svd(responses, full_matrices=False)[0][:, 0])
    return np.array(weights)


def _whitening(features: Array) -> Array:
    """Combinations of the features that are uncorrelated and of unit variance."""
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(features.T)))
    kept = variances >= 1e-9 * variances[-1]
    return directions[:, kept] / np.sqrt(np.maximum(variances[kept], 1e-12))


def _impulse_responses(taps: Array, a: Array) -> Array:
    from scipy.signal import lfilter

    return lfilter([1.0], [1.0, *a], np.pad(taps, [(0, 0), (0, 500)]))
