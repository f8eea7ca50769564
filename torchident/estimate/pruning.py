"""Thin out the terms of a regression, from its Gram matrix."""

import numpy as np

from torchident.arrays import Array
from torchident.estimate.selection import term_penalty

_RIDGE = 1e-11  # of each term's energy: it lets dependent terms be ranked, and hides rounding
_LEAST_SPREAD = 0.5  # of the inverse's diagonal, which only rounding can bring far below one


class Pruner:
    """A term's worth is the error that it removes once it is orthogonalised against the other
    kept terms. It must pay for itself in the extended BIC, samples log(error) + terms penalty."""

    def __init__(self, gram: Array, samples: int) -> None:
        self.present = gram.diagonal() > 0
        self.sizes = np.where(self.present, np.sqrt(gram.diagonal()), 1.0)
        self.gram = gram / self.sizes / self.sizes[:, None]
        # Of terms that depend on each other, the later and so the more complex is worth less.
        self.gram[np.diag_indices(len(gram))] += _RIDGE * np.linspace(1, 2, len(gram))
        self.price = np.expm1(term_penalty(samples, len(gram)) / samples)  # a share of the error

    def revise(self, kept: np.ndarray, correlations: Array, energy: float, most: int) -> np.ndarray:
        """The mask `kept` less its `most` worthless terms; or, if it has none, after the one
        return or exchange of a term that pays best. The target has this mean square, `energy`."""
        terms, kept, target = np.flatnonzero(kept), kept.copy(), correlations / self.sizes
        own = self.gram[np.ix_(terms, terms)]
        inverse = np.linalg.inv(own).astype(float, copy=False)
        weights = np.linalg.solve(own, target[terms]).astype(float)
        # An exact fit counts as so large an error that no term can pay by lowering the ridge.
        error = max(energy - weights @ target[terms], 0) + 10 * _RIDGE * energy / self.price
        if dropped := self._worthless(inverse, weights, error, most):
            kept[terms[dropped]] = False
            return kept
        others = np.flatnonzero(~kept)
        cross = self.gram[np.ix_(terms, others)]
        loadings, spread = inverse @ cross, inverse.diagonal()[:, None]
        left = np.maximum(self.gram.diagonal()[others] - np.sum(cross * loadings, axis=0), _RIDGE)
        along, loss = target[others] - weights @ cross, weights[:, None] ** 2 / spread
        added = (error - along**2 / left) * (1 + self.price)
        swapped = (along + loadings * weights[:, None] / spread) ** 2 / (
            left + loadings**2 / spread
        )
        errors = np.vstack([error + loss - swapped, added])
        if errors.size and errors.min() < error - 10 * _RIDGE * energy:
            leaving, entering = np.unravel_index(errors.argmin(), errors.shape)
            kept[terms[leaving : leaving + 1]], kept[others[entering]] = False, True
        return kept

    def _worthless(self, inverse: Array, weights: Array, error: float, most: int) -> list[int]:
        """Remove the least worthy term repeatedly. `inverse` is downdated by `removed` lazily."""
        dropped: list[int] = []
        spread, removed = inverse.diagonal().copy(), np.zeros((most, len(weights)))
        while len(dropped) < most:
            worth = weights**2 / np.maximum(spread, _LEAST_SPREAD)
            worth[dropped] = np.inf
            least, count = int(worth.argmin()), len(dropped)
            if worth[least] > self.price * error:
                break
            column = inverse[least] - removed[:count, least] @ removed[:count]
            pivot = max(column[least], _LEAST_SPREAD)
            weights, error = weights - column * weights[least] / pivot, error + worth[least]
            removed[count] = column / np.sqrt(pivot)
            spread -= removed[count] ** 2
            dropped.append(least)
        return dropped
