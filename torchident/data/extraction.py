"""From a table and a user's request to evenly sampled signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.data.clock import SECONDS, Clock, find_clock, read_clock, stated_dt
from torchident.data.grid import NO_CLOCK, place_on_grid
from torchident.data.signals import require_seconds
from torchident.data.table import Table
from torchident.errors import InputError, require_choice, require_count


@dataclass(frozen=True)
class Signals:
    """`values` is (time, channel), inputs first. `dt` is None where nothing states it."""

    values: Array
    inputs: list[str]
    outputs: list[str]
    time: Array
    dt: float | None
    notes: list[str]


def extract(
    table: Table,
    inputs: Sequence[str | int],
    outputs: Sequence[str | int],
    *,
    time: str | int | bool | None,
    dt: float | None,
    time_unit: str | None,
    dayfirst: bool | None,
) -> Signals:
    """The requested columns, with NaN rows where the clock shows a hole."""
    dt = None if dt is None else require_seconds("dt", dt)
    if time_unit is not None:
        require_choice("time_unit", time_unit, list(SECONDS))
    used = [position for wanted in inputs for position in table.find(wanted)]
    n_inputs = len(used)
    used += [position for wanted in outputs for position in table.find(wanted)]
    names = [table.name(position) for position in used]
    values = _stack(table, used, names)
    if time is None:
        clock = find_clock(table, used, time_unit, dayfirst)
    else:
        clock = (
            None if time is False else read_clock(table, table.find(time)[0], time_unit, dayfirst)
        )
    if clock and len(clock.seconds) != len(values):
        raise InputError(f"the time has {len(clock.seconds)} samples but {names[0]} {len(values)}")

    notes = list(table.notes)
    rows = _rows_to_keep(table, values, clock, notes)
    values = values if len(rows) == len(values) else values[rows]
    for channel, blank in enumerate(np.isnan(values).T):
        if blank.all():
            raise InputError(f"{names[channel]} has no values in the rows that have a time")
        if blank.any():
            effect = "the record is split there" if channel < n_inputs else "they are masked"
            notes.append(
                f"{names[channel]} is blank in {blank.sum()} of {len(rows)} rows, first at "
                f"{table.place(int(rows[blank.argmax()]))}; {effect}"
            )
    if clock and len(rows) > 1:
        values, seconds, dt = _follow_clock(table, clock, rows, values, dt, notes)
    else:
        if table.empty_rows:
            notes.append(f"{table.empty_rows} empty lines are skipped; write NaN for a lost sample")
        dt = dt or stated_dt(table)
        seconds = np.arange(len(values), dtype=np.float64) * (dt or 1.0)
        notes += [] if dt else ["found no time column, so dt = 1: set time or dt"]
    return Signals(values, names[:n_inputs], names[n_inputs:], seconds, dt, notes)


def _stack(table: Table, used: list[int], names: list[str]) -> Array:
    require_count("the number of channels", len(used), 1, 2 * limits.CHANNELS)
    lengths = [len(table.columns[position].cells) for position in used]
    require_count("the number of samples", max(lengths), 1, limits.SAMPLES)
    if len(set(lengths)) > 1:
        found = ", ".join(f"{name} {length}" for name, length in zip(names, lengths, strict=True))
        raise InputError(f"the signals differ in length: {found}")
    values = np.array([table.numbers(position) for position in used]).T
    for name, signal in zip(names, values.T, strict=True):
        if names.count(name) > 1:
            raise InputError(f"{name} is asked for twice")
        if np.isnan(signal).all():
            raise InputError(f"{name} has no values")
    return values


def _rows_to_keep(table: Table, values: Array, clock: Clock | None, notes: list[str]) -> np.ndarray:
    """Rows go only if they lie outside the recording, or are empty while a clock keeps count."""
    filled = ~np.isnan(values).all(axis=1)
    timed = ~np.isnan(clock.seconds) if clock else np.ones(len(values), bool)
    inside = np.flatnonzero(filled & timed)
    if not len(inside):
        raise InputError(f"no row has both a time and a value; {NO_CLOCK}")
    keep = filled | timed
    keep[: inside[0]] = keep[inside[-1] + 1 :] = False
    if not keep.all():
        notes.append(
            f"{np.sum(~keep)} rows without a time or without values are left out, "
            f"first at {table.place(int(keep.argmin()))}"
        )
    return np.flatnonzero(keep)


def _follow_clock(
    table: Table, clock: Clock, rows: np.ndarray, values: Array, dt: float | None, notes: list[str]
) -> tuple[Array, Array, float]:
    name, seconds = table.name(clock.position), clock.seconds[rows]
    if (blank := np.isnan(seconds)).any():
        seconds = np.interp(np.arange(len(rows)), np.flatnonzero(~blank), seconds[~blank])
        notes.append(f"{name} is blank in {blank.sum()} rows, which are placed by their neighbours")
    grid = place_on_grid(seconds, lambda row: table.place(int(rows[row])))
    if clock.guessed:
        # It may only count the samples, so it shows the holes but yields to a stated sample time.
        dt = dt or stated_dt(table)
        seconds = seconds * (dt or grid.dt) / grid.dt
        notes += (
            [] if dt else [f"{name} rises steadily and is read as the time: dt = {grid.dt:g} s"]
        )
    elif dt and abs(dt - grid.dt) > 0.01 * dt:
        raise InputError(
            f"dt is {dt:g} s but {name} steps by {grid.dt:g} s: leave dt out, set time_unit "
            "or resample, or set time to false to ignore the clock"
        )
    notes += grid.notes
    length = require_count("the length with holes", int(grid.samples[-1]) + 1, 1, limits.SAMPLES)
    if length > len(values):
        spread = np.full((length, values.shape[1]), np.nan)
        spread[grid.samples] = values
        values, seconds = spread, np.interp(np.arange(length), grid.samples, seconds)
    return values, seconds, dt or grid.dt
