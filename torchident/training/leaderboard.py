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
_EXACT = 1e-9


@dataclass
class Entry:
    """`training` and `validation` are free-run RMSEs, relative to each output's spread."""

    model: Model
    label: str
    training: float
    validation: float

    @classmethod
    def scored(cls, model: Model, label: str, data: Split, warmup: int) -> "Entry":
        spreads = dict(zip(model.outputs, model.calibration.y_spread.tolist(), strict=True))
        parts = (data.train, data.validation)
        errors = [relative_error(evaluate(model, part, warmup=warmup), spreads) for part in parts]
        return cls(model, label, *[error if error < 1e100 else math.inf for error in errors])

    @property
    def error(self) -> float:
        return math.sqrt(blended(self.validation**2, self.training**2)) + _EXACT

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
        }


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    """At each place, the smallest of the models whose error is near the least that is left."""
    left, order = sorted(entries, key=lambda entry: entry.error), []
    while left:
        near = [i for i, entry in enumerate(left) if entry.error <= left[0].error * NEAR]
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
