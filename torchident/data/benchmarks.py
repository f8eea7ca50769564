"""The public benchmarks of nonlinearbenchmark.org, split as their official loader splits them."""

import os
from typing import Any

from torchident.data.dataset import Dataset
from torchident.data.record import Data
from torchident.errors import InputError, import_extra, require_choice

# The loader's function, then names for its training and test records, in its order.
BENCHMARKS = {
    "wiener_hammerstein": ("WienerHammerBenchMark", ["train"], ["test"]),
    "silverbox": ("Silverbox", ["train"], ["multisine", "arrow", "arrow_no_extrapolation"]),
    "cascaded_tanks": ("Cascaded_Tanks", ["train"], ["test"]),
    "emps": ("EMPS", ["train"], ["test"]),
    "ced": ("CED", ["train_low", "train_high"], ["low_amplitude", "high_amplitude"]),
}


def benchmark(name: str) -> Dataset:
    """A public benchmark in its own units, downloaded once into $TORCHIDENT_DATA if that is set."""
    function, train_names, test_names = BENCHMARKS[require_choice("name", name, list(BENCHMARKS))]
    load = getattr(import_extra("nonlinear_benchmarks", "benchmarks"), function)
    folder = os.environ.get("TORCHIDENT_DATA") or None
    try:
        train, test = load(dir_placement=folder, always_return_tuples_of_datasets=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the benchmark {name}: {error}; "
            "connect to the internet, or set TORCHIDENT_DATA to a folder that holds it"
        ) from error
    return Dataset(
        _records(train, train_names),
        _records(test, test_names),
        warmup=test[0].state_initialization_window_length,
    )


def _records(loaded: Any, names: list[str]) -> list[Data]:
    return [
        Data(record.u, record.y, float(record.sampling_time), name=name)
        for record, name in zip(loaded, names, strict=True)
    ]
