"""How much an input can reveal: the frequencies that it holds and the levels that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from torchident.arrays import Array
from torchident.data.record import Data

RICH = 20  # orders and levels are counted up to here
FEW_LEVELS = 6
_FAINT = 1e-4  # of the variance: below it lies the rounding of a file's digits
_ROWS = 1000
_BINS, _LEVEL_WIDTH = 200, 10


@dataclass(frozen=True)
class Excitation:
    """One input. Its `order` of persistent excitation is how many coefficients of a linear filter
    it can determine: none if it is constant, two for each sine. A static map of degree d needs
    d + 1 `levels`. `follows` says that it is a linear combination of the inputs before it."""

    input: str
    order: int
    levels: int
    follows: bool

    def weaknesses(self) -> list[str]:
        if self.order == 0:
            return [f"{self.input} is constant"]
        sines = "one sine" if self.order <= 2 else f"{(self.order + 1) // 2} sines"
        found = {
            f"{self.input} is as poor as {sines} (persistently exciting of order {self.order})": (
                self.order < RICH
            ),
            f"{self.input} takes only {self.levels} levels": self.levels < FEW_LEVELS,
            f"{self.input} only repeats the other inputs": self.follows,
        }
        return [text for text, holds in found.items() if holds]


def excitation(records: Sequence[Data]) -> list[Excitation]:
    """For each input, over all the records."""
    parts = [record.u[start:stop] for record in records for start, stop in record.spans()]
    u = parts[0] if len(parts) == 1 else np.concatenate(parts)
    found = []
    for j, (name, follows) in enumerate(zip(records[0].inputs, _dependent(u), strict=True)):
        levels = _levels(u[:, j])
        order = _order([part[:, j] for part in parts]) if levels > 1 else 0
        found.append(Excitation(name, order, levels, follows))
    return found


def _levels(signal: Array) -> int:
    """Narrow clusters count as one level each, since a measured input is noisy."""
    low, high = signal.min(), signal.max()
    if high - low <= 1e-12 * abs(high):
        return 1
    taken = np.bincount(((signal - low) * (_BINS / (high - low))).astype(np.intp)) > 0
    widths = np.diff(np.flatnonzero(np.diff(taken, prepend=False, append=False)))[::2]
    return RICH if widths.max() > _LEVEL_WIDTH else min(len(widths), RICH)


def _order(parts: list[Array]) -> int:
    """The rank of the covariance of lagged values. A sum of sines has the same rank however far
    apart the lags lie, while a slow but rich signal shows its rank only at wide spacings."""
    longest, order, spacing = max(map(len, parts)), 1, 1
    lags = max(min(RICH, longest // 3), 1)
    while order < lags and (span := (lags - 1) * spacing + 1) <= (longest + 1) // 2:
        views = [sliding_window_view(x, span)[:, ::spacing] for x in parts if len(x) >= span]
        rng = np.random.default_rng(0)  # evenly spaced rows could fall in step with the signal
        count = -(-_ROWS // len(views))
        rows = np.concatenate(
            [v if len(v) <= count else v[rng.integers(len(v), size=count)] for v in views]
        )
        rows = rows - rows.mean(axis=0)
        powers = np.linalg.eigvalsh(rows.T @ rows)
        order, spacing = max(order, int((powers > _FAINT * powers.mean()).sum())), 3 * spacing
    # A pulse or a lone step has every frequency, but falls between the rows that were drawn.
    moves = (np.count_nonzero(x[1:] != x[:-1]) for x in parts)
    return RICH if order == lags or 0 < sum(moves) <= 2 else order


def _dependent(u: Array) -> list[bool]:
    if u.shape[1] == 1:
        return [False]
    rows = u[:: max(1, len(u) // 20_000)]
    rows = rows - rows.mean(axis=0)
    gram = rows.T @ rows
    size = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    correlation = gram / np.outer(size, size)
    np.fill_diagonal(correlation, 1 + 1e-10)
    return (np.linalg.cholesky(correlation).diagonal() ** 2 < 1e-7).tolist()
