"""The Wiener model: a linear filter, then a static map."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from torchident.data.record import Data
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.static_maps import StaticMap, static_map
from torchident.models.block import BlockModel, fit_output_map, linear_starts


class Wiener(BlockModel):
    """x = B(q)/A(q) u,  y = g0 + x + g2 x^2 + ... + C(q)/D(q) e.

    `nonlinearity` is a polynomial of `degree`, or a spline or an MLP of `units`. It starts from
    the best linear model, which for a Gaussian input has the right filter up to a gain.
    """

    filter: LinearFilter
    map: StaticMap

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        degree: int = 3,
        *,
        nonlinearity: str = "polynomial",
        units: int = 12,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.chain(
            filter=LinearFilter(n_inputs, n_outputs, na, nb, nk),
            map=static_map(nonlinearity, n_outputs, degree, units),
        )

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        for start in linear_starts(self.filter, records):
            self.filter.set_polynomials(start.a, start.b)
            fit_output_map(self.filter, self.map, records)
            yield self
