"""The linear output-error model."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from torchident.data.record import Data
from torchident.layers.linear_filter import LinearFilter
from torchident.models.block import BlockModel, linear_starts, set_filter


class Linear(BlockModel):
    """y = B(q) / (A(q) (1 - q^-1)^integrators) u + offset + C(q)/D(q) e.

    With a noise model it is the Box-Jenkins model.
    """

    filter: LinearFilter

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        *,
        integrators: int = 0,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        dynamics = LinearFilter(n_inputs, n_outputs, na, nb, nk, integrators)
        self.chain(filter=dynamics, offset=not integrators)

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        for a, b, offset, _ in linear_starts(self.filter, records):
            set_filter(self, self.filter, a, b, offset)
            yield self
