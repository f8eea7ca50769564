"""Fitted candidates, and their order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchident.analysis.scores import evaluate, relative_error, response
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.loops import count_trained
from torchident.training.split import Split
from torchident.training.stress import has_polynomial_feedback, is_fragile
from torchident.training.validation import blended

NEAR = 1.02  # errors within this factor count as equal
_THRIFT, _MOST_THRIFT = 0.04, 1.08  # or within their sizes' ratio to this power, up to this factor
_MEMBERS, _OF_A_FAMILY = 8, 3
_WIDER = 1.5  # than the resolution: a weak member hardly moves a median
_COARSE = 1.3
_EXACT = 1e-9


@dataclass(eq=False)
class Entry:
    """`training` and `validation` are free-run RMSEs, relative to each output's spread.

    A model that diverges under slightly larger inputs has a `handicap`: it must win by more than
    the validation data's resolution.
    """

    model: Model
    label: str
    training: float
    validation: float
    handicap: float = 1.0

    @classmethod
    def scored(cls, model: Model, label: str, data: Split, warmup: int) -> "Entry":
        spreads = dict(zip(model.outputs, model.calibration.y_spread.tolist(), strict=True))
        parts = (data.train, data.validation)
        errors = [relative_error(evaluate(model, part, warmup=warmup), spreads) for part in parts]
        entry = cls(model, label, *[error if error < 1e100 else math.inf for error in errors])
        if entry.error < math.inf and is_fragile(model, data.train):
            entry.handicap = resolution(model, data.validation, warmup)
        return entry

    @property
    def error(self) -> float:
        return math.sqrt(blended(self.validation**2, self.training**2)) * self.handicap + _EXACT

    @property
    def size(self) -> int:
        return count_trained(self.model)

    def row(self) -> dict[str, Any]:
        return {
            "model": type(self.model).__name__,
            "options": self.label,
            "parameters": self.size,
            "validation error": self.validation,
            "training error": self.training,
            "fragile": self.handicap > 1,
        }


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    """At each place, the smallest of the models whose error is near the least that is left."""
    left, order = sorted(entries, key=lambda entry: entry.error), []
    while left:
        best = left[0]
        near = [
            i
            for i, entry in enumerate(left)
            if entry.error
            <= best.error * min(max((best.size / entry.size) ** _THRIFT, NEAR), _MOST_THRIFT)
        ]
        order.append(left.pop(min(near, key=lambda i: left[i].size)))
    return order


def resolution(model: Model, validation: Sequence[Data], warmup: int) -> float:
    """The factor within which this validation data cannot rank models by their RMSE on new data.

    Correlated residuals count as fewer samples: n (1 - r) / (1 + r), for a first-lag correlation r.
    White ones leave only chance, a few percent. A few slow swings mean that the model's own faults
    dominate, and those differ severalfold from one record to the next.
    """
    samples = 0.0
    for record in validation:
        simulated, scored = response(model, record, warmup)
        e = np.nan_to_num((record.y - simulated)[scored] / model.calibration.y_spread)
        r = max(np.vdot(e[1:], e[:-1]) / (np.vdot(e, e) + 1e-300), 0.0)
        samples += np.count_nonzero(e.any(axis=1)) * (1 - r) / (1 + r)
    chance = min(2 / math.sqrt(samples + 1), 0.6)
    return 1 + chance + 8 * chance**2


def worth_averaging(entries: Sequence[Entry], within: float) -> list[Entry]:
    """Those of the entries, sorted by error, that are near the best, with few of any one family.

    A polynomial in feedback is left out: several of them could diverge together.
    """
    chosen: list[Entry] = []
    for entry in entries:
        model = entry.model
        alike = sum(type(other.model) is type(model) for other in chosen)
        safe = entry.handicap == 1 and not (model.long_memory or has_polynomial_feedback(model))
        if safe and alike < _OF_A_FAMILY and entry.error <= _WIDER * within * entries[0].error:
            chosen.append(entry)
    return chosen[:_MEMBERS]


def average_wins(mean: Entry, members: Sequence[Entry], best: Entry, within: float) -> bool:
    """Where validation is too coarse to rank, the best of many was partly lucky, and the members'
    mean error is what any one of them promises."""
    promised = math.sqrt(np.mean([member.error**2 for member in members]))
    if within > _COARSE and mean.error < best.error * math.sqrt(within):
        return mean.error * NEAR**2 < promised
    return mean.error * _MOST_THRIFT < best.error
