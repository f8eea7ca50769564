"""Reading recordings from files and DataFrames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from torchident.arrays import Array
from torchident.data.preparation import prepare
from torchident.data.record import Data, Preparation
from torchident.errors import InputError, require_choice

if TYPE_CHECKING:
    from torchident.data.extraction import Signals

Source: TypeAlias = str | PathLike[str] | Mapping[str, Any]  # or a DataFrame
Columns: TypeAlias = str | int | Sequence[str | int] | None


@overload
def read(source: Source, inputs: Columns = ..., outputs: Columns = ..., **options: Any) -> Data: ...
@overload
def read(
    source: list[Any] | tuple[Any, ...],
    inputs: Columns = ...,
    outputs: Columns = ...,
    **options: Any,
) -> list[Data]: ...
def read(  # type: ignore[misc]  # the overloads spare repeating the options
    source: Any,
    inputs: Columns = None,
    outputs: Columns = None,
    *,
    time: str | int | bool | None = None,
    dt: float | None = None,
    detrend: bool = False,
    resample: float | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> Data | list[Data]:
    """Read one recording, or a list of them from a list of sources.

    source: delimited text, .mat, .npz, .npy, HDF5, .xlsx, Parquet, a DataFrame or a dict of arrays.
    inputs, outputs: names (case, padding and a unit in brackets do not count), paths such as
        "run.Y.Data.0", or positions from 0. Channels are named in lower case, without the unit.
    time: the time column, if it is not found unaided; False ignores it.
    dt: the sample time in seconds, for a source without a time column.
    detrend, resample: see `prepare`.
    time_unit, encoding, sheet, decimal, dayfirst: for a file that leaves them in doubt.
    """
    several = isinstance(source, list | tuple)
    if several and not source:
        raise InputError("the list of sources is empty")
    records: list[Data] = []
    for each in source if several else [source]:
        with _naming(each) as name:
            found = _load(
                each, inputs, outputs, time, dt, time_unit, encoding, sheet, decimal, dayfirst
            )
            u, y = np.hsplit(found.values, [len(found.inputs)])
            data = Data(
                u,
                y,
                found.dt or 1.0,
                inputs=found.inputs,
                outputs=found.outputs,
                name=name,
                notes=found.notes,
            )
            data = _named_like(data, records[0]) if records else data
            records.append(prepare(data, Preparation(detrend, resample)))
    return records if several else records[0]


@dataclass(frozen=True)
class Inputs:
    """Inputs `u` (time, channel) at `time` seconds. `dt` is 1 unless `dt_known`."""

    u: Array
    time: Array
    dt: float
    dt_known: bool
    notes: tuple[str, ...]


def read_inputs(
    source: Source,
    inputs: Columns = None,
    *,
    time: str | int | bool | None = None,
    dt: float | None = None,
    detrend: bool = False,
    resample: float | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> Inputs:
    """Read inputs alone, to simulate a model with. The options are those of `read`."""
    with _naming(source):
        found = _load(
            source, inputs, False, time, dt, time_unit, encoding, sheet, decimal, dayfirst
        )
        if resample is not None and found.dt is None:
            raise InputError("resampling needs the sample time of this source: set time or dt")
        step = found.dt or 1.0
        data = Data(found.values, np.zeros(len(found.values)), step)
        data = prepare(data, Preparation(detrend, resample))
    seconds = np.interp(
        np.arange(len(data)) * (data.dt / step), np.arange(len(found.time)), found.time
    )
    return Inputs(data.u, seconds, data.dt, found.dt is not None, tuple(found.notes))


def _named_like(data: Data, first: Data) -> Data:
    """`data` under the channel names of `first`, which the same request read elsewhere."""
    for ours, theirs in ((data.inputs, first.inputs), (data.outputs, first.outputs)):
        moved = any(
            a != b and b in data.inputs + data.outputs for a, b in zip(ours, theirs, strict=False)
        )
        if moved or len(ours) != len(theirs):
            raise InputError(
                f"the request finds {', '.join(ours)} here but {', '.join(theirs)} in {first.name}"
            )
    if (data.inputs, data.outputs) == (first.inputs, first.outputs):
        return data
    note = f"{', '.join(data.inputs + data.outputs)} are named as in {first.name}"
    return data.replace(inputs=first.inputs, outputs=first.outputs, notes=(*data.notes, note))


@contextmanager
def _naming(source: Any) -> Iterator[str]:
    """Put the source's name in front of every fault, and yield a name for its record."""
    is_path = isinstance(source, str | PathLike)
    name = Path(source).stem if is_path else type(source).__name__
    try:
        yield name
    except InputError as error:
        raise InputError(f"{source if is_path else name}: {error}") from error.__cause__


def _load(
    source: Any,
    inputs: Columns,
    outputs: Columns,
    time: str | int | bool | None,
    dt: float | None,
    time_unit: str | None,
    encoding: str | None,
    sheet: str | int | None,
    decimal: str | None,
    dayfirst: bool | None,
) -> "Signals":
    """`outputs` is False where none are needed."""
    # These import pandas, which takes longer than the rest of the package.
    from torchident.data.extraction import extract
    from torchident.data.formats import open_table

    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    u, y = _as_list(inputs), [] if outputs is False else _as_list(outputs)
    names = [wanted for wanted in u + y if isinstance(wanted, str)]
    table = open_table(source, names, encoding=encoding, sheet=sheet, decimal=decimal)
    if not u or not (y or outputs is False):
        raise InputError(f"name the {'outputs' if u else 'inputs'}; {table.listing()}")
    return extract(table, u, y, time=time, dt=dt, time_unit=time_unit, dayfirst=dayfirst)


def _as_list(columns: Columns) -> list[str | int]:
    if columns is None:
        return []
    return (
        list(columns)
        if isinstance(columns, Iterable) and not isinstance(columns, str)
        else [columns]
    )
