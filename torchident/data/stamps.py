"""Dates and clock times as seconds."""

import re

import numpy as np
import pandas as pd

from torchident.arrays import Array
from torchident.data import cells
from torchident.data.table import Table

DAY = 86_400
CLOCK = (
    r"(?:^|[ t_,]+)(\d+):(\d\d)(?::(\d\d))?(?:[.,:](\d+))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:([-+]\d\d):?(\d\d)?)?$"
)
NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})")


def holds_stamps(series: pd.Series) -> bool:
    """Whether a column holds dates, clock times or durations."""
    if series.dtype.kind != "O":
        return series.dtype.kind in "mM"
    return any(map(cells.is_stamp, series.iloc[:100].dropna().iloc[:3]))


def stamp_seconds(table: Table, position: int, dayfirst: bool | None, unit: str | None) -> Array:
    """Seconds from the first stamp, with NaN for blanks."""
    series = table.columns[position].cells
    if series.dtype.kind == "O":
        series = series.astype("string").str.strip()
        if not re.match(r"\d{4}-?\d\d-?\d\d", series.dropna().iloc[0]):
            return _spelt_seconds(table, position, dayfirst, unit)
        stamps = pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce")
        if stamps.isna().sum() > series.isna().sum():
            return _spelt_seconds(table, position, dayfirst, unit)
        series = stamps
    return ((series - series.dropna().iloc[0]) / pd.Timedelta(seconds=1)).to_numpy(np.float64)


def _spelt_seconds(table: Table, position: int, dayfirst: bool | None, unit: str | None) -> Array:
    texts = _texts(table, position)
    parts = texts.str.extract(CLOCK)
    clock = _clock_seconds(parts, unit)
    dates = texts.str.replace(CLOCK, "", regex=True)
    if (dates.dropna() == "").all():
        beside = (i for i, column in enumerate(table.columns) if holds_stamps(column.cells))
        other = next((i for i in beside if i != position), None)
        if other is not None:
            dates = _texts(table, other).str.replace(CLOCK, "", regex=True).ffill()
        if (dates.dropna() == "").all():
            period = 3600 if _is_minutes(parts, unit) else DAY
            known = ~np.isnan(clock)
            clock[known] += period * np.cumsum(np.diff(clock[known], prepend=0) < -period / 2)
            return clock - clock[known][0]
    codes, spelt = pd.factorize(dates.mask(texts.isna()))
    orders = [True, False] if dayfirst is None else [dayfirst]
    options = [
        np.append(_day_seconds(list(spelt), first), np.nan)[codes] + np.nan_to_num(clock)
        for first in orders
    ]
    unread = [np.isnan(option) & (codes >= 0) for option in options]
    if all(rows.any() for rows in unread):
        raise table.fault(position, max(int(rows.argmax()) for rows in unread), "is not a date")
    options = [x - np.nanmin(x) for x, rows in zip(options, unread, strict=True) if not rows.any()]
    if np.array_equal(options[0], options[-1], equal_nan=True) or "." in spelt[0]:
        return options[0]
    # A recording that runs through midnight has no jump in the one right order.
    smooth = [option for option in options if np.nanmax(np.abs(np.diff(option))) < DAY]
    if len(smooth) != 1:
        raise table.fault(position, 0, "may be day or month first: set dayfirst to true or false")
    return smooth[0]


def _texts(table: Table, position: int) -> pd.Series:
    texts = table.columns[position].cells.astype("string").str.strip().str.lower()
    return texts.mask(texts.isin(cells.MISSING))


def _is_minutes(parts: pd.DataFrame, unit: str | None) -> bool:
    """Whether 12:30 means minutes and seconds."""
    hinted = unit in ("s", "min") or parts[3].notna().any() or parts[0].astype("Float64").max() > 24
    return bool(parts[2].isna().all() and parts[0].notna().any() and hinted)


def _clock_seconds(parts: pd.DataFrame, unit: str | None) -> Array:
    def number(texts: pd.Series, blank: float = 0.0) -> Array:
        return texts.astype("Float64").to_numpy(np.float64, na_value=blank)

    hours, minutes, fraction = number(parts[0], np.nan), number(parts[1]), number("0." + parts[3])
    if _is_minutes(parts, unit):
        return 60 * hours + minutes + fraction
    hours = np.where(parts[4].isna(), hours, hours % 12 + 12 * parts[4].isin(["p"]).to_numpy(bool))
    zone = 60 * number(parts[5]) + np.copysign(number(parts[6]), number(parts[5]))
    return 60 * (60 * hours + minutes - zone) + number(parts[2]) + fraction


def _day_seconds(dates: list[str], dayfirst: bool) -> Array:
    """Seconds from the earliest of these days, with NaN where one is impossible in this order."""

    def year_first(date: str) -> str:
        if not (match := NUMERIC_DATE.fullmatch(date)):
            return date
        day, month = (match[1], match[3]) if dayfirst else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else f"20{match[4]}"
        return f"{year}-{month:0>2}-{day:0>2}" if int(month) <= 12 else ""

    spelt = pd.Series([year_first(date) if cells.is_stamp(date) else "" for date in dates])
    days = pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True)
    if days.isna().all():
        return np.full(len(dates), np.nan)
    return (days - days.min()).dt.total_seconds().to_numpy(np.float64)
