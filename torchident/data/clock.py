"""Finding a table's time column, or its sample time where it has no such column."""

import re
from dataclasses import dataclass

import numpy as np

from torchident.arrays import Array
from torchident.data.stamps import DAY, holds_stamps, stamp_seconds
from torchident.data.table import UNIT, Column, Table, folded, plain
from torchident.errors import InputError

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY}
UNIT_SPELLINGS = {
    "ns": r"ns|nsec|nanos\w*",
    "us": r"[uμ]s|[uμ]secs?|mi[ck]ros\w*",
    "ms": r"ms|msecs?|mill?is\w*",
    "s": r"s|secs?|seg|se[ckg][ou]nd\w*",
    "min": r"mins?|minut\w+",
    "h": r"h|hrs?|hours?|std|stunden?|heures?|horas",
    "d": r"d|days?|tage?",
}
TIME = re.compile(
    r"(date|run|sim)?time(stamp|s)?|elapsed|clock|tout|(mess|uhr)?zeit(stempel)?|temps|tempo"
    r"|tiempo|tijd|tid|czas|aika|hora|heure|время|时间|時間|시간"
)
FILLER = re.compile(r"date|stamp|in|rel|relative|abs|absolute|utc|local|unix|epoch|test|log|t|ts")
PERIOD = re.compile(r"ts|dt|deltat|sampl(e|ing)(time|period|interval)")
RATE = re.compile(r"fs|sampl(e|ing)(rate|frequency)")


@dataclass(frozen=True)
class Clock:
    """A time column in seconds. `guessed` marks one that only its steady rise gave away."""

    position: int
    seconds: Array
    guessed: bool = False


def find_clock(
    table: Table, used: list[int], unit: str | None, dayfirst: bool | None
) -> Clock | None:
    """The best time column among those not `used` as signals."""
    length = len(table.columns[used[0]].cells)
    parent = table.columns[used[0]].label.rpartition(".")[0]
    free = [
        i
        for i, column in enumerate(table.columns)
        if i not in used and len(column.cells) == length and column.cells.notna().any()
    ]
    free.sort(key=lambda i: table.nested and not table.columns[i].label.startswith(parent))
    named = [i for i in free if any(map(TIME.fullmatch, _time_words(table.columns[i])))]
    stamped = [i for i in free if holds_stamps(table.columns[i].cells)]
    stamped.sort(key=lambda i: ":" not in str(table.columns[i].cells.iloc[0]))
    hinted = [
        i
        for i in free
        if _time_words(table.columns[i]) or any(map(TIME.fullmatch, _words(table.columns[i].label)))
    ]
    first = [i for i in free if i == 0 or table.nested]
    faults = []
    for position in dict.fromkeys(named + stamped + hinted + first):
        sure = position in named + stamped
        try:
            clock = read_clock(table, position, unit, dayfirst)
        except InputError as error:
            faults += [error] if sure else []
            continue
        steps = np.diff(clock.seconds[~np.isnan(clock.seconds)])
        if sure and steps.any():
            return clock
        # A t may be a temperature, and a first column anything: they must behave like a clock.
        if len(steps) and (typical := np.median(steps)) > 0 and not faults:
            steady = np.mean(np.abs(steps / typical - 1) < 0.3) > 0.8
            if steady and (position in hinted or (steps > 0).all()):
                return Clock(position, clock.seconds, guessed=position not in hinted)
    if faults:
        raise faults[0]
    return None


def read_clock(table: Table, position: int, unit: str | None, dayfirst: bool | None) -> Clock:
    """One column as seconds."""
    column = table.columns[position]
    unit = unit or _stated_unit(column)
    if holds_stamps(column.cells):
        return Clock(position, stamp_seconds(table, position, dayfirst, unit))
    values = table.numbers(position)
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return Clock(position, values)
    if unit is None and _looks_like_serial_dates(known):
        raise table.fault(position, 0, "may be a spreadsheet's date: set time_unit to d or s")
    epochs = (name for name in ("ms", "us", "ns") if 1e9 < known[0] * SECONDS[name] < 4e9)
    unit = unit or next(epochs, "s")
    if known[0] > 2**53 and column.cells.dtype.kind in "iu" and len(known) == len(values):
        values = (column.cells.astype(np.int64) - int(column.cells.iloc[0])).to_numpy(np.float64)
    return Clock(position, values * SECONDS[unit])


def stated_dt(table: Table) -> float | None:
    """The sample time in a field or a constant column with a name such as Ts or fs."""
    fields = dict(table.fields)
    for position, column in enumerate(table.columns):
        if PERIOD.fullmatch(_key(column.label)) or RATE.fullmatch(_key(column.label)):
            values = table.numbers(position)
            if len(known := np.unique(values[~np.isnan(values)])) == 1:
                fields[column.label] = known[0] * SECONDS[_stated_unit(column) or "s"]
    for label, value in fields.items():
        if 0 < value < np.inf and PERIOD.fullmatch(_key(label)):
            return float(value)
        if 0 < value < np.inf and RATE.fullmatch(_key(label)):
            return float(1 / value)
    return None


def _key(label: str) -> str:
    return re.sub(r"[\W_]", "", plain(label).rpartition(".")[2])


def _words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(r"\.(?=\w)", label)[-1])
    return re.findall(r"[^\W_]+", plain(spaced))


def _unit(word: str) -> str | None:
    return next((name for name, forms in UNIT_SPELLINGS.items() if re.fullmatch(forms, word)), None)


def _time_words(column: Column) -> list[str]:
    """The words of a label, if it has only such as a time column's has."""
    words = _words(column.label)
    timely = all(TIME.fullmatch(x) or FILLER.fullmatch(x) or _unit(x) for x in words)
    return words if timely and words not in (["h"], ["d"], ["s"], ["in"], ["test"]) else []


def _stated_unit(column: Column) -> str | None:
    bracket = UNIT.search(folded(column.label))
    words = [bracket[1].strip() if bracket else "", folded(column.unit).strip("()[]{} ")]
    return next(filter(None, map(_unit, words + _words(column.label)[::-1])), None)


def _looks_like_serial_dates(values: Array) -> bool:
    """Days since 1900, in steps that are round only as parts of a day."""

    def is_round(step: float) -> bool:
        return abs(float(f"{step:.3g}") - step) <= 1e-4 * step

    steps = np.diff(values[:1000])
    regular = steps[np.abs(steps - np.median(steps)) <= 0.3 * np.median(steps)]
    step = float(regular.mean()) if len(regular) else 0.0
    return 32_000 < values[0] < 60_000 and not is_round(step) and is_round(step * DAY)
