"""Opening a source of any format as a Table, within the limits and without running its code."""

import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torchident import limits
from torchident.data.delimited import read_delimited
from torchident.data.table import Column, Table
from torchident.data.workbook import read_workbook
from torchident.errors import InputError, import_extra, require_count

UNREAD = (".xls", ".ods", ".pkl", ".pickle", ".pt", ".gz", ".zip", ".bz2", ".xz", ".json")


def open_table(
    source: Any,
    wanted: Sequence[str],
    *,
    encoding: str | None,
    sheet: str | int | None,
    decimal: str | None,
) -> Table:
    """The columns of a file, a DataFrame or a mapping of arrays."""
    if isinstance(source, pd.DataFrame):
        return _frame_table(source)
    if isinstance(source, Mapping):
        return _nested_table(source)
    if not isinstance(source, str | PathLike):
        raise InputError("a source must be a path, a DataFrame or a dict of arrays")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("this is not a file" if path.exists() else "there is no such file")
    if suffix in UNREAD:
        raise InputError(f"{suffix} files are not read: save the data as .csv or .xlsx")
    if _require_size(path.stat().st_size) == 0:
        raise InputError("the file is empty")
    try:
        if suffix in (".xlsx", ".xlsm"):
            _require_unpacked_size(path)
            return read_workbook(path, wanted, sheet, decimal)
        if suffix in (".parquet", ".pq"):
            return _frame_table(_load_parquet(path))
        if suffix in CONTAINERS:
            return _nested_table(CONTAINERS[suffix](path))
        return read_delimited(path, wanted, encoding, decimal)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"cannot be read as a {suffix or 'text'} file: {cause}") from error


def _frame_table(frame: pd.DataFrame) -> Table:
    labels = [".".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in frame.columns]
    series = [frame.iloc[:, i].reset_index(drop=True) for i in range(len(labels))]
    columns = list(map(Column, labels, series))
    index = frame.index
    if index.name is not None or index.dtype.kind in "fmM":
        columns.append(Column(str(index.name or "time"), pd.Series(index)))
    if frame.empty:
        raise InputError("there are no rows of data")
    return Table(columns)


def _nested_table(content: Mapping[str, Any]) -> Table:
    table = Table([], place="sample {}".format, nested=True)
    for label, array in _leaves(content, ""):
        if array.size == 1 and array.dtype.kind in "iuf":
            table.fields[label] = float(array.item())
        elif array.ndim == 1 and array.size > 1:
            native = array.astype(array.dtype.newbyteorder("="), copy=False)
            table.columns.append(Column(label, pd.Series(native, copy=False)))
    if not table.columns:
        raise InputError("found no arrays of numbers; save MATLAB objects as plain arrays")
    return table


def _leaves(node: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Every scalar and vector under `node`. A matrix is cut along its longer axis."""
    children: Any = ()
    if isinstance(node, Mapping):
        children = node.items()
    elif isinstance(node, list | tuple) and not all(isinstance(x, int | float) for x in node):
        children = enumerate(node)
    elif (array := np.squeeze(node)).dtype.names:
        children = ((name, array[name]) for name in array.dtype.names or ())
    elif array.dtype.kind in "biufcmM" and array.ndim < 2:
        yield path, array
    elif array.ndim == 2 and min(array.shape) <= limits.CHANNELS:
        children = enumerate(array.T if array.shape[0] >= array.shape[1] else array)
    for key, child in children:
        if not str(key).startswith("__"):
            yield from _leaves(child, f"{path}.{key}" if path else str(key))


def _load_mat(path: Path) -> Mapping[str, Any]:
    import h5py
    import pymatreader

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            _hdf5_datasets(file)
    else:
        _require_size(sum(_mat_variable_sizes(path)))
    with warnings.catch_warnings(action="ignore"):  # about classes that hold no signal
        return dict(pymatreader.read_mat(str(path)))


def _mat_variable_sizes(path: Path) -> Iterator[int]:
    """The unpacked sizes that the compressed variables of a version 7 file declare."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[126:])
        while order and len(tag := file.read(8)) == 8:
            element, size = struct.unpack(f"{order}II", tag)
            following = file.tell() + size
            if element == 15:  # miCOMPRESSED
                inner = zlib.decompressobj().decompress(file.read(min(size, 4096)), 8)
                yield struct.unpack(f"{order}II", inner)[1]
            file.seek(following)


def _load_hdf5(path: Path) -> Mapping[str, Any]:
    import h5py

    with h5py.File(path) as file:
        datasets = _hdf5_datasets(file)
        attributes = {k: v for x in (file, *datasets) for k, v in x.attrs.items() if np.isscalar(v)}
        return attributes | {x.name[1:].replace("/", "."): x[()] for x in datasets if x.size}


def _hdf5_datasets(file: Any) -> list[Any]:
    items: list[Any] = []
    file.visititems(lambda _, item: items.append(item))
    datasets = [item for item in items if hasattr(item, "dtype") and hasattr(item, "size")]
    if any(dataset.external or dataset.is_virtual for dataset in datasets):
        raise InputError("it keeps data in other files: save it as one file")
    _require_size(sum((dataset.size or 0) * dataset.dtype.itemsize for dataset in datasets))
    return datasets


def _load_npz(path: Path) -> Mapping[str, Any]:
    _require_unpacked_size(path)
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _load_npy(path: Path) -> Mapping[str, Any]:
    return {"data": np.load(path, allow_pickle=False)}


def _load_parquet(path: Path) -> pd.DataFrame:
    with import_extra("pyarrow.parquet", "parquet").ParquetFile(path) as file:
        about = file.metadata
        require_count("the number of rows", about.num_rows, 0, limits.SAMPLES)
        _require_size(8 * about.num_rows * about.num_columns)
        _require_size(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        return file.read().to_pandas()


def _require_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _require_size(sum(member.file_size for member in archive.infolist()))


def _require_size(size: int) -> int:
    return require_count("the size of the data in bytes", size, 0, limits.FILE_BYTES)


CONTAINERS = {".mat": _load_mat, ".npz": _load_npz, ".npy": _load_npy}
CONTAINERS |= dict.fromkeys((".h5", ".hdf5", ".hdf"), _load_hdf5)
