"""Fitted candidates, and their order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchident.analysis.scores import evaluate, relative_error, response
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.training.split import Split
from torchident.training.validation import blended

NEAR = 1.02  # errors within this factor count as equal
_THRIFT = 0.04  # or within the ratio of their sizes to this power, up to 8%
_EXACT = 1e-9
_STRESS, _STRESSED = 1.3, 50_000  # times the inputs, and samples


@dataclass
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
        if entry.error < math.inf and _is_fragile(model, data.train, warmup):
            entry.handicap = resolution(model, data.validation, warmup)
        return entry

    @property
    def error(self) -> float:
        return math.sqrt(blended(self.validation**2, self.training**2)) * self.handicap + _EXACT

    @property
    def size(self) -> int:
        return sum(p.numel() for p in self.model.parameters() if p.requires_grad)

    def row(self) -> dict[str, Any]:
        return {
            "model": type(self.model).__name__,
            "options": self.label,
            "parameters": self.size,
            "validation error": self.validation,
            "training error": self.training,
            "fragile": self.handicap > 1,
        }


def _is_fragile(model: Model, records: Sequence[Data], warmup: int) -> bool:
    if model.long_memory:
        return False
    record = max(records, key=len)[:_STRESSED]
    level = record.u.mean(axis=0)
    y = response(model, record.replace(u=level + _STRESS * (record.u - level)), warmup)[0]
    c = model.calibration
    return not (np.abs(y - c.y_offset) < 100 * c.y_spread).all()


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    """At each place, the smallest of the models whose error is near the least that is left."""
    left, order = sorted(entries, key=lambda entry: entry.error), []
    while left:
        best = left[0]
        near = [
            i
            for i, entry in enumerate(left)
            if entry.error <= best.error * min(max((best.size / entry.size) ** _THRIFT, NEAR), 1.08)
        ]
        order.append(left.pop(min(near, key=lambda i: left[i].size)))
    return order


def resolution(model: Model, validation: Sequence[Data], warmup: int) -> float:
    """The factor within which this validation data cannot tell RMSEs apart.

    Correlated residuals count as fewer samples: n (1 - r) / (1 + r), for a first-lag correlation r.
    """
    samples = 0.0
    for record in validation:
        simulated, scored = response(model, record, warmup)
        e = np.nan_to_num((record.y - simulated)[scored] / model.calibration.y_spread)
        r = max(np.vdot(e[1:], e[:-1]) / (np.vdot(e, e) + 1e-300), 0.0)
        samples += np.count_nonzero(e.any(axis=1)) * (1 - r) / (1 + r)
    return 1 + min(2 / math.sqrt(samples + 1), 0.6)
