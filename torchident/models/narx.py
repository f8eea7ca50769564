"""The polynomial NARX model, with its terms chosen from the data."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
from torch import Tensor

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import require_count
from torchident.estimate.selection import orthogonal_search, select_terms
from torchident.estimate.terms import evaluate_terms, monomials
from torchident.estimate.transfer_function import transfer_function_starts
from torchident.layers.monomials import Monomials
from torchident.layers.text import at_lag, linear_combination
from torchident.models.lagged import LaggedModel
from torchident.scan.threads import all_of

SELECTING_ROWS = 30_000  # that choose the terms


class PolynomialModel(LaggedModel):
    """y[t] = sum_k theta_k term_k(phi[t]), with terms chosen among the monomials up to `degree`."""

    def set_candidates(self, degree: int) -> None:
        self.degree = require_count("degree", degree, 1, 30)
        candidates = self.candidates()
        self.polynomial = Monomials(candidates[: 1 + self.n_regressors], self.n_outputs)

    def candidates(self) -> np.ndarray:
        return monomials(self.n_regressors, self.degree)

    def output(self, phi: Tensor) -> Tensor:
        return self.polynomial(phi)

    def fit_terms(self, terms: np.ndarray, phi: Array, y: Array) -> Self:
        """Take these terms, with the weights that predict one step best."""
        stride = max(1, len(phi) // max(SELECTING_ROWS, 10 * len(terms)))
        weights = np.linalg.lstsq(evaluate_terms(phi[::stride], terms), y[::stride], rcond=1e-12)[0]
        self.polynomial.set_terms(terms, weights.T)
        return self

    def fit_selected(self, phi: Array, y: Array, most: int) -> Self:
        """Take the terms that an information criterion picks for any output, or the constant."""
        terms = self.candidates()
        picks = all_of([partial(select_terms, phi, target, terms, most) for target in y.T])
        union = sorted({int(term) for pick in picks for term in pick.chosen})
        return self.fit_terms(terms[union or [0]], phi, y)

    def coefficients(self) -> dict[str, Tensor]:
        inputs, outputs = self.symbols()
        return {
            (f"{output}: " if self.n_outputs > 1 else "") + (term or "1"): weight
            for output, terms in zip(outputs, self._terms(inputs, outputs), strict=True)
            for weight, term in terms
        } | self.noise.coefficients()

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        rows = zip(outputs, self._terms(inputs, outputs), strict=True)
        return [f"{at_lag(output)} = {linear_combination(terms)}" for output, terms in rows]

    def _terms(self, inputs: list[str], outputs: list[str]) -> list[list[tuple[Tensor, str]]]:
        names = self.polynomial.names(self.regressor_names(inputs, outputs))
        weights = self.polynomial.in_units(self.regressor_scales(), self.scales()[1])
        return [list(zip(row.unbind(), names, strict=True)) for row in weights]


class NARX(PolynomialModel):
    """A polynomial of `degree` in `na` past outputs and `nb` inputs.

    An orthogonal search ranks the terms by one-step error. Models of several sizes, up to
    `max_terms` for each output, then compete in free run on the validation data. Outputs share
    their terms.
    """

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        degree: int = 3,
        *,
        max_terms: int = 48,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(na, nb, nk, n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.max_terms = require_count("max_terms", max_terms, 1)
        self.set_candidates(degree)

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        phi, y = self.regression(records)
        phi, y = (rows[:: max(1, len(y) // SELECTING_ROWS)] for rows in (phi, y))
        candidates, most = self.candidates(), min(self.max_terms, max(len(y) // 4, 1))
        yield self.fit_selected(phi, y, most)

        linear = range(1 + self.n_regressors)
        if len(linear) > most:
            return
        jobs = [partial(orthogonal_search, phi, target, candidates, most, linear) for target in y.T]
        orders = [search.order for search in all_of(jobs)]
        longest = max(map(len, orders))
        sizes = {min(len(linear) + extra, longest) for extra in (0, 3, 7, 15, 31, 63, longest)}
        sets = [
            np.union1d(linear, np.concatenate([o[:size] for o in orders])) for size in sorted(sizes)
        ]
        for chosen in sets:
            yield self.fit_terms(candidates[chosen], phi, y)
        # Noise biases a one-step fit, and may make it diverge. The best linear model does neither.
        a, b, offset, _ = transfer_function_starts(records, self.na, self.nb, self.nk)[0]
        past = np.eye(self.n_outputs)[:, :, None] * -a[:, None]
        known = np.c_[offset * (1 + a.sum(axis=1)), past.reshape(len(a), -1), b.reshape(len(a), -1)]
        for chosen in sets[len(sets) // 2 :: 2]:
            weights = np.pad(known, [(0, 0), (0, len(chosen) - len(linear))])
            self.polynomial.set_terms(candidates[chosen], weights)
            yield self
