"""Placing rows on an even time grid, with jitter and holes reported."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from torchident.arrays import Array
from torchident.errors import InputError

HOLE_ROWS = 1_000  # a longer hole is shortened to this: it only has to cut the record
NAMED_HOLES = 5
NO_CLOCK = "to ignore the clock, set time to false and give dt"


@dataclass(frozen=True)
class Grid:
    """The sample time, and the sample at which each row lies."""

    dt: float
    samples: NDArray[np.int64]
    notes: list[str]


def place_on_grid(seconds: Array, place: Callable[[int], str]) -> Grid:
    """The grid of at least two known times. `place` names a row."""
    steps = np.diff(seconds)
    coarse = np.mean(steps == 0) > 0.1 and steps.any()
    if (stalled := steps < 0 if coarse else steps <= 0).any():
        row = int(stalled.argmax())
        cause = "goes back" if steps[row] < 0 else "repeats"
        raise InputError(
            f"{place(row + 1)}: the time {cause}; keep one experiment a file, or, {NO_CLOCK}"
        )
    if coarse:
        return _coarse_grid(seconds, steps, place)
    typical = float(np.quantile(steps, 0.5, method="lower"))
    ratio = steps / typical
    if np.mean(np.abs(ratio - np.maximum(np.rint(ratio), 1)) > 0.4) > 0.25:
        raise InputError(
            f"the time steps are uneven, from {steps.min():g} s to {steps.max():g} s: "
            f"interpolate to even steps, or, {NO_CLOCK}"
        )
    regular = steps[_missing_samples(ratio) == 0]
    dt = _round_step(regular)
    missing = _missing_samples(steps / dt)
    notes = []
    if np.ptp(regular) > 1e-3 * dt:
        notes.append(
            f"the clock has jitter: steps of {regular.min():g} s to {regular.max():g} s "
            f"are read as dt = {dt:g} s"
        )
    holes = np.flatnonzero(missing)
    most = int(np.clip(max(len(seconds), 100 * HOLE_ROWS) // max(len(holes), 1), 1, HOLE_ROWS))
    for row in holes[:NAMED_HOLES]:
        shortened = f", kept as {most}" if missing[row] > most else ""
        notes.append(
            f"a hole of {steps[row]:g} s before {place(row + 1)} "
            f"({missing[row]:.0f} samples missing{shortened}) splits the record"
        )
    if len(holes) > NAMED_HOLES:
        notes.append(f"{len(holes) - NAMED_HOLES} more holes split the record")
    strides = 1 + np.minimum(missing, most).astype(np.int64)
    return Grid(dt, np.concatenate([[0], np.cumsum(strides)]), notes)


def _missing_samples(ratio: Array) -> Array:
    """Samples lost in each step. A late stamp that its neighbours make up for loses none."""
    long = np.flatnonzero(ratio > 1.5)
    early = np.minimum(np.pad(ratio - 1, (1, 2)), 0)
    missing = np.zeros(len(ratio))
    excess = ratio[long] - 1 + early[long] + early[long + 2] + early[long + 3]
    missing[long] = np.maximum(np.rint(excess), 0)
    return missing


def _round_step(steps: Array) -> float:
    """The roundest sample time that the clock's wander about a straight line allows."""
    mean = float(steps.mean())
    nominal = float(f"{mean:.2g}")
    if abs(np.median(steps) / nominal - 1) < 1e-4 and abs(mean / nominal - 1) < 0.005:
        return nominal  # a logger that is now and then late keeps its rate from file to file
    wander = np.ptp(np.cumsum(steps - mean))
    tolerance = np.clip(4 * wander / len(steps), 1e-11 * mean, 0.03 * mean)
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 14))
    return next(value for value in rounded if abs(value - mean) <= tolerance)


def _coarse_grid(seconds: Array, steps: Array, place: Callable[[int], str]) -> Grid:
    """A clock that ticks more slowly than the samples come, such as whole seconds at 10 Hz."""
    ticks = np.flatnonzero(steps) + 1
    tick = np.median(steps[ticks - 1])
    if len(ticks) < 2 or steps.max() > 1.5 * tick:
        row = int(steps.argmax()) + 1
        raise InputError(f"{place(row)}: the clock repeats itself, then jumps; {NO_CLOCK}")
    spans = np.diff(ticks)
    dt = _round_step(np.repeat(np.diff(seconds[ticks]) / spans, spans))
    note = f"the clock ticks only every {tick:g} s; the rows are read as dt = {dt:g} s apart"
    return Grid(dt, np.arange(len(seconds)), [note])
