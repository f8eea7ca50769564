"""What the commands that make a table share: their options, and their block of the docs."""

import argparse
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from benchmarks.processes import ROOT
from torchident.errors import InputError, require_choice
from torchident.files import write_atomically

DOCS = ROOT / "docs" / "benchmarks.md"


def options(name: str, about: str | None, rows: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"benchmark.py {name}", description=about, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="\n".join(rows))
    either = parser.add_mutually_exclusive_group().add_argument
    either("--write", action="store_true", help="replace the measured rows in docs/benchmarks.md")
    either("--quick", action="store_true", help="small sizes, which only show that it runs")
    return parser


def chosen(given: Sequence[str], known: Collection[str]) -> list[str]:
    return [require_choice("a row", name, list(known)) for name in given] or list(known)


def figure(value: float) -> str:
    """Three digits, or all before the point."""
    return f"{value:,.0f}" if 999.5 <= value < 1e7 else f"{value:.3g}"


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{names[0] if names else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


class Table:
    """Prints each row as it comes. With a `page`, it also replaces that row, known by its first
    `keys` cells, between <!-- name --> and <!-- /name -->."""

    def __init__(self, name: str, header: Sequence[str], keys: int, page: Path | None) -> None:
        self.marks, self.keys, self.page = (f"<!-- {name} -->", f"<!-- /{name} -->"), keys, page
        self.head = [line(header), "|---" * len(header) + "|"]
        if page:
            self._parts(page)
        print(f"\nMeasured on {machine()}.\n", *self.head, sep="\n", flush=True)

    def add(self, *cells: str) -> None:
        print(line(cells), flush=True)
        if self.page:
            before, block, after = self._parts(self.page)
            old = [row for row in block.splitlines() if row.startswith("|")]
            kept = old[2:] if old[:2] == self.head else []
            rows = {tuple(row.split("|")[: self.keys + 1]): row for row in [*kept, line(cells)]}
            body = [*self.head, *rows.values(), "", f"Measured on {machine()}."]
            block = "\n".join([self.marks[0], *body, self.marks[1]])
            write_atomically(self.page, before + block + after)

    def _parts(self, page: Path) -> tuple[str, str, str]:
        before, _, rest = (page.read_text() if page.exists() else "").partition(self.marks[0])
        block, closed, after = rest.partition(self.marks[1])
        if not closed:
            raise InputError(f"{page} needs the lines {' and '.join(self.marks)}")
        return before, block, after
