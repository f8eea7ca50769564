"""Each job beside its fastest peer, with a check that both compute the same thing.

Both sides take the best of five runs after an untimed one, so compiling counts for neither. Term
selection compiles nothing and runs once. Whole processes run fewer times and count their imports,
and the cold one its compiling. The status is 1 if a check fails or a Must is missed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import tables
from benchmarks.processes import PEERS
from benchmarks.speed import fits, loops, whole
from benchmarks.speed.comparison import Bench, Comparison


class Row(NamedTuple):
    """`must` and `aim` are least speed-ups or, with `ceiling`, the most of ours over theirs."""

    job: str
    peer: str
    measure: Callable[[Bench], Comparison]
    must: float
    aim: float | None = None
    ceiling: bool = False


_LIGHTNING, _TRAIN = "`import lightning`", "`train.py model=wiener algo=pso`"
ROWS = {
    "generation": [
        Row(f"A {x} generation through `fit`", "pyswarms", partial(fits.generation, algo=x), 8, 25)
        for x in ("pso", "de")
    ],
    "pso": [Row("A whole default `pso` fit", "pyswarms", fits.default_pso, 1.3, 3)],
    "population": [Row("Losses of 32 members, 10+10 RNN", "JAX", loops.population, 5, 10)],
    "simulate": [Row("Simulate 10,000 samples, 10+10 RNN", "JAX", loops.simulate, 1.2, 2)],
    "gradient": [Row("Gradient over 10,000 samples, 10+10 RNN", "JAX", loops.gradient, 1, 2)],
    "windows": [
        Row(
            f"Gradient over 64 windows of 200, {units}+{units} RNN",
            "JAX",
            partial(loops.gradient, units=units, windows=64),
            1,
            2,
        )
        for units in (10, 32, 64)
    ],
    "wiener_hammerstein": [
        Row("Gradient of a Wiener-Hammerstein model", "dynoNet", loops.wiener_hammerstein, 3, 10)
    ],
    "step": [
        Row(f"Your own `step`: {job}", "torch loop", partial(loops.own_step, backward=b), 100, 500)
        for job, b in (("simulate", False), ("gradient", True))
    ],
    "rls": [
        Row("RLS over 100,000 samples", "padasip", partial(fits.rls, singly=False), 30, 100),
        Row("RLS, one sample a call", "padasip", partial(fits.rls, singly=True), 2, 4),
    ],
    "terms": [
        Row(f"Term selection, {family}", "SysIdentPy", partial(fits.terms, na=na), 5, 20)
        for family, na in (("Volterra", 0), ("NARX", 4))
    ],
    "pwa": [Row("PWA with unknown regions", "PyPARC", fits.pwa, 3, 10)],
    "process": [
        Row(f"{_TRAIN}, warm cache", _LIGHTNING, partial(whole.start, cold=False), 2, 1.5, True),
        Row(f"{_TRAIN}, cold cache", _LIGHTNING, partial(whole.start, cold=True), 5, 3, True),
    ],
    "memory": [
        Row("Peak memory of `lm`, a million samples", "the limit", whole.memory, 1, ceiling=True),
        Row("`lm` on a million samples", "a tenth of them", whole.growth, 12, ceiling=True),
    ],
    "two_jobs": [Row("Two jobs at once", "one after the other", whole.two_jobs, 1, ceiling=True)],
}
HEADER = ["Job", "Against", "Unit", "Ours", "Theirs", "Ratio", "Must", "Aim", "Reached", "Check"]


def reached(row: Row, result: Comparison) -> str:
    def within(goal: float) -> bool:
        return result.ours <= result.theirs * (goal if row.ceiling else 1 / goal)

    if not result.check.passed:
        return "check failed"
    return "Aim" if row.aim and within(row.aim) else "Must" if within(row.must) else "neither"


def cells(row: Row, result: Comparison) -> list[str]:
    ratio = result.ours / result.theirs if row.ceiling else result.theirs / result.ours
    return [
        row.job,
        row.peer,
        result.unit,
        tables.figure(result.ours),
        tables.figure(result.theirs),
        f"{tables.figure(ratio)}x {'as much' if row.ceiling else 'as fast'}",
        *[f"{'at most ' * row.ceiling}{goal:g}x" if goal else "" for goal in (row.must, row.aim)],
        reached(row, result),
        result.check.evidence,
    ]


def main(arguments: Sequence[str]) -> int:
    parser = tables.options("speed", __doc__, ROWS)
    parser.add_argument("--peers", type=Path, default=PEERS, help="the peers' environment")
    given = parser.parse_args(arguments)
    rows = [row for name in tables.chosen(given.rows, ROWS) for row in ROWS[name]]
    table = tables.Table("speed", HEADER, 1, tables.DOCS if given.write else None)
    missed = False
    for row in rows:
        result = row.measure(Bench(given.peers, given.quick))
        table.add(*cells(row, result))
        missed |= not (
            result.check.passed if given.quick else reached(row, result) in ("Must", "Aim")
        )
    return int(missed)
