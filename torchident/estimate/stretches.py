"""The parts of the records that a start is computed from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError

SAMPLES = 24_000  # more would slow a start down without leading to a better optimum


class Stretch(NamedTuple):
    """Successive samples: u (time, nu) and y (time, ny), with NaN where y is missing."""

    u: Array
    y: Array


def as_stretches(records: Sequence[Data]) -> list[Stretch]:
    """The records' signals, provided that every output is measured somewhere."""
    measured = np.any([~np.isnan(record.y).all(axis=0) for record in records], axis=0)
    if not measured.all():
        raise InputError(f"the output {records[0].outputs[measured.argmin()]!r} has no values")
    return [Stretch(record.u, record.y) for record in records]


def excerpts(stretches: Sequence[Stretch], samples: int = SAMPLES) -> list[Stretch]:
    """About `samples` samples, in long pieces spread over where the signals move."""
    total = sum(len(u) for u, _ in stretches)
    if total <= samples:
        return list(stretches)
    pieces = [
        Stretch(*piece)
        for u, y in stretches
        for count in [-(-3 * len(u) // samples)]
        for piece in zip(np.array_split(u, count), np.array_split(y, count), strict=True)
    ]
    movement = np.array([np.r_[_movement(u), _movement(y)] for u, y in pieces])
    share = np.cumsum((movement / (movement.sum(axis=0) + 1e-300)).sum(axis=1) + 1e-9)
    count = max(round(len(pieces) * samples / total), 1)
    picks = np.searchsorted(share, (np.arange(count) + 0.5) / count * share[-1])
    return [pieces[index] for index in np.unique(picks)]


def affordable(stretches: Sequence[Stretch], columns: int) -> list[Stretch]:
    """Excerpts for repeated regressions on `columns` columns: the wider, the shorter."""
    return excerpts(stretches, max(min(16 * SAMPLES // columns, SAMPLES), 4000, 10 * columns))


def decimated(stretch: Stretch, factor: int) -> Stretch:
    """The means of blocks of `factor` samples; NaN where a whole block is missing."""
    if factor == 1:
        return stretch
    blocks = len(stretch.u) // factor

    def means(signal: Array) -> Array:
        return np.ones(factor) / factor @ signal[: blocks * factor].reshape(blocks, factor, -1)

    y = means(interpolated(stretch.y))
    y[means(1.0 * ~np.isnan(stretch.y)) == 0] = np.nan
    return Stretch(means(stretch.u), y)


def interpolated(y: Array) -> Array:
    """Missing values filled along straight lines; a channel with no value at all stays NaN."""
    missing = np.isnan(y)
    if not missing.any():
        return y
    filled, time = y.copy(), np.arange(len(y))
    for channel, gaps in zip(filled.T, missing.T, strict=True):
        if not gaps.all():
            channel[gaps] = np.interp(time[gaps], time[~gaps], channel[~gaps])
    return filled


def aligned(stretches: Sequence[Stretch], nk: Sequence[int]) -> list[Stretch]:
    """Each input delayed by its nk, without the first samples, whose inputs are unknown."""
    most = max(nk)
    return [
        Stretch(np.array([u[most - k : len(u) - k, j] for j, k in enumerate(nk)]).T, y[most:])
        for u, y in stretches
        if len(u) > most
    ]


def _movement(signal: Array) -> Array:
    return np.nansum((signal - np.fmin.reduce(signal)) ** 2, axis=0) ** 0.5
