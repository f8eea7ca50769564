"""Several models, side by side on the same data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from torchident.analysis.scores import WARMUP, Score, evaluate, relative_error
from torchident.data.record import Data, as_records
from torchident.errors import InputError
from torchident.models.base import Model


@dataclass(frozen=True)
class Standing:
    """`error` is the RMS of all errors, each divided by its output's standard deviation."""

    name: str
    error: float
    scores: list[Score]


def compare(
    models: Mapping[str, Model],
    data: Data | Sequence[Data],
    *,
    warmup: int = WARMUP,
    horizon: int | None = None,
) -> list[Standing]:
    """The models, best first. One that diverges on any record comes last."""
    if len({frozenset(model.outputs) for model in models.values()}) != 1:
        found = "; ".join(f"{name} has {', '.join(m.outputs)}" for name, m in models.items())
        raise InputError(f"compare needs models with the same outputs: {found or 'none given'}")
    # A gap in any input is a gap for every model, so that all are scored on the same samples.
    records = [
        record.replace(u=np.where(np.isnan(record.u).any(axis=1, keepdims=True), np.nan, record.u))
        for record in as_records(data)
    ]
    first = next(iter(models.values()))
    y = np.ma.masked_invalid(np.concatenate([first.align(record).y for record in records]))
    spreads = {name: s or 1.0 for name, s in zip(first.outputs, y.std(0).tolist(), strict=True)}
    standings = []
    for name, model in models.items():
        scores = evaluate(model, records, warmup=warmup, horizon=horizon)
        standings.append(Standing(name, relative_error(scores, spreads), scores))
    return sorted(standings, key=lambda each: math.inf if math.isnan(each.error) else each.error)
