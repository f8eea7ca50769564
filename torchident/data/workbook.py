"""Excel workbooks."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from torchident import limits
from torchident.data import cells
from torchident.data.layout import HEAD_ROWS, find_layout, is_empty
from torchident.data.table import Column, Table
from torchident.errors import InputError, import_extra, require_count


def read_workbook(
    path: Path, wanted: Sequence[str], sheet: str | int | None, decimal: str | None
) -> Table:
    """The table on `sheet`, or else on the first sheet that has the `wanted` columns."""
    openpyxl = import_extra("openpyxl", "xlsx")
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        sheets = [
            page
            for position, page in enumerate(book.worksheets)
            if sheet in (None, position) or cells.tidy(str(sheet)) == cells.tidy(page.title)
        ]
        if not sheets:
            raise InputError(f"there is no sheet {sheet!r}; it has {', '.join(book.sheetnames)}")
        faults = []
        for page in sheets:
            try:
                table = _read_sheet(page, wanted, decimal)
                for name in wanted:
                    table.find(name)
            except InputError as error:
                faults.append(f"sheet {page.title!r}: {error}")
                continue
            if len(sheets) > 1:
                table.notes.append(f"read the sheet {page.title!r}; set sheet for another")
            return table
    raise InputError("; ".join(faults))


def _read_sheet(page: Any, wanted: Sequence[str], decimal: str | None) -> Table:
    page.reset_dimensions()  # the size that a sheet declares is often wrong
    rows, numbers, width = [], [], 0
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        if not is_empty(row):
            rows.append(row)
            numbers.append(number)
            width = max(width, len(row))
            require_count("the number of cells", width * len(rows), 1, limits.FILE_BYTES // 40)
    layout = find_layout(rows[:HEAD_ROWS], wanted)
    stop = next(i for i in range(len(rows), 0, -1) if layout.is_data(rows[i - 1]))
    notes = [f"row {numbers[i]}, above the table, is not read as data" for i in layout.skipped]
    if stop < len(rows):
        notes.append(f"the footer from row {numbers[stop]} on is not read as data")
    rows, numbers = rows[layout.start : stop], numbers[layout.start : stop]
    texts = [cell for row in rows[:HEAD_ROWS] for cell in row if isinstance(cell, str)]
    frame = pd.DataFrame(rows)
    labels, units = layout.labels + [""] * width, layout.units + [""] * width
    # Positions count from the table's first column, wherever on the sheet that lies.
    first = next(i for i in frame if labels[i] or frame[i].notna().any())
    return Table(
        [Column(labels[i], frame[i], units[i]) for i in frame.columns[first:]],
        lambda row: f"row {numbers[row]}",
        notes,
        layout.fields,
        decimal or cells.proven_decimal(map(cells.readings, texts)),
        empty_rows=numbers[-1] - numbers[0] + 1 - len(rows),
    )
