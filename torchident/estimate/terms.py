"""Monomials of lagged signals: the terms of Volterra and polynomial NARX models.

A term is a row of variable indices padded with -1: x0 x2^2 is [0, 2, 2], x1 is [1, -1, -1] and
the constant is all -1. Sums over samples skip every row that holds a NaN.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.typing import NDArray

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count

Indices = NDArray[np.intp]


def monomials(n_variables: int, degree: int) -> Indices:
    """Every term up to `degree`, lowest degree first: (n_terms, degree)."""
    require_count("the number of variables", n_variables)
    require_count("degree", degree, 1, limits.ORDER)
    count = comb(n_variables + degree, degree)
    if count > limits.TERMS:
        size = f"{count:,}" if count < 10**15 else "over 10^15"
        raise InputError(
            f"{n_variables:,} variables up to degree {degree} make {size} terms, "
            f"above the limit of {limits.TERMS:,}; lower the degree or the number of lags"
        )
    rows = [
        factors + (-1,) * (degree - size)
        for size in range(degree + 1)
        for factors in combinations_with_replacement(range(n_variables), size)
    ]
    return np.array(rows, dtype=np.intp)


def lagged(signal: Array, lags: Sequence[int]) -> Array:
    """Delayed copies of a (time,) or (time, channel) signal: (time, channel * len(lags)).

    Column `channel * len(lags) + k` is that channel delayed by `lags[k]`, NaN before its start.
    """
    channels = signal.reshape(len(signal), -1).T
    copies = np.full((len(channels), len(lags), len(signal)), np.nan)
    for k, lag in enumerate(lags):
        copies[:, k, lag:] = channels[:, : max(len(signal) - lag, 0)]
    return copies.reshape(-1, len(signal)).T


def evaluate_terms(variables: Array, terms: Indices) -> Array:
    """The terms' values on (N, n) variables: (N, n_terms)."""
    factors = np.vstack([variables.T, np.ones(len(variables))])  # index -1 finds the ones
    values = factors[terms[:, 0]]
    for indices in terms.T[1:]:
        values *= factors[indices]
    return values.T


def gram(variables: Array, targets: Array, terms: Indices) -> Array:
    """Z'Z for Z = [the terms' values, targets], with targets (N,) or (N, ny)."""
    size = len(terms) + targets[:1].size
    require_count("the number of terms fitted at once", len(terms), 0, limits.DENSE_PARAMETERS)
    total = np.zeros((size, size))
    for rows, values in known_chunks(variables, targets):
        block = np.column_stack([evaluate_terms(rows, terms), values])
        total += block.T @ block
    return total


def known_chunks(variables: Array, targets: Array) -> Iterator[tuple[Array, Array]]:
    """The rows without NaN, in chunks small enough to stay in the cache."""
    size = 2048
    for start in range(0, len(variables), size):
        rows, values = variables[start : start + size], targets[start : start + size]
        known = ~np.isnan(rows.sum(axis=1) + values.reshape(len(rows), -1).sum(axis=1))
        if known.all():
            yield rows, values
        elif known.any():
            yield rows[known], values[known]


class Correlator:
    """Inner products of every term with one signal, without forming the terms.

    Terms that share their middle factors m are entries of one small matrix product,
    (first factors * m * signal) @ (last factors)'.
    """

    def __init__(self, terms: Indices) -> None:
        padding = np.zeros((len(terms), max(2 - terms.shape[1], 0)), dtype=np.intp)
        factors = np.sort(np.hstack([padding, terms + 1]), axis=1)  # factor 0 is the constant
        middles, group = np.unique(factors[:, 1:-1], axis=0, return_inverse=True)
        self.positions = np.empty(len(terms), dtype=np.intp)
        self.groups = []
        filled = 0
        for index, middle in enumerate(middles):
            members = np.flatnonzero(group == index)
            few, many = sorted((factors[members, 0], factors[members, -1]), key=np.ptp)
            rows, columns = slice(few.min(), few.max() + 1), slice(many.min(), many.max() + 1)
            width = np.ptp(many) + 1
            self.positions[members] = filled + (few - rows.start) * width + many - columns.start
            self.groups.append((middle[middle > 0].tolist(), rows, columns))
            filled += (np.ptp(few) + 1) * width

    def __call__(self, variables: Array, signal: Array) -> Array:
        """`evaluate_terms(variables, terms).T @ signal`."""
        factors = np.ones((variables.shape[1] + 1, len(variables)))
        factors[1:] = variables.T
        products = []
        for middle, rows, columns in self.groups:
            weight = signal
            for index in middle:
                weight = weight * factors[index]
            products.append(((factors[rows] * weight) @ factors[columns].T).ravel())
        return np.concatenate(products)[self.positions]
