"""The records that a job trains on, and those that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike

from torchident.data.reading import Columns, read
from torchident.data.record import Data
from torchident.errors import InputError, require_count

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True)
class Dataset:
    """Training and test records.

    The first `warmup` samples of a test record set the state and are not scored.
    `truth` holds an example plant's parameters, for reports only.
    """

    train: list[Data]
    test: list[Data] = field(default_factory=list)
    warmup: int = 50
    truth: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_count("warmup", self.warmup)


def file_dataset(
    path: Paths,
    inputs: Columns = None,
    outputs: Columns = None,
    test_path: Paths | None = None,
    warmup: int = 50,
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
) -> Dataset:
    """One experiment from each file, under distinct names. The options are those of `read`."""
    train, test = _as_list(path), _as_list(test_path)
    if not train:
        raise InputError("path must name at least one file")
    records = read(
        train + test,
        inputs,
        outputs,
        time=time,
        dt=dt,
        detrend=detrend,
        resample=resample,
        time_unit=time_unit,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        dayfirst=dayfirst,
    )
    names = [record.name for record in records]
    for i, name in enumerate(names):
        if names.count(name) > 1:
            records[i] = records[i].replace(name=f"{name}_{names[: i + 1].count(name)}")
    return Dataset(records[: len(train)], records[len(train) :], warmup)


def _as_list(paths: Paths | None) -> list[str | PathLike[str]]:
    if paths is None:
        return []
    return list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
