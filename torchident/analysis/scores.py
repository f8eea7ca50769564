"""How well a model reproduces records."""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data, as_records
from torchident.errors import InputError, require_count
from torchident.models import running
from torchident.models.base import Model

WARMUP = 50


@dataclass(frozen=True)
class Score:
    """One output on one record. A model that diverges has an infinite RMSE.

    fit = 100 (1 - |y - y_hat| / |y - mean(y)|), in percent, over the `samples` that were scored.
    `note` names a divergence, or an input outside the training range.
    """

    split: str
    record: str
    output: str
    horizon: str
    rmse: float
    fit: float
    samples: int
    missing: int
    warmup: int
    note: str = ""


def warmup_of(record: Sized, warmup: int) -> int:
    """A short record spends at most a quarter of its samples on setting the state."""
    return min(require_count("warmup", warmup), len(record) // 4)


def response(
    model: Model, record: Data, warmup: int = WARMUP, horizon: int | None = None
) -> tuple[Array, np.ndarray]:
    """The model's outputs on a record, and a mask of the samples that may be scored.

    Each stretch between gaps in the input starts afresh, its state set by its first outputs.
    """
    record = model.align(record)
    y, scored = np.full_like(record.y, np.nan), np.zeros(len(record), dtype=bool)
    for start, stop in record.spans():
        part = record[start:stop]
        first = warmup_of(part, warmup)
        if horizon is None:
            y[start:stop] = running.simulate(model, part.u, part.y[:first] if first else None)
        else:
            y[start:stop] = running.predict(model, part.u, part.y, horizon, part.y[:first])
        scored[start + first : stop] = True
    return y, scored


def evaluate(
    model: Model,
    data: Data | Sequence[Data],
    *,
    warmup: int = WARMUP,
    horizon: int | None = None,
    split: str = "test",
) -> list[Score]:
    """A score for each record and output: in free run, or `horizon` steps ahead.

    The first `warmup` outputs set the state and are not scored.
    """
    if horizon is not None:
        require_count("horizon", horizon, 1)
    ahead = "free run" if horizon is None else f"{horizon}-step"
    scores = []
    for number, given in enumerate(as_records(data), start=1):
        record = model.align(given)
        simulated, scored = response(model, record, warmup, horizon)
        if not scored.any():
            raise InputError(f"{record.name or 'a record'} has no sample with every input known")
        broken = scored & ~np.isfinite(simulated).all(axis=1)
        causes = [f"diverged at sample {broken.argmax()}"] if broken.any() else []
        note = "; ".join(filter(None, [*causes, model.calibration.extrapolation(record.u)]))
        unscored = int((~scored & ~np.isnan(record.u).any(axis=1)).sum())
        for output, y, y_hat in zip(
            model.outputs, record.y[scored].T, simulated[scored].T, strict=True
        ):
            seen = ~np.isnan(y)
            rmse, fit = (math.inf, -math.inf) if causes else _errors(y[seen], y_hat[seen])
            counts = int(seen.sum()), int((~seen).sum()), unscored
            name = record.name or str(number)
            scores.append(Score(split, name, output, ahead, rmse, fit, *counts, note))
    return scores


def relative_error(scores: Iterable[Score], spreads: dict[str, float]) -> float:
    """The RMS of all errors, each divided by its output's spread: one figure to rank by."""
    counted = [score for score in scores if score.samples]
    errors = [score.rmse / spreads[score.output] * math.sqrt(score.samples) for score in counted]
    return math.hypot(*errors) / math.sqrt(sum(s.samples for s in counted)) if counted else math.nan


def _errors(y: Array, y_hat: Array) -> tuple[float, float]:
    if len(y) == 0:
        return math.nan, math.nan
    with np.errstate(all="ignore"):
        rmse = np.sqrt(np.mean((y - y_hat) ** 2))
        return float(rmse), float(100 * (1 - rmse / y.std())) if np.ptp(y) else math.nan
