"""Time and peak memory of every model, algorithm and use, on a freshly drawn random system.

A fit is its start from the data and two steps, with no polish: it does not run to convergence. A
population's step is 20 generations. Python cells leave out imports; command-line cells are whole
processes, which also read the file and write their results, the report among them. Memory is the
process's peak, with its libraries. Each cell is saved as it ends, and a later run goes on from
there with the same system. ROW is a model or a job; give both to choose their crossing.
"""

import csv
import secrets
import sys
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from benchmarks import tables
from benchmarks.processes import ROOT
from benchmarks.scaling.isolation import Outcome, import_everything, measure
from benchmarks.scaling.jobs import ALGORITHMS, MODELS, SIZES, USES, Cell, Workshop

JOBS = (*ALGORITHMS, *USES, "read")
_SMALL, _MIDDLE, _LARGE = SIZES
Results = dict[Cell, Outcome]


def grid() -> list[Cell]:
    pairs = [("", "read"), *product(MODELS, (*ALGORITHMS, *USES))]
    ways = list(product(("python", "cli"), (1, 4), SIZES, ("cold", "warm")))
    cells = [
        Cell(model, job, samples, channels, interface, cache)
        for model, job in pairs
        for interface, channels, samples, cache in ways
    ]
    return [cell for cell in cells if cell.exists()]


def informative(cell: Cell) -> bool:
    """The default selection. Compiling costs the same at every size, and the command line adds
    the same to every model, so each is measured on a part of the grid."""
    size, warm = (cell.samples, cell.channels), cell.cache == "warm"
    typical = cell.model in ("", "wiener")
    if cell.interface == "cli":
        shown = size == (_SMALL, 1) or (size == (_LARGE, 1) and warm)
        return typical and cell.job not in ALGORITHMS[1:] and shown
    if not warm:
        return size == (_SMALL, 1) and (typical or cell.job in ("lm", "gradient", "simulate"))
    if cell.job == "export":
        return cell.samples == _SMALL
    if typical or cell.job == "simulate":
        return True
    if cell.job == "lm":
        return size != (_LARGE, 4)
    return size == (_SMALL, 1) or (cell.job in ("predict", "pso") and size == (_MIDDLE, 1))


def load(path: Path) -> tuple[int, Results]:
    """The seed of a saved run and its cells, or a fresh seed. A cell's last line counts."""
    rows = list(csv.reader(path.read_text().splitlines()))[1:] if path.exists() else []
    results = {
        Cell(model, job, int(n), int(channels), interface, cache): Outcome(
            status, float(seconds), float(megabytes)
        )
        for _, model, job, n, channels, interface, cache, status, seconds, megabytes in rows
    }
    return int(rows[0][0]) if rows else secrets.randbelow(10**9), results


def save(path: Path, seed: int, cell: Cell, outcome: Outcome) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", newline="") as file:
        header = [] if file.tell() else [["seed", *Cell._fields, *Outcome._fields]]
        csv.writer(file).writerows([*header, [seed, *cell, *outcome]])


def report(results: Results, page: Path | None) -> None:
    """A row for each model and job, but one for all of a model's algorithms after `lm`, which
    shows the slowest of them. Then the five slowest cells, and those that failed."""
    columns = [(_SMALL, 1, "cold"), *product(SIZES, (1, 4), ["warm"])]
    names = [f"{n:,} x {channels}{', cold' * (cache == 'cold')}" for n, channels, cache in columns]
    table = tables.Table("scaling", ["Model", "Job", *names], 2, page)
    rows: dict[tuple[str, str], list[Cell]] = {}
    for cell in filter(results.__contains__, grid()):
        job = "slowest other algorithm" if cell.job in ALGORITHMS[1:] else cell.job
        job += ", command line" * (cell.interface == "cli")
        rows.setdefault((cell.model, job), []).append(cell)

    def slowness(cell: Cell) -> tuple[bool, float, int]:
        """Of cells past the limit, that with the least data is the slowest."""
        status, seconds, _ = results[cell]
        return status == "over", seconds, -cell.samples * cell.channels

    for key, cells in rows.items():
        texts = []
        for column in columns:
            found = [cell for cell in cells if (cell.samples, cell.channels, cell.cache) == column]
            worst = max(found, key=slowness, default=None)
            name = f"{worst.job}: " if worst and worst.job in ALGORITHMS[1:] else ""
            texts.append(name + _text(results[worst]) if worst else "")
        table.add(*key, *texts)
    print("\nThe five slowest cells:")
    for cell in sorted(results, key=slowness, reverse=True)[:5]:
        print(f"- {_label(cell)}: {_text(results[cell])}")
    for cell, outcome in results.items():
        if outcome.status not in ("done", "over"):
            print(f"Failed: {_label(cell)}: {outcome.status}")


def _label(cell: Cell) -> str:
    model, job, samples, channels, interface, cache = cell
    return f"{model} {job}, {samples:,} x {channels}, {interface}, {cache}".strip()


def _text(outcome: Outcome) -> str:
    if outcome.status == "done":
        return f"{tables.figure(outcome.seconds)} s, {outcome.megabytes:.0f} MB"
    return f"over {outcome.seconds:g} s" if outcome.status == "over" else "failed"


def main(arguments: Sequence[str]) -> int:
    parser = tables.options("scaling", __doc__, [*MODELS, *JOBS])
    add = parser.add_argument
    add("--full", action="store_true", help=f"all {len(grid()):,} cells, which take hours")
    add("--limit", type=float, default=15, help="seconds for a cell (default: 15)")
    add("--csv", type=Path, help="where cells are saved (default: build/scaling.csv)")
    add("--redo", action="store_true", help="measure the chosen cells even if they are saved")
    given = parser.parse_args(arguments)
    names = tables.chosen(given.rows, [*MODELS, *JOBS]) if given.rows else []
    models, jobs = set(names) & set(MODELS), set(names) & set(JOBS)
    cells = [
        cell
        for cell in grid()
        if (given.full or informative(cell))
        and (cell.samples == _SMALL or not given.quick)
        and (cell.model in models or not models)
        and (cell.job in jobs or not jobs)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = given.csv or (Path(folder) if given.quick else ROOT / "build") / "scaling.csv"
        seed, results = load(path)
        pending = [cell for cell in cells if given.redo or cell not in results]
        import_everything()
        for number, cell in enumerate(pending, start=1):
            results[cell] = measure(cell, Workshop(Path(folder), seed), given.limit)
            save(path, seed, cell, results[cell])
            progress = f"{number}/{len(pending)} {_label(cell)}: {_text(results[cell])}"
            print(progress, file=sys.stderr, flush=True)
    report(results, tables.DOCS if given.write else None)
    return 0
