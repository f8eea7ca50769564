"""The Hammerstein-Wiener model: a linear filter between two static maps."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from torchident.data.record import Data
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.static_maps import StaticMap, static_map
from torchident.models.block import BlockModel, fit_output_map, linear_starts
from torchident.models.hammerstein import input_map_starts


class HammersteinWiener(BlockModel):
    """x = f(u),  z = B(q)/A(q) x,  y = g(z) + C(q)/D(q) e.

    Both maps are polynomials of `degree`, or splines or MLPs of `units`. It starts as a
    Hammerstein model, as a Wiener model, and from a few bent input maps.
    """

    in_map: StaticMap
    filter: LinearFilter
    out_map: StaticMap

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
            in_map=static_map(nonlinearity, n_inputs, degree, units, constant=False),
            filter=LinearFilter(n_inputs, n_outputs, na, nb, nk),
            out_map=static_map(nonlinearity, n_outputs, degree, units),
        )

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        for start in input_map_starts(self.in_map, self.filter, records):
            yield self._completed(start.a, start.b, records)
        u = np.concatenate([record.u for record in records])
        self.in_map.fit(u, u)
        for start in linear_starts(self.filter, records)[:2]:
            yield self._completed(start.a, start.b, records)
        # Maps that fold leave local minima, from which only another input map leads away.
        size = np.sqrt(np.mean(u**2, axis=0)) + 1e-12
        for square, cube in [(0.5, 0), (-0.5, 0), (0, 0.3), (0, -0.2), (0.4, -0.2), (-0.4, -0.2)]:
            self.in_map.fit(u, u / size + square * (u / size) ** 2 + cube * (u / size) ** 3)
            mapped = [record.replace(u=self.in_map.on_array(record.u)) for record in records]
            start = linear_starts(self.filter, mapped)[0]
            yield self._completed(start.a, start.b, records)

    def _completed(self, a: np.ndarray, b: np.ndarray, records: Sequence[Data]) -> Self:
        self.filter.set_polynomials(a, b)
        mapped = [record.replace(u=self.in_map.on_array(record.u)) for record in records]
        fit_output_map(self.filter, self.out_map, mapped)
        return self
