"""What several commands share: the options for reading a file, scoring on it, and writing one."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchident.errors import InputError

if TYPE_CHECKING:
    from torchident.data.record import Data
    from torchident.models.base import Model


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError("must be true or false")
    return text.lower() == "true"


_NO_CLOCK = "found no time column"  # as the reader's note begins
_READING: dict[str, dict[str, Any]] = {
    "time": {
        "metavar": "COLUMN",
        "type": lambda text: text.lower() != "false" and text,
        "help": "the time column, if it is not found unaided; false ignores it",
    },
    "dt": {"metavar": "SECONDS", "type": float, "help": "the sample time, if no column gives it"},
    "time_unit": {"metavar": "UNIT", "help": "ns, us, ms, s, min, h or d"},
    "decimal": {"metavar": "MARK", "help": ". or , if the file leaves it in doubt"},
    "dayfirst": {"metavar": "BOOL", "type": _truth, "help": "whether 01/02/2026 is in February"},
    "encoding": {"help": "if it is not UTF-8, UTF-16 or Windows-1252"},
    "sheet": {"help": "a workbook's sheet"},
}


def command(name: str, description: str, example: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"torchident {name}",
        description=description,
        epilog=f"example:\n  torchident {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_reading(parser: argparse.ArgumentParser, default: str = "the model's own names") -> None:
    group = parser.add_argument_group("reading")
    for kind in ("inputs", "outputs"):
        text = f"names, or positions from 0 (default: {default})"
        group.add_argument(f"--{kind}", nargs="+", metavar="COLUMN", help=text)
    for name, how in _READING.items():
        group.add_argument(f"--{name.replace('_', '-')}", **how)


def add_scoring(parser: argparse.ArgumentParser) -> None:
    text = "the first N outputs set the state and are not scored (default: 50)"
    parser.add_argument("--warmup", type=int, metavar="N", help=text)
    text = "score predictions K steps ahead (default: the free run)"
    parser.add_argument("--horizon", type=int, metavar="K", help=text)


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="CSV", help="the file to write")
    parser.add_argument("--force", action="store_true", help="replace it if it exists")


def reading(given: argparse.Namespace) -> dict[str, Any]:
    """The options for `read` that the user has set."""
    return {name: value for name in _READING if (value := getattr(given, name)) is not None}


def scoring(given: argparse.Namespace) -> dict[str, Any]:
    return {k: getattr(given, k) for k in ("warmup", "horizon") if getattr(given, k) is not None}


def new_output(given: argparse.Namespace) -> Path:
    path = Path(given.output)
    if path.exists() and not given.force:
        raise InputError(f"{path} exists: choose another name, or pass --force to replace it")
    return path


def require_columns(kind: str, found: int, names: Sequence[str]) -> None:
    if found != len(names):
        raise InputError(f"the model's {kind} are {', '.join(names)}, but --{kind} gives {found}")


def read_for(models: Sequence["Model"], path: str, given: argparse.Namespace) -> "Data":
    """A file under the models' names, prepared as their training data was.

    A file that states no sample time is taken to have theirs.
    """
    from torchident.data.preparation import prepare
    from torchident.data.reading import read

    inputs = list(dict.fromkeys(name for model in models for name in model.inputs))
    outputs, preparation = models[0].outputs, models[0].calibration.preparation
    if any(model.calibration.preparation != preparation for model in models):
        raise InputError("the models detrend or resample differently, so they share no data")
    data = read(path, given.inputs or inputs, given.outputs or outputs, **reading(given))
    require_columns("inputs", len(data.inputs), inputs)
    require_columns("outputs", len(data.outputs), outputs)
    notes = own_dt_noted(data.notes, models[0].dt)
    if notes != data.notes:
        if preparation.resample is not None:
            raise InputError(f"{path}: the model resamples its data, so set --time or --dt")
        data = data.replace(dt=models[0].dt)
    return prepare(data.replace(inputs=inputs, outputs=outputs, notes=notes), preparation)


def own_dt_noted(notes: Sequence[str], dt: float) -> tuple[str, ...]:
    ours = f"{_NO_CLOCK}, so dt is the model's: {dt:g} s"
    return tuple(ours if note.startswith(_NO_CLOCK) else note for note in notes)


def print_notes(records: Sequence["Data"]) -> None:
    for record in records:
        for note in record.notes:
            print(f"Note: {record.name}: {note}")
