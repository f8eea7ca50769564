"""A first look at a recording, before any model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from torchident.analysis.excitation import Excitation, excitation
from torchident.data.record import Data, as_records
from torchident.errors import InputError
from torchident.estimate.delay import estimate_delay
from torchident.estimate.order import estimate_order

_LEAST = 20  # samples, from which to estimate dynamics


@dataclass(frozen=True)
class Inspection:
    """`delays` (nk for each input) and `order` (na = nb) are those of the best linear model, and
    None where the data cannot tell. `notes` are the readers': jitter, holes and blanks."""

    excitation: list[Excitation]
    delays: tuple[int, ...] | None
    order: int | None
    notes: list[str]

    @property
    def weaknesses(self) -> list[str]:
        return [text for each in self.excitation for text in each.weaknesses()]


def inspect(data: Data | Sequence[Data]) -> Inspection:
    """The likely delay and order, and whether the inputs excite enough."""
    records = as_records(data)
    parts = [part for record in records for part in record.segments()]
    if not parts:
        raise InputError("the data has no sample with every input known")
    inputs = excitation(parts)
    notes = [f"{r.name}: {x}" if len(records) > 1 else x for r in records for x in r.notes]
    y = np.concatenate([part.y for part in parts])
    moving = (np.fmax.reduce(y) > np.fmin.reduce(y)) & ((~np.isnan(y)).sum(axis=0) >= _LEAST)
    names = np.array(parts[0].outputs)
    notes += [f"{name} is constant, or has under {_LEAST} samples" for name in names[~moving]]
    # Under a sine or two, a delay and a phase lag look alike.
    driving = [each.input for each in inputs if each.order > 4 and not each.follows]
    if not (moving.any() and len(driving) == len(inputs) and max(map(len, parts)) >= _LEAST):
        return Inspection(inputs, None, None, notes)
    parts = [part.select(driving, names[moving].tolist()) for part in parts]
    delays = estimate_delay(parts)
    return Inspection(inputs, delays, estimate_order(parts, delays), notes)
