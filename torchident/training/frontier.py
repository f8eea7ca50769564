"""Which structures a search tries next, from how those before them did."""

import math
from collections import Counter
from collections.abc import Iterable

from torchident.models import NARX, PWA, FractionalHammerstein, HammersteinWiener
from torchident.training.structures import Move, Structure

_FAIRNESS = 0.6  # a family with k times the error gets k ** (-1 / this) times the work
_THRIFT = 0.04  # power of the size
_HOPE = 0.9  # the factor on the error that a move promises before it has been tried
_BEST_CASE, _WORST_CASE = 0.7, 1.5
# What a trial's starts cost, as so many more parameters would.
_STARTING = {PWA: 200, NARX: 100, FractionalHammerstein: 100, HammersteinWiener: 80}
_USUAL_STARTING = 40


class Frontier:
    """Climbs all families' ladders at once.

    A neighbour promises its parent's error, times what the same move last did in that family. Work
    already spent on a family counts against it, so one unlucky trial does not rule a family out,
    and the leader does not use all the time on redraws.
    """

    def __init__(self, openings: Iterable[Structure]) -> None:
        distinct = {structure.key: structure for structure in openings}
        self.openings, self.offered = list(distinct.values()), set(distinct)
        self.errors: dict[Structure, float] = {}
        self.sizes: dict[Structure, int] = {}
        self.origins: dict[Structure, tuple[Structure, Move]] = {}
        self.effects: dict[Move, float] = {}
        self.work: Counter[type] = Counter()

    def report(self, structure: Structure, error: float, size: int) -> None:
        """An infinite error is that of a trial that failed."""
        self.work[structure.family] += _work(structure, size)
        if error < math.inf:
            self.errors[structure], self.sizes[structure] = error, size
        if structure in self.origins:
            parent, move = self.origins[structure]
            self.effects[move] = min(max(error / self.errors[parent], _BEST_CASE), _WORST_CASE)

    def choose(self, count: int) -> list[Structure]:
        """The likeliest openings first. The rest share their batches with neighbours, because on a
        long record they alone would take most of the time."""
        taken = count // 2 if self.errors else count
        opened, self.openings = self.openings[:taken], self.openings[taken:]
        return self._neighbours(count - len(opened)) + opened

    def _neighbours(self, count: int) -> list[Structure]:
        waiting = [(p, move, s) for p in self.errors for move, s in p.neighbours]
        work, chosen = self.work.copy(), list[Structure]()

        def priority(candidate: tuple[Structure, Move, Structure]) -> float:
            parent, move, _ = candidate
            promise = self.errors[parent] * self.effects.get(move, _HOPE)
            return promise * self.sizes[parent] ** _THRIFT * work[parent.family] ** _FAIRNESS

        while len(chosen) < count:
            if not (waiting := [each for each in waiting if each[2].key not in self.offered]):
                break
            parent, move, structure = min(waiting, key=priority)
            self.offered.add(structure.key)
            self.origins[structure] = parent, move
            work[parent.family] += _work(structure, self.sizes[parent])
            chosen.append(structure)
        return chosen


def _work(structure: Structure, size: int) -> int:
    """Counted and not timed, so that a search that ends by itself can be repeated."""
    return _STARTING.get(structure.family, _USUAL_STARTING) + size
