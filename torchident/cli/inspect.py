"""`torchident inspect`: what a file holds, and what it can tell."""

import argparse
import json
import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torchident.cli import options
from torchident.errors import InputError

if TYPE_CHECKING:
    from torchident.analysis.inspection import Inspection
    from torchident.data.record import Data


def main(arguments: Sequence[str]) -> int:
    parser = options.command(
        "inspect",
        "Show what was read, the likely delay and order, and whether the inputs excite enough.",
        "rig.csv --inputs voltage --outputs speed",
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="one experiment each")
    parser.add_argument("--detrend", action="store_true", help="remove each signal's drift")
    parser.add_argument("--resample", type=float, metavar="SECONDS", help="a new sample time")
    options.add_reading(parser, "list the columns")
    given = parser.parse_args(arguments)
    if not (given.inputs or given.outputs):
        _list_columns(given)
        return 0

    from torchident.analysis.inspection import inspect
    from torchident.data.reading import read

    settings = options.reading(given)
    settings |= {k: value for k in ("detrend", "resample") if (value := getattr(given, k))}
    records = read(list(given.files), given.inputs, given.outputs, **settings)
    found = inspect(records)
    _print_signals(records)
    _print_findings(found, records[0].dt)
    print(f"\nNext: {shlex.join(_next_command(given, settings, found, records))}")
    return 0


def _list_columns(given: argparse.Namespace) -> None:
    from torchident.cli.summary import print_table
    from torchident.data.formats import open_table

    for path in given.files:
        try:
            table = open_table(
                path, [], encoding=given.encoding, sheet=given.sheet, decimal=given.decimal
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        print(f"{path}\n")
        print_table(
            ["position", "name", "unit", "rows", "first values"],
            [
                (i, table.name(i), c.unit, len(c.cells), "  ".join(map(str, c.cells[:3]))[:70])
                for i, c in enumerate(table.columns[:500])
            ],
        )
        print()
    print(f"Next: torchident inspect {shlex.join(given.files)} --inputs NAME --outputs NAME")


def _print_signals(records: list["Data"]) -> None:
    import numpy as np

    from torchident.cli.summary import print_table

    for record in records:
        print(f"{record.name}: {len(record):,} samples, dt = {record.dt:g} s")
    first, rows = records[0], []
    roles = ["input"] * len(first.inputs) + ["output"] * len(first.outputs)
    signals = np.concatenate([np.c_[record.u, record.y] for record in records]).T
    for role, name, signal in zip(roles, first.inputs + first.outputs, signals, strict=True):
        known = signal[~np.isnan(signal)]
        figures = [f(known) if len(known) else None for f in (np.min, np.max, np.mean, np.std)]
        rows.append((name, role, *figures, len(signal) - len(known)))
    print()
    print_table(["signal", "role", "least", "greatest", "mean", "deviation", "missing"], rows)
    print()


def _print_findings(found: "Inspection", dt: float) -> None:
    from torchident.analysis.excitation import RICH
    from torchident.cli.summary import print_table

    delays = [f"{nk} ({nk * dt:g} s)" for nk in found.delays or ()]
    print_table(
        ["input", "likely delay nk", "order of excitation", "levels"],
        [
            (x.input, delay, *[f"{n}{' or more' * (n == RICH)}" for n in (x.order, x.levels)])
            for x, delay in zip(
                found.excitation, delays or ["unknown"] * len(found.excitation), strict=True
            )
        ],
    )
    print(f"\nLikely order: {f'na = nb = {found.order}' if found.order else 'unknown'}")
    for note in found.notes:
        print(f"Note: {note}")
    for weakness in found.weaknesses:
        print(f"Caution: {weakness}")
    print(
        "A filter needs excitation of order na + nb, and a static map of degree d, d + 1 levels."
        if found.weaknesses
        else "The excitation is rich enough in frequencies and in levels."
    )


def _next_command(
    given: argparse.Namespace, settings: dict[str, Any], found: "Inspection", records: list["Data"]
) -> list[str]:
    first = records[0]
    if any(each.order <= 4 or each.follows for each in found.excitation):
        signal = ["random_steps", "--dt", f"{first.dt:g}", "--names", *first.inputs]
        return ["torchident", "design", *signal, "--output", "signal.csv"]
    path = given.files[0] if len(given.files) == 1 else _listed(given.files)
    data = {"path": path, "inputs": _listed(given.inputs), "outputs": _listed(given.outputs)}
    pairs = [
        f"data.{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in (data | settings).items()
    ]
    return ["torchident", "train", "model=auto", "data=file", *pairs]


def _listed(names: Sequence[str]) -> str:
    plain = all(re.fullmatch(r"[^,'\"]*", name) for name in names)
    return f"[{','.join(names)}]" if plain else json.dumps(list(names), ensure_ascii=False)
