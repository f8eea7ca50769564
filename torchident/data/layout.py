"""Finding the table among the titles, units and footers of a text file or a worksheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torchident.data import cells
from torchident.data.cells import Kind
from torchident.data.table import UNIT, plain
from torchident.errors import InputError

Row = Sequence[Any]

HEAD_ROWS = 1_000  # how far down the table may start
SAMPLE_ROWS = 200
UNITS = re.compile(
    r"[nuμmck]?([svamgnwk]|pa|hz|nm|bar|sec|seconds?|volts?)|min|h|rpm|rad|deg|°.?|%|-|units?|\S+/\S+"
)
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|mittelwert):?")
SETTING = re.compile(r"([a-z][a-z _]*?)[ :=]+([\d.,]+(?:e[-+]?\d+)?) *([a-zμ]*)")
SCALES = {"": 1, "s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "hz": 1, "khz": 1e3}


@dataclass(frozen=True)
class Layout:
    """The first row of data, the columns that hold values, and what stands above them."""

    header: int | None
    start: int
    valued: list[int]
    labels: list[str]
    units: list[str]
    fields: dict[str, float]
    skipped: list[int]  # rows with numbers just above the data

    def is_data(self, row: Row) -> bool:
        """Whether a row belongs to the table, and not to a footer."""
        return _is_data(row, self.valued)


def find_layout(rows: Sequence[Row], wanted: Sequence[str]) -> Layout:
    """Read the first rows of a source. The `wanted` names settle which row is the header."""
    if not (valued := _valued_columns(rows)):
        raise InputError("found no rows of numbers")
    filled = [i for i, row in enumerate(rows) if not is_empty(row)]
    is_data = [_is_data(rows[i], valued) for i in filled]
    names = {plain(name) for name in wanted}
    named = (
        i
        for i, row in enumerate(filled)
        if not is_data[i] and names & set(map(plain, _texts(rows[row])))
    )
    top = next(named, 0)  # numbers above the wanted names are another table
    is_data[:top] = [False] * top
    if not any(is_data):
        raise InputError("found no rows of numbers")
    # A lone number in a preamble is not the table, whose rows are full.
    full = (
        i
        for i, row in enumerate(filled)
        if is_data[i] and Kind.BLANK not in _kinds(rows[row], valued)
    )
    first = next(full, is_data.index(True))
    while first and is_data[first - 1] and len(rows[filled[first - 1]]) > valued[-1]:
        first -= 1
    headers = [i for i in range(first) if _is_header(rows[filled[i]], valued)]
    if headers:
        first = is_data.index(True, headers[-1])
    elif _counts_columns([rows[i] for i in filled[first : first + 2]]):
        headers, first = [first], first + 1
    above = [_texts(rows[i]) for i in filled[:first]]
    header = _choose_header(above, headers, names)
    below = range(first if header is None else header + 1, first)
    doubtful = range(first)[-1:] if header is None else below
    return Layout(
        header=None if header is None else filled[header],
        start=filled[first],
        valued=valued,
        labels=[] if header is None else above[header],
        units=next((above[i] for i in below if _is_units(above[i])), above[-1] if below else []),
        fields=_settings(above),
        skipped=[filled[i] for i in doubtful if Kind.VALUE in map(cells.kind, above[i])],
    )


def is_empty(row: Row) -> bool:
    """Whether a row holds nothing but padding."""
    return all(cell is None or not str(cell).strip() for cell in row)


def _valued_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold values, judged on the later rows that hold any."""
    kinds: list[list[Kind]] = []
    for row in reversed(rows):
        if Kind.VALUE in (found := [cells.kind(cell) for cell in row]):
            kinds.append(found)
        if len(kinds) == SAMPLE_ROWS:
            break
    columns = range(max(map(len, kinds), default=0))
    return [
        i for i in columns if 2 * sum(k[i : i + 1] == [Kind.VALUE] for k in kinds) >= len(kinds)
    ]


def _kinds(row: Row, valued: list[int]) -> Iterator[Kind]:
    return (cells.kind(row[i]) if i < len(row) else Kind.BLANK for i in valued)


def _is_data(row: Row, valued: list[int]) -> bool:
    """Headers, settings and footers begin with a word where data has a value."""
    leading = next((found for found in _kinds(row, valued) if found != Kind.BLANK), None)
    if leading is None:
        return len(row) > valued[-1] and "nan" in _texts(row, str.lower)
    is_remark = str(row[0]).lstrip().startswith(("# ", "% "))
    is_summary = any(SUMMARY.fullmatch(text) for text in _texts(row[: valued[0] + 1], cells.tidy))
    return leading == Kind.VALUE and not is_remark and not is_summary


def _is_header(row: Row, valued: list[int]) -> bool:
    kinds = list(_kinds(row, valued))
    return Kind.VALUE not in kinds and 2 * kinds.count(Kind.TEXT) > len(valued)


def _counts_columns(rows: list[Row]) -> bool:
    """Whether the first row is 0, 1, 2, ... above fractions: the header of an unnamed array."""
    first, second = _texts(rows[0]), _texts(rows[-1])
    labels = first[1:] if first[0] == "" else first
    counts = len(labels) > 1 and labels == [str(i) for i in range(len(labels))]
    return counts and all("." in text for text in second[-len(labels) :])


def _choose_header(above: list[list[str]], headers: list[int], names: set[str]) -> int | None:
    def merit(i: int) -> tuple[int, bool, bool, int]:
        return len(names & set(map(plain, above[i]))), i in headers, not _is_units(above[i]), i

    best = max(range(len(above)), key=merit, default=None)
    return best if best is not None and any(merit(best)[:2]) else None


def _is_units(row: list[str]) -> bool:
    texts = [cells.tidy(text) for text in row if text]
    units = sum(bool(UNIT.fullmatch(text) or UNITS.fullmatch(text)) for text in texts)
    return 2 * units > len(texts) and not {"t", "time"} & set(texts)


def _texts(row: Row, form: Any = str.strip) -> list[str]:
    texts = [form("" if cell is None else str(cell)) for cell in row]
    return [re.sub(r"^[#%]+\s*(?=\w)", "", text) for text in texts[:1]] + texts[1:]


def _settings(above: list[list[str]]) -> dict[str, float]:
    """Lines of a preamble such as "Sample rate: 100 Hz", in seconds and hertz."""
    settings = {}
    for row in above:
        match = SETTING.fullmatch(cells.tidy(" ".join(row)).lstrip("#% "))
        found = cells.readings(match[2]) if match else {}
        if match and match[3] in SCALES and found and not cells.is_ambiguous(found):
            settings[match[1]] = next(iter(found.values())) * SCALES[match[3]]
    return settings
