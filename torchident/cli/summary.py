"""What the terminal shows of a result."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from torchident.analysis.cells import figure, percent

if TYPE_CHECKING:
    from torchident.analysis.scores import Score
    from torchident.training.result import Result

_LONGEST = 700  # characters of an equation
_LEADERS, _COEFFICIENTS = 10, 16  # rows


def console() -> Console:
    """Users' names stay text: nothing in them is taken for markup."""
    terminal = Console().is_terminal
    return Console(markup=False, emoji=False, highlight=False, width=None if terminal else 160)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(figure, row))
    console().print(table)


def print_scores(scores: Sequence["Score"]) -> None:
    headings = ["data", "record", "output", "horizon", "samples", "RMSE", "fit %"]
    print_table(
        headings,
        [
            (s.split, s.record, s.output, s.horizon, s.samples, s.rmse, percent(s.fit))
            for s in scores
        ],
    )
    for note in dict.fromkeys(f"{s.split} {s.record}: {s.note}" for s in scores if s.note):
        print(f"Note: {note}")


def print_summary(result: "Result") -> None:
    from torchident.analysis.residuals import findings

    metrics = result.metrics
    if leaders := result.leaderboard[:_LEADERS]:
        print()
        print_table(list(leaders[0]), [list(row.values()) for row in leaders])
    size = f"{metrics['model']}, {metrics['parameters']} parameters"
    print(f"\n{size}, by {result.algo} in {result.seconds:.2f} s\n")
    for equation in result.model.equations():
        print(
            f"  {equation}"
            if len(equation) <= _LONGEST
            else f"  {equation[:200]} ... (whole in the report)"
        )
    print()
    if 0 < len(result.estimates) <= _COEFFICIENTS:
        print_table(
            ["coefficient", "value", "standard error"],
            [
                (name, figure(x.value, 6), figure(x.error, 2) if x.error < math.inf else "unknown")
                for name, x in result.estimates.items()
            ],
        )
        print()
    print_scores([score for score in result.scores if score.split != "train"] or result.scores)
    print()
    for caution in [*result.cautions, *findings(result.residual_tests)]:
        print(f"Caution: {caution}")
    for note in result.notes:
        print(f"Note: {note}")
    print(f"Cost: {', '.join(f'{stage} {cost:.6g}' for stage, cost in result.costs.items())}")
    if metrics["parameter_error"] is not None:
        print(f"Error against the plant's true coefficients: {metrics['parameter_error']:.2%}")
    print(f"Stopped: {result.stop_reason}")
    if result.folder:
        inside = result.folder.resolve().is_relative_to(os.path.realpath(os.curdir))
        print(f"Run folder: {os.path.relpath(result.folder) if inside else result.folder}")
