"""What each job of the speed table is given, and what it gives back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.processes import Values, call, peers_python

_TOLERANCE = 1e-6


class Bench(NamedTuple):
    peers: Path
    quick: bool

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 5

    def size(self, full: int) -> int:
        return full // 10 if self.quick else full

    def peer(self, function: Callable[..., Values], **arguments: Any) -> Values:
        return call(peers_python(self.peers), function, **arguments)


class Check(NamedTuple):
    """Whether both sides did the same job, and the evidence."""

    passed: bool
    evidence: str


class Comparison(NamedTuple):
    """Both sides' cost, in `unit`."""

    ours: float
    theirs: float
    unit: str
    check: Check


def agree(what: str, ours: Any, theirs: Any) -> Check:
    gap = np.abs(np.ravel(ours) - np.ravel(theirs)).max() / np.abs(theirs).max()
    return Check(bool(gap < _TOLERANCE), f"{what} differ by {gap:.0e}")


def each(count: int, unit: str, ours: float, theirs: float, check: Check) -> Comparison:
    """From seconds for `count` items to the time for one. `unit` begins with ns or us."""
    factor = {"ns": 1e9, "us": 1e6}[unit[:2]] / count
    return Comparison(ours * factor, theirs * factor, unit, check)
