"""`torchident simulate`: from a file of inputs to a file of outputs."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from torchident.cli import options, saved
from torchident.errors import DivergenceError, InputError, require_count

if TYPE_CHECKING:
    from torchident.arrays import Array
    from torchident.data.record import Data
    from torchident.models.base import Model


def main(arguments: Sequence[str]) -> int:
    parser = options.command(
        "simulate",
        "Run a saved model on a file of inputs, and write the time and the outputs as CSV.\n"
        "The inputs are detrended and resampled as the training data was.",
        "my_run signal.csv --bands -o response.csv",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, or a model.pt")
    add("file", metavar="FILE", help="the inputs")
    options.add_output(parser)
    add("--bands", action="store_true", help="add the limits that should hold 95%% of measurements")
    text = "take the state from the file's first N outputs (default: start from rest)"
    add("--warmup", type=int, default=0, metavar="N", help=text)
    saved.add_model_class(parser)
    options.add_reading(parser)
    given = parser.parse_args(arguments)
    path = options.new_output(given)
    if given.outputs and not require_count("--warmup", given.warmup):
        raise InputError("--outputs serve only to set the state: give --warmup too")

    from torchident.data.writing import write_table

    model = saved.open_model(given.run, given.model_class)
    time, record = _read(model, given)
    options.print_notes([record])
    suffixes = ["", "_low", "_high"] if given.bands else [""]
    names = ["time", *[name + suffix for name in model.outputs for suffix in suffixes]]
    if len(set(names)) < len(names):
        raise InputError(f"the columns to write would share a name: {', '.join(names)}")
    columns = _run(model, record, require_count("--warmup", given.warmup), given.bands)
    write_table(path, dict(zip(names, [time, *columns.reshape(len(time), -1).T], strict=True)))
    print(f"Wrote {path}: {len(time):,} samples of {', '.join(names[1:])}")
    return 0


def _read(model: "Model", given: argparse.Namespace) -> tuple["Array", "Data"]:
    import numpy as np

    from torchident.data.reading import read_inputs
    from torchident.data.record import Data, require_same_dt

    settings = options.reading(given) | asdict(model.calibration.preparation)
    found = read_inputs(given.file, given.inputs or model.inputs, **settings)
    options.require_columns("inputs", found.u.shape[1], model.inputs)
    if found.dt_known:
        require_same_dt(model.dt, found.dt)
    time = found.time if found.dt_known else found.time * model.dt
    if given.warmup:
        record = options.read_for([model], given.file, given)
        if len(record) != len(time):
            raise InputError(f"{given.file} begins or ends with outputs that have no inputs")
        return time, record
    notes = options.own_dt_noted(found.notes, model.dt)
    blank = np.full((len(time), model.n_outputs), np.nan)
    return time, Data(found.u, blank, model.dt, name=given.file, notes=notes)


def _run(model: "Model", record: "Data", warmup: int, bands: bool) -> "Array":
    """(time, output, kind). Each stretch between gaps in the inputs starts afresh."""
    import numpy as np

    from torchident.analysis.bands import band

    columns = np.full((*record.y.shape, 3 if bands else 1), np.nan)
    for start, stop in record.spans():
        u, first = record.u[start:stop], record.y[start:stop][:warmup] if warmup else None
        try:
            parts = band(model, u, first) if bands else [model.simulate(u, first)]
        except DivergenceError as error:
            raise DivergenceError(
                f"{error}{f', counting from sample {start}' * (start > 0)}"
            ) from error
        columns[start:stop] = np.stack(parts, axis=-1)
    return columns
