"""Writing signals as CSV."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.files import write_atomically

FORMULA_SIGNS = ("=", "+", "-", "@")


def write_table(path: str | Path, columns: Mapping[str, Array]) -> None:
    """Write equally long columns, in digits that read back to the same numbers."""
    arrays = [np.asarray(values, np.float64) for values in columns.values()]
    if not arrays or any(x.shape not in (arrays[0].shape[:1], (len(arrays[0]), 1)) for x in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"a table needs columns of one length, not of shapes {shapes or 'none'}")
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    names = [f"'{name}" if name.lstrip().startswith(FORMULA_SIGNS) else name for name in columns]
    # Where spreadsheets split at semicolons or tabs, quotes keep a name in one cell.
    splits = any(mark in name for name in names for mark in ";\t")
    text = io.StringIO()
    header = csv.writer(
        text, quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL, lineterminator="\n"
    )
    header.writerow(names)
    line = ",".join(["%r"] * len(arrays)) + "\n"
    table = np.column_stack(arrays)
    for start in range(0, len(table), 10_000):
        block = table[start : start + 10_000]
        text.write(line * len(block) % tuple(block.ravel().tolist()))
    write_atomically(path, text.getvalue())
