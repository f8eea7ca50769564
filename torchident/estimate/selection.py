"""Choose a few polynomial terms among many, by Korenberg's fast orthogonal search.

Only the Gram matrix's rows of the chosen terms are ever formed, each in one pass over the data.
Variables are (N, n) and the target is (N,); rows that hold a NaN are skipped.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.estimate.free_run import triangle
from torchident.estimate.terms import Correlator, Indices, evaluate_terms, known_chunks

RESOLUTION = 1e-13  # the share of a sum of squares below which a Gram matrix holds only rounding
PATIENCE = 8  # collinear terms may pay off only together


class Search(NamedTuple):
    """Rows of `terms` in the order chosen, and the residual sum of squares after each."""

    order: Indices
    rss: Array


class Selection(NamedTuple):
    """Rows of `terms` in ascending order, with their least-squares fit."""

    chosen: Indices
    coefficients: Array
    rss: float


def orthogonal_search(
    variables: Array, target: Array, terms: Indices, max_terms: int, forced: Sequence[int] = ()
) -> Search:
    """After the `forced` rows of `terms`, add the term that lowers the error most, repeatedly.

    Ends before `max_terms` once the fit is exact. A term that depends linearly on those before
    it is passed over, even if forced.
    """
    candidates = _Candidates(variables, target, terms)
    order = candidates.extend(candidates.independent(forced), max_terms, penalty=0.0)
    squares = _triangle(variables, target, terms[order])[:, -1] ** 2
    return Search(np.array(order, dtype=np.intp), np.cumsum(squares[::-1])[::-1][1:])


def select_terms(
    variables: Array, target: Array, terms: Indices, max_terms: int, forced: Sequence[int] = ()
) -> Selection:
    """At most `max_terms` terms that minimise N log(rss) + size * term_penalty.

    An orthogonal search, then removals, swaps and additions for as long as one helps.
    """
    candidates = _Candidates(variables, target, terms)
    penalty = term_penalty(candidates.samples, len(terms))
    kept = candidates.independent(forced)
    max_terms = min(max_terms, max(candidates.samples // 2, 1))
    chosen = candidates.extend(kept, max_terms, penalty)
    chosen = sorted(candidates.improve(chosen, len(kept), max_terms, penalty))
    square = _triangle(variables, target, terms[chosen])
    coefficients = solve_triangular(square[:-1, :-1], square[:-1, -1])
    return Selection(np.array(chosen, dtype=np.intp), coefficients, float(square[-1, -1] ** 2))


def term_penalty(samples: int, candidates: int) -> float:
    """A term's cost in the extended BIC, which allows for the best of many being lucky."""
    return float(np.log(samples) + 2 * np.log(candidates))


def _triangle(variables: Array, target: Array, terms: Indices) -> Array:
    """R of the QR decomposition of [terms, target], which keeps the digits that Z'Z loses."""
    square = np.zeros((len(terms) + 1,) * 2)
    for rows, values in known_chunks(variables, target):
        block = np.column_stack([evaluate_terms(rows, terms), values])
        square = triangle(np.vstack([square, block]))
    return square


class _Projection(NamedTuple):
    """What is left of the target and of each candidate beside the chosen terms."""

    rss: float
    energy: Array
    correlation: Array
    coefficients: Array  # of the target, on the chosen terms scaled to unit distance from the rest
    loadings: Array  # the same of every candidate: (chosen, candidates)


class _Candidates:
    def __init__(self, variables: Array, target: Array, terms: Indices) -> None:
        self.variables, self.target, self.terms = variables, target, terms
        self.correlate = Correlator(terms)
        self.rows: dict[int, Array] = {}
        self.energy, self.correlation = np.zeros((2, len(terms)))
        self.samples, self.total = 0, 0.0
        for rows, values in known_chunks(variables, target):
            self.energy += self.correlate(rows**2, np.ones(len(rows)))
            self.correlation += self.correlate(rows, values)
            self.samples += len(rows)
            self.total += float(values @ values)
        if not self.samples:
            raise InputError("no sample has its output and all of its lags; use fewer lags")
        self.floor = RESOLUTION * self.total + np.finfo(float).tiny

    def gram_row(self, index: int) -> Array:
        if index not in self.rows:
            self.rows[index] = np.zeros(len(self.terms))
            for rows, _ in known_chunks(self.variables, self.target):
                factors = rows[:, [factor for factor in self.terms[index] if factor >= 0]]
                self.rows[index] += self.correlate(rows, factors.prod(axis=1))
        return self.rows[index]

    def project(self, chosen: list[int]) -> _Projection:
        rows = np.array([self.gram_row(index) for index in chosen]).reshape(-1, len(self.terms))
        lower = np.linalg.cholesky(rows[:, chosen])
        parts = solve_triangular(lower, rows, lower=True, check_finite=False)
        explained = solve_triangular(lower, self.correlation[chosen], lower=True)
        inverse = solve_triangular(lower, np.eye(len(chosen)), lower=True).T
        spread = np.linalg.norm(inverse, axis=1, keepdims=True)
        loadings = (inverse / spread) @ parts
        # Rounding grows with the size of the terms that cancel to make up a candidate.
        rounding = RESOLUTION * (self.energy + (self.energy[chosen] * spread.T**2)[0] @ loadings**2)
        energy = self.energy - np.einsum("ij,ij->j", parts, parts)
        return _Projection(
            rss=self.total - explained @ explained,
            energy=np.where(energy > rounding, energy, np.inf),
            correlation=self.correlation - explained @ parts,
            coefficients=(inverse / spread) @ explained,
            loadings=loadings,
        )

    def cost(self, rss: float, size: int, penalty: float) -> float:
        return float(self.samples * np.log(max(rss, self.floor)) + size * penalty)

    def independent(self, wanted: Sequence[int]) -> list[int]:
        chosen: list[int] = []
        for index in wanted:
            if np.isfinite(self.project(chosen).energy[index]):
                chosen.append(int(index))
        return chosen

    def best_addition(self, left: _Projection) -> tuple[int, float]:
        """The first term, and so the simplest, among those that gain most; and its gain."""
        gains = left.correlation**2 / left.energy
        index = int(np.argmax(gains >= (1 - 1e-12) * gains.max()))
        return index, gains[index]

    def extend(self, chosen: list[int], max_terms: int, penalty: float) -> list[int]:
        """Add terms greedily, until the cost has not fallen for a while."""
        costs = []
        while len(chosen) < max_terms:
            left = self.project(chosen)
            costs.append(self.cost(left.rss, len(chosen), penalty))
            index, gain = self.best_addition(left)
            if left.rss <= self.floor or gain <= 0 or len(costs) - np.argmin(costs) > PATIENCE:
                break
            chosen = [*chosen, index]
        return chosen

    def improve(self, chosen: list[int], fixed: int, max_terms: int, penalty: float) -> list[int]:
        """Take the best single removal, addition or swap until none lowers the cost."""
        seen = set()
        while frozenset(chosen) not in seen:
            seen.add(frozenset(chosen))
            left = self.project(chosen)
            moves = [(left.rss, chosen)]
            index, gain = self.best_addition(left)
            if len(chosen) < max_terms and gain > 0:
                moves.append((left.rss - gain, [*chosen, index]))
            for place in range(fixed, len(chosen)):
                rest = chosen[:place] + chosen[place + 1 :]
                loading, coefficient = left.loadings[place], left.coefficients[place]
                without = left._replace(
                    energy=left.energy + loading**2,
                    correlation=left.correlation + loading * coefficient,
                )
                index, gain = self.best_addition(without)
                moves.append((left.rss + coefficient**2, rest))
                if gain > 0:
                    moves.append((left.rss + coefficient**2 - gain, [*rest, index]))
            chosen = min(moves, key=lambda move: self.cost(move[0], len(move[1]), penalty))[1]
        return chosen
