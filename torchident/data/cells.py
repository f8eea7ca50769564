"""What one cell of a table holds: a number as people write it, a date, a word or nothing."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from enum import Enum
from numbers import Real

SPREADSHEET_ERRORS = ["#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"]
MISSING = {"", "nan", "-nan", "nat", "na", "n/a", "n.a.", "<na>", "null", "none", "missing"}
MISSING |= {"?", ".", "-", "--", "---", "\u2014", *map(str.lower, SPREADSHEET_ERRORS)}
WORDS = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
WORDS |= {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}

NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?=[{decimal}]?\d)([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)"
        rf"([{decimal}]\d*)?([ed][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
STAMP = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- /]{MONTH}[- /]\d"
    rf"|{MONTH} +\d\d?,? \d)|\d+:\d\d|\d{{8}}t\d{{4}}"
)
TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


class Kind(Enum):
    BLANK = 0
    VALUE = 1  # a number, a date or a clock time
    TEXT = 2


def tidy(text: str) -> str:
    """Lower case without padding, and with plain digits, spaces and signs."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY)
    return text.strip().strip('"').strip().lower()


def readings(text: str) -> dict[str, float]:
    """The number that `text` spells under each decimal mark that fits: two for 1,234."""
    text = tidy(text)
    if text in MISSING or text in WORDS:
        return dict.fromkeys(NUMBER, WORDS.get(text, float("nan")))
    if text[-1] == "-" or (text[0], text[-1]) == ("(", ")"):
        text = "-" + (text[:-1] if text[-1] == "-" else text[1:-1])
    return {
        decimal: float(re.sub(rf"[^-+\ded{decimal}]", "", text).replace(",", ".").replace("d", "e"))
        for decimal, pattern in NUMBER.items()
        if pattern.fullmatch(text)
    }


def is_ambiguous(found: dict[str, float]) -> bool:
    """Whether the decimal mark changes the number."""
    return len(found) == 2 and abs(found["."] - found[","]) > 0


def proven_decimal(found: Iterable[dict[str, float]]) -> str | None:
    """The decimal mark, if some of these readings need it and none needs the other."""
    marks = {mark for numbers in found if len(numbers) == 1 for mark in numbers}
    return marks.pop() if len(marks) == 1 else None


def is_stamp(cell: object) -> bool:
    """Whether a cell is a date, a clock time or a duration."""
    if isinstance(cell, str):
        return bool(STAMP.match(tidy(cell)))
    return isinstance(cell, datetime.date | datetime.time | datetime.timedelta)


def kind(cell: object) -> Kind:
    """Classify a cell of a text file or a worksheet."""
    if cell is None or (isinstance(cell, str) and tidy(cell) in MISSING):
        return Kind.BLANK
    is_number = isinstance(cell, Real) or (isinstance(cell, str) and readings(cell))
    return Kind.VALUE if is_number or is_stamp(cell) else Kind.TEXT
