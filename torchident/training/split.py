"""Sets validation data aside, and cuts records at the gaps in their inputs."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from torchident.data.record import Data, as_records
from torchident.errors import InputError

Validation = float | Data | Sequence[Data] | None

_LEAST = 5  # samples that are worth setting aside


class Split(NamedTuple):
    train: list[Data]
    validation: list[Data]
    notes: list[str]


def split(
    data: Data | Sequence[Data], validation: Validation, warmup: int, long_memory: bool = False
) -> Split:
    """`validation` is other records, or the fraction to take from the end of each.

    Such a tail comes with the training samples before it, which serve as its warm-up, or,
    for a model with a `long_memory`, with all the inputs before it.
    """
    records = as_records(data)
    records = [r if r.name else r.replace(name=str(i + 1)) for i, r in enumerate(records)]
    train, held = records, []
    if isinstance(validation, Real):
        if not 0 <= float(validation) < 1:
            raise InputError(f"validation must be a fraction from 0 to below 1, not {validation}")
        train = []
        for record in records:
            measured = np.flatnonzero(~np.isnan(record.y).all(1) & ~np.isnan(record.u).any(1))
            count = min(round(float(validation) * len(measured)), len(measured) - 1)
            cut = measured[-count] if count >= _LEAST else len(record)
            train.append(record[:cut])
            if cut < len(record) and long_memory:
                earlier = np.arange(len(record))[:, None] < cut
                held.append(record.replace(y=np.where(earlier, np.nan, record.y), notes=()))
            elif cut < len(record):
                held.append(record[max(cut - min(warmup, (len(record) - cut) // 3), 0) :])
    elif validation is not None:
        held = as_records([records[0], *as_records(validation)])[1:]  # type: ignore[arg-type]
    usable = _measured(train)
    if not usable:
        raise InputError("the training data has no sample with every input and some output known")
    return Split(usable, _measured(held), [note for r in records for note in _notes(r)])


def _measured(records: list[Data]) -> list[Data]:
    return [
        part.replace(name=f"{record.name}.{i + 1}") if len(parts) > 1 else part
        for record in records
        for parts in [record.segments()]
        for i, part in enumerate(parts)
        if not np.isnan(part.y).all()
    ]


def _notes(record: Data) -> list[str]:
    notes, gaps = list(record.notes), np.isnan(record.u).any(axis=1)
    if missing := int(np.isnan(record.y[~gaps]).sum()):
        notes.append(f"record {record.name}: {missing} missing output values are masked")
    if gaps.any():
        notes.append(
            f"record {record.name}: the input is missing at {gaps.sum()} samples, so it is split "
            f"into {len(record.spans())} parts, each with a state of its own"
        )
    return notes
