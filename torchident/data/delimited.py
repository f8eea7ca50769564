"""Delimited text, as instruments and spreadsheets save it."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import charset_normalizer
import pandas as pd

from torchident import limits
from torchident.data import cells
from torchident.data.cells import Kind
from torchident.data.layout import HEAD_ROWS, SAMPLE_ROWS, Layout, find_layout
from torchident.data.table import AMBIGUOUS, Column, Table
from torchident.errors import InputError, require_count

SPACES = r"\s+"
FIELD = re.compile(r'"[^"]*"|\S+(?: [(\[][^()\[\]]*[a-zA-Z%][^()\[\]]*[)\]])?', re.ASCII)
PADDING = ',;|"\t\n '
COMMENT = re.compile(r"\n(?:#(?![A-Z/0]{2,6}[!?,;\t])|%).*")


def read_delimited(
    path: Path, wanted: Sequence[str], encoding: str | None, decimal: str | None
) -> Table:
    """Find the table in a text file."""
    text = _decode(path, encoding)
    lines = [line[0] for line in islice(re.finditer(r"(?m)^.*", text), HEAD_ROWS)]
    separator = _find_separator(lines, decimal)
    rows = _split(lines, separator)
    layout = find_layout(rows, wanted)
    sample = rows[layout.start : layout.start + SAMPLE_ROWS]
    decimal = decimal or _find_decimal(sample, layout, separator)

    start = sum(len(line) + 1 for line in lines[: layout.start])
    stop, footer = _find_footer(text, start, layout, separator)
    body = text[start:stop]
    del text
    notes = [f"line {i + 1}, above the table, is not read as data" for i in layout.skipped]
    notes += [f"the footer {footer[:60]!r} is not read as data"] if footer else []
    if "#" in body or "%" in body:
        body, count = COMMENT.subn("\n", body)
        notes += [f"{count} comment lines among the data are skipped"] if count else []
    line_count = require_count("the number of lines", body.count("\n") + 1, 1, limits.SAMPLES)

    labels = _labels(layout, lines, separator, sample[0])
    widths = sorted(len(row) for row in sample)
    width = len(labels) or widths[len(widths) // 2]
    require_count("the number of cells", line_count * widths[-1], 1, limits.FILE_BYTES // 8)
    frame = _parse(body, separator, decimal, max(width, widths[-1]) + 1, layout.start)

    def place(row: int) -> str:
        if len(frame) < line_count:
            row = next(islice(_row_starts(body, separator), row, None), row)
        return f"line {layout.start + row + 1}"

    if (long := frame.iloc[:, width:].notna().any(axis=1)).any():
        raise InputError(
            f"{place(int(long.argmax()))} has more fields than the table's {width}: "
            "look for a stray separator, or a comma inside a number without quotes"
        )
    if separator == SPACES and frame[layout.valued[-1]].hasnans:
        _require_full_lines(body, layout)
    described = islice(zip_longest(range(width), labels, layout.units, fillvalue=""), width)
    columns = [Column(str(label), frame[i], str(unit)) for i, label, unit in described]
    return Table(columns, place, notes, layout.fields, decimal, line_count - len(frame))


def _decode(path: Path, encoding: str | None) -> str:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    fits = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0)
    # Tables hold too little language to rank by, and text is not valid UTF-8 by chance.
    best = max(fits, key=lambda fit: fit.encoding == "utf_8", default=None)
    if best is None:
        raise InputError(f"this is not text in {' or '.join(encodings)}: set encoding")
    text = str(best).removeprefix("\ufeff").replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    """One row for each line, even where a quote is left open."""
    if separator == SPACES:
        unmarked = (re.sub(r"^\s*[#%]\s+(?=[^-\d])", "", line) for line in lines)
        return [[cell.strip('"') for cell in FIELD.findall(line)] for line in unmarked]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """The first separator that cuts most lines into cells, with no two numbers in one."""
    sample = [line for line in lines if re.search(r"\d", line)][-SAMPLE_ROWS:]
    sample = sample[:: len(sample) // 20 + 1]

    def is_cut(row: list[str]) -> bool:
        kinds = [cells.kind(cell) for cell in row]
        texts = [cell.split() for cell, found in zip(row, kinds, strict=True) if found == Kind.TEXT]
        joined = any(all(map(cells.readings, words)) for words in texts)
        joined |= any(word.startswith('"') for words in texts for word in words[1:])
        return len(row) > 1 and Kind.VALUE in kinds and not joined

    commas_separate = decimal != "," or any('"' in line for line in sample)
    for separator in "\t;|," if commas_separate else "\t;|":
        if 2 * sum(map(is_cut, _split(sample, separator))) >= max(len(sample), 1):
            return separator
    return SPACES


def _find_decimal(sample: list[list[str]], layout: Layout, separator: str) -> str | None:
    found = [
        (line, cell, cells.readings(cell))
        for line, row in enumerate(sample, layout.start + 1)
        for cell in row
    ]
    if separator == ";" and not any(len(numbers) == 1 for *_, numbers in found):
        # Semicolons suggest a country in which 1.234 is over a thousand.
        for line, cell, numbers in found:
            if cells.is_ambiguous(numbers):
                raise InputError(f"line {line}: {cell!r} {AMBIGUOUS}")
    return cells.proven_decimal(numbers for *_, numbers in found)


def _find_footer(text: str, start: int, layout: Layout, separator: str) -> tuple[int, str]:
    """Where the last row of data ends, and the words after it."""
    stop = len(text)
    while (newline := text.rfind("\n", start, stop)) >= 0:
        line = text[newline + 1 : stop]
        if line.strip(PADDING) and layout.is_data(_split([line], separator)[0]):
            break
        stop = newline
    return stop, " ".join(text[stop:].strip(PADDING).split())


def _labels(layout: Layout, lines: list[str], separator: str, first: list[str]) -> list[str]:
    labels = list(layout.labels)
    if len(labels) == 1 and len(labels[0].split()) == len(first):
        return labels[0].split()
    if separator == SPACES and layout.header is not None:
        stamps = [i for i, cell in enumerate(first) if cells.is_stamp(cell)]
        if len(stamps) == 2 and len(labels) == len(first) - 1:
            labels.insert(stamps[0], "date")  # the space inside a timestamp made two columns
        if len(labels) != len(first):
            labels = re.split(r"\s{2,}|\t", lines[layout.header].strip("#% \t"))
        if len(labels) != len(first):
            return []  # a title
    return labels


def _parse(body: str, separator: str, decimal: str | None, width: int, start: int) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(body.encode()),
                sep=separator,
                names=range(width),
                index_col=False,
                decimal="." if decimal in (None, separator) else decimal,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise InputError(f"line {start + int(long[1])} has too many fields") from error
        if unclosed := re.search(r"string starting at row (\d+)", str(error)):
            raise InputError(f"line {start + int(unclosed[1]) + 1} opens a quote") from error
        raise


def _row_starts(body: str, separator: str) -> Iterator[int]:
    """The line at which each row begins, past empty lines and line breaks in quotes."""
    quoted = False
    padding = " " if separator == "\t" else " \t"
    for number, line in enumerate(body.split("\n")):
        if not quoted and line.strip(padding):
            yield number
        quoted ^= line.count('"') % 2 == 1


def _require_full_lines(body: str, layout: Layout) -> None:
    """Where spaces separate, a blank would shift its neighbours into the wrong columns."""
    for number, line in enumerate(body.split("\n"), layout.start + 1):
        if 0 < len(FIELD.findall(line)) <= layout.valued[-1]:
            raise InputError(f"line {number} has too few fields: write NaN for a missing value")
