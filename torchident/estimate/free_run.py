"""Linear recursions, and least squares on their free run with unknown initial states.

A recursion is a banded triangular system. LAPACK solves it as fast as scipy.signal filters, and
spares that module's import.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq
from scipy.linalg.lapack import dgeqrf, dtbtrs

from torchident.arrays import Array

Start = TypeVar("Start")
Poles = NDArray[np.inexact]

TINY = 1e-100  # added to a drive, it keeps a decaying response out of the slow subnormal numbers
STARTS = 4


def all_pole(a: Array, signals: Array) -> Array:
    """(time, channel) signals through 1 / (1 + a[0] q^-1 + ...), from rest."""
    band = np.tile(np.r_[1.0, a], (len(signals), 1)).T
    return dtbtrs(band, np.add(signals, TINY, order="F"), "L", "N", "U", True)[0]


def run_states(A: Array, drives: Array) -> Array:
    """x(t) = A x(t-1) + drive(t) from rest, for drives of shape (runs, time, order)."""
    runs, length, order = drives.shape
    band = np.zeros((order, 2 * order))
    for column in range(order):
        band[column, order - column : 2 * order - column] = -A[:, column]
    right = (drives + TINY).reshape(runs, -1).T
    return dtbtrs(np.tile(band, (length, 1)).T, right, "L", "N", "U", True)[0].T.reshape(
        drives.shape
    )


def triangle(columns: Array) -> Array:
    """The square R with R'R = Z'Z, for the rows Z of `columns` whose last entry is not NaN."""
    known = ~np.isnan(columns[:, -1])
    rows = columns if known.all() else columns[known]
    size = columns.shape[1]
    square = np.zeros((size, size))
    if len(rows):
        square[: len(rows)] = np.triu(dgeqrf(rows, lwork=64 * size)[0][:size])
    return square


def least_squares(columns: Array) -> Array:
    """The weights of the other columns that best give the last, where that is not NaN."""
    square = triangle(columns)
    return lstsq(square[:, :-1], square[:, -1])[0]


def solve(triangles: Sequence[Array], states: int, offsets: int) -> tuple[Array, float]:
    """The shared parameters and the residual sum of squares, from one triangle a stretch.

    Columns: the stretch's own initial `states`, parameters that end in `offsets`, the output.
    """
    scale = np.sqrt(sum((r[:, states:-1] ** 2).sum(axis=0) for r in triangles))
    scale = np.where(scale > TINY**0.25, scale, 1.0)  # a signal that is all zero gets no weight
    shared = triangle(np.vstack([r[states:, states:] for r in triangles]))
    matrix, output = shared[:, :-1] / scale, shared[:, -1]
    # Beside a slow pole, a huge offset and a huge initial state cancel. Holding the offset back
    # in proportion to the misfit prevents that, and leaves an exact fit exact.
    ridge = np.full(len(scale), 1e-11)
    ridge[-offsets:] += 0.03 * abs(output[-1]) / scale[-offsets:]
    padded = np.vstack([matrix, np.diag(ridge)]), np.r_[output, np.zeros(len(ridge))]
    parameters = lstsq(*padded)[0]
    return parameters / scale, float(np.sum((matrix @ parameters - output) ** 2))


def distinct(ranked: Sequence[Start], poles: Callable[[Start], Poles]) -> list[Start]:
    """The first few starts whose poles differ by a fair part of their distance from instability."""
    kept: list[tuple[Start, Poles]] = []
    for start in ranked:
        new = poles(start)
        if not any(_covers(new, old) and _covers(old, new) for _, old in kept):
            kept.append((start, new))
        if len(kept) == STARTS:
            break
    return [start for start, _ in kept]


def _covers(poles: Poles, others: Poles) -> bool:
    near = np.abs(poles[:, None] - others) <= 0.2 * (1 - np.abs(others)) + 1e-5
    return bool(near.any(axis=0).all())
