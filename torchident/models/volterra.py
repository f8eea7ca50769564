"""The Volterra series, with its terms chosen from the data."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError, require_count
from torchident.estimate.terms import Indices, gram
from torchident.models.narx import SELECTING_ROWS, PolynomialModel

_KERNEL_ENTRIES = 10**8


class Volterra(PolynomialModel):
    """y[t] = h0 + sum_n sum_{i1..in} h_n(i1..in) phi_i1[t] ... phi_in[t], for n up to `order`,
    where phi[t] holds u[t-nk], ..., u[t-nk-memory+1] of each input.

    A fast orthogonal search chooses up to `max_terms` terms for each output, and outputs share
    their terms. `max_terms=None` keeps every term.
    """

    feeds_back = False

    def __init__(
        self,
        order: int = 3,
        memory: int = 10,
        nk: int | Sequence[int] = 0,
        *,
        max_terms: int | None = 100,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        self.order = require_count("order", order, 1, 30)
        self.memory = require_count("memory", memory, 1, limits.ORDER)
        super().__init__(0, memory, nk, n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.transient = max(self.depths)
        self.set_candidates(order)
        self.max_terms = None if max_terms is None else require_count("max_terms", max_terms, 1)
        if max_terms is None:
            self.take_all_terms()

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        terms = self.candidates()
        if self.max_terms is None:
            products, n = self.gram(records, terms), len(terms)
            weights = np.linalg.lstsq(products[:n, :n], products[:n, n:])[0]
            self.polynomial.set_terms(terms, weights.T)
            yield self
            return
        share = SELECTING_ROWS / sum(map(len, records))
        phi, y = zip(*(_sample(rng, share, *part) for part in self._chunks(records)), strict=True)
        yield self.fit_selected(np.concatenate(phi), np.concatenate(y), self.max_terms)

    def take_all_terms(self) -> None:
        """Hold every candidate term, with a weight of zero."""
        terms = self.candidates()
        if (count := len(terms) * self.n_outputs) > limits.DENSE_PARAMETERS:
            raise InputError(
                f"order {self.order} and memory {self.memory} make {count:,} coefficients, but "
                f"only {limits.DENSE_PARAMETERS:,} can be fitted at once: lower them, or let the "
                "orthogonal search choose the terms (max_terms, with algo lm)"
            )
        self.polynomial.set_terms(terms, np.zeros((self.n_outputs, len(terms))))

    def gram(self, records: Sequence[Data], terms: Indices) -> Array:
        """The mean of z z' for z = [the terms' values, the outputs], a chunk at a time."""
        total, count = np.zeros((len(terms) + self.n_outputs,) * 2), 0
        for phi, y in self._chunks(records):
            total += gram(phi, y, terms)
            count += len(y)
        return total / count

    def kernels(self) -> list[Array]:
        """h_0, ..., h_order, for the signals as they were measured, offsets included.

        h_n is symmetric, of shape (output, *[n_inputs * memory] * n). Index
        `j * memory + i` stands for input j at lag nk + i.
        """
        size, c = self.n_regressors, self.calibration
        require_count("the size of the last kernel", size**self.order, 0, _KERNEL_ENTRIES)
        kernels = [np.zeros((self.n_outputs, *[size] * n)) for n in range(self.order + 1)]
        weights = self.polynomial.in_units(self.regressor_scales(), self.scales()[1])
        for term, weight in zip(self.polynomial.terms.tolist(), weights.detach().T, strict=True):
            factors = [index for index in term if index >= 0]
            places = _arrangements(factors)
            for place in places:
                kernels[len(factors)].T[place] = weight.numpy() / len(places)
        # The model is a series in u - offset: expand it by the binomial theorem.
        shift = -np.repeat(c.u_offset, self.memory)
        for n, kernel in enumerate(kernels):
            for lower in reversed(range(n)):
                kernel = kernel @ shift
                kernels[lower] += math.comb(n, lower) * kernel
        kernels[0] += c.y_offset
        return kernels

    def _chunks(self, records: Sequence[Data]) -> Iterator[tuple[Array, Array]]:
        """`regression`, a stretch at a time."""
        pieces = [
            record[start - self.transient : start + SELECTING_ROWS]
            for record in records
            for start in range(self.transient, len(record), SELECTING_ROWS)
        ]
        usable = [p for p in pieces if not np.isnan(p.y[self.transient :]).any(axis=1).all()]
        for part in [[piece] for piece in usable] or [list(records)]:  # which is then refused
            yield self.regression(part)


def _sample(rng: np.random.Generator, share: float, phi: Array, y: Array) -> tuple[Array, Array]:
    """A random share of the rows: a fixed stride could fall in step with a periodic input."""
    rows = np.sort(rng.permutation(len(y))[: math.ceil(share * len(y))])
    return phi[rows], y[rows]


def _arrangements(factors: list[int]) -> set[tuple[int, ...]]:
    """The distinct orders of the factors."""
    orders: set[tuple[int, ...]] = {()}
    for factor in factors:
        orders = {(*o[:i], factor, *o[i:]) for o in orders for i in range(len(o) + 1)}
    return orders
