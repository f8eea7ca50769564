"""The columns of a source, whatever its format, and how a user's request finds them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real

import numpy as np
import pandas as pd

from torchident.arrays import Array
from torchident.data import cells
from torchident.errors import InputError

AMBIGUOUS = "may have a decimal mark or a thousands mark: set decimal to '.' or ','"
UNIT = re.compile(r"\s*[(\[{]([^()\[\]{}]*)[)\]}]$")


def spelling(label: str) -> str:
    """A label without padding, and with indices last: Y[0].Data and Y.Data.0 are one field."""
    label = " ".join(unicodedata.normalize("NFKC", label).split())
    label = re.sub(r"^'(?=[-=+@])", "", label)  # as write_table guards a name
    parts = re.sub(r"\[(?::, ?)?(\d+)\]", r".\1", label).split(".")
    return ".".join(sorted(parts, key=str.isdigit) if re.fullmatch(r"\w+", parts[0]) else parts)


def folded(label: str) -> str:
    """A label without padding or case."""
    return spelling(label).lower()


def plain(label: str) -> str:
    """A label without padding, case or a unit in brackets."""
    return UNIT.sub("", folded(label)) or folded(label)


@dataclass
class Column:
    """Cells as the source holds them, under a label and the unit from a row of units."""

    label: str
    cells: pd.Series
    unit: str = ""


@dataclass
class Table:
    """Columns, with what is needed to report on them.

    `place` names a row as its user sees it, such as "line 12". `fields` are single numbers
    beside the columns. `nested` marks paths into a container, which have no order of their own.
    """

    columns: list[Column]
    place: Callable[[int], str] = "row {}".format
    notes: list[str] = field(default_factory=list)
    fields: dict[str, float] = field(default_factory=dict)
    decimal: str | None = None
    empty_rows: int = 0
    nested: bool = False

    def find(self, wanted: str | int) -> list[int]:
        """The position of a column, or those of all the columns of a matrix."""
        if isinstance(wanted, Integral) and not isinstance(wanted, bool):
            if not 0 <= int(wanted) < len(self.columns):
                raise InputError(f"there is no column at position {wanted}; {self.listing()}")
            return [int(wanted)]
        if not isinstance(wanted, str):
            raise InputError(f"a column is a name or a position from 0, not {wanted!r}")
        for form in (spelling, folded, plain):
            labels, name = [form(column.label) for column in self.columns], form(wanted)
            found = [i for i, label in enumerate(labels) if label == name]
            if self.nested and not found:
                name = name.replace("/", ".").strip(".")
                found = [i for i, label in enumerate(labels) if f".{label}".endswith(f".{name}")]
            if found and not self._equal(found):
                raise InputError(
                    f"{wanted!r} is ambiguous: the columns {self._labels(found)} differ; "
                    "give the full name or the position"
                )
            if found:
                return found[:1]
        member = re.compile(rf"(.*\.)?{re.escape(name)}\.\d+")
        if self.nested and (found := [i for i, x in enumerate(labels) if member.fullmatch(x)]):
            return found
        if position := re.fullmatch(r"(?:column)?(\d+)", name):
            return self.find(int(position[1]))
        raise InputError(f"there is no column {wanted!r}; {self.listing()}")

    def name(self, position: int) -> str:
        """A channel's name: the plainest form of its label that no other column shares."""
        label = self.columns[position].label
        for form in (plain, folded, spelling):
            same = [i for i, other in enumerate(self.columns) if form(other.label) == form(label)]
            if label and self._equal(same):
                return form(label[len(self._root) :])
        return f"column{position}"

    def listing(self) -> str:
        """The columns found, for an error message."""
        if not any(column.label for column in self.columns):
            return f"there is no header, so give positions from 0 to {len(self.columns) - 1}"
        return f"the columns are {self._labels(range(len(self.columns)))}"

    def numbers(self, position: int) -> Array:
        """A column as finite numbers, with NaN for its blanks."""
        series = self.columns[position].cells
        if series.dtype.kind in "biuf":
            values = series.to_numpy(np.float64, na_value=np.nan)
        elif series.dtype.kind == "O":
            values = self._parse(position)
        else:
            raise InputError(f"{self.name(position)} holds {series.dtype}, not real numbers")
        if np.isinf(values).any():
            raise self.fault(position, int(np.isinf(values).argmax()), "is infinite")
        return values

    def fault(self, position: int, row: int, cause: str) -> InputError:
        """The error for one cell."""
        cell = str(self.columns[position].cells.iloc[row])[:60]
        return InputError(f"{self.place(row)}: {cell!r} in {self.name(position)} {cause}")

    def _parse(self, position: int) -> Array:
        held = self.columns[position].cells.to_numpy(object)
        is_real = np.array([isinstance(cell, float | int | Real) for cell in held], bool)
        values = np.where(is_real, held, np.nan).astype(np.float64)
        rows = np.flatnonzero(~is_real & ~pd.isna(held))
        codes, texts = pd.factorize(np.array([str(cell) for cell in held[rows]], object))
        found = [cells.readings(text) for text in texts]
        decimal = cells.proven_decimal(found) or self.decimal
        for code, numbers in enumerate(found):
            if not numbers or (decimal is None and cells.is_ambiguous(numbers)):
                cause = AMBIGUOUS if numbers else "is not a number"
                raise self.fault(position, int(rows[np.argmax(codes == code)]), cause)
        parsed = [numbers.get(decimal or ".", next(iter(numbers.values()))) for numbers in found]
        values[rows] = np.array(parsed)[codes]
        return values

    def _equal(self, positions: list[int]) -> bool:
        first, *others = (self.columns[i].cells for i in positions)
        return all(first.equals(other) for other in others)

    def _labels(self, positions: Sequence[int]) -> str:
        shown = ", ".join(f"{i} {self.columns[i].label[:80]!r}" for i in positions[:60])
        return shown + (f" and {len(positions) - 60} more" if len(positions) > 60 else "")

    @cached_property
    def _root(self) -> str:
        """A struct that holds everything. Loggers name it after the run, so names leave it out."""
        root = self.columns[0].label.partition(".")[0] + "."
        inside = re.compile(re.escape(root) + r"\D")
        shared = self.nested and all(inside.match(column.label) for column in self.columns)
        return root if shared else ""
