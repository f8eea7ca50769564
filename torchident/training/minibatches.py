"""`gradient`: descent on whole records, or on batches of windows cut from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import InputError, require_count
from torchident.optim.gradient import Gradient
from torchident.optim.problem import Problem
from torchident.training.algorithm import Algorithm
from torchident.training.objective import Objective

_LONG = 8_000  # samples, from which batches are the default
_BATCH = 16  # windows
_SHORTEST = 128  # samples of a window, by default
_REMEMBERED = 0.1  # of a wrong state's effect on the errors may come after the lead-in
_CHUNK = 2**16  # samples whose states are held at once


class Rank(NamedTuple):
    """This process among those that share each batch. `add` sums an array over them all."""

    place: int = 0
    size: int = 1
    add: Callable[[Array], Array] = lambda values: values


class Windows:
    """The objective's samples as windows of one length. Each sample counts in exactly one.

    A window starts from the state that the last whole run had there. That state ages as the
    parameters move, so a lead-in, which does not count, lets it settle. A record's first window
    starts from the state in theta. A model with no state and no known memory gets whole records.
    """

    def __init__(self, objective: Objective, length: int) -> None:
        self.objective, model = objective, objective.model
        longest = max(len(record.stream) for record in objective.windows)
        if model.long_memory:
            length = longest
        self.lead = max(length // 4, model.transient)
        self.span = min(self.lead + length, longest)
        self.stream = np.concatenate([record.stream for record in objective.windows])
        rows, offset = [], 0
        for i, record in enumerate(objective.windows):
            size = len(record.stream)
            edges = [0, *range(self.span, size, length), size]
            for first, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
                rows.append((i, offset, max(stop - self.span, 0), first, stop))
            offset += size
        self.record, self.offset, self.begin, self.first, self.stop = np.array(rows).T
        self.states = np.zeros((len(rows), objective.loops.n_states))

    def __len__(self) -> int:
        return len(self.record)

    def refresh(self, theta: Array) -> None:
        """Take each window's state from a run over the whole of its record."""
        objective, p = self.objective, self.objective.parameters(theta)
        for i, record in enumerate(objective.windows if self.states.size else []):
            x, own = objective.first_state(theta, record)[None], np.flatnonzero(self.record == i)
            for start in range(0, self.begin[own[-1]] + 1, _CHUNK):
                part = record.stream[None, start : start + _CHUNK]
                _, x, states = objective.cell.simulate(p, x, part, keep_states=True)
                assert states is not None
                inside = own[self.begin[own] // _CHUNK == start // _CHUNK]
                self.states[inside] = states[0, self.begin[inside] - start]

    def forgets(self, theta: Array) -> bool:
        """Whether the lead-in outlasts the model's memory: swap some windows' states, and see."""
        self.refresh(theta)
        chosen = np.arange(len(self))[:: max(1, len(self) // 8)]
        p, batch = self.objective.parameters(theta), self._batch(chosen)[0]
        own, swapped = (
            self.objective.cell.simulate(p, self.states[order], batch, keep_states=True).y
            for order in (chosen, np.roll(chosen, 1))
        )
        with np.errstate(all="ignore"):
            effect = np.square(own - swapped).sum(axis=(0, 2))
            return bool(effect[self.lead :].sum() <= _REMEMBERED * effect.sum())

    def _batch(self, chosen: np.ndarray) -> tuple[Array, np.ndarray]:
        """The streams (window, time, channel), and a mask of the samples that count."""
        times, stop = self.begin[chosen, None] + np.arange(self.span), self.stop[chosen, None]
        counted = (self.first[chosen, None] <= times) & (times < stop)
        return self.stream[self.offset[chosen, None] + np.minimum(times, stop - 1)], counted

    def sums(self, theta: Array, chosen: np.ndarray, cell: Any) -> Array:
        """The chosen windows' sum of squared errors, and then its gradient."""
        objective, sums = self.objective, np.zeros(1 + len(theta))
        if not len(chosen):
            return sums
        batch, counted = self._batch(chosen)
        x0, gradient = self.states[chosen], sums[1:]
        heads = {
            lane: objective.windows[self.record[chosen[lane]]]
            for lane in np.flatnonzero(self.begin[chosen] == 0)
        }
        for lane, record in heads.items():
            x0[lane] = objective.first_state(theta, record)
        run, pull = cell.linearize(objective.parameters(theta), x0, batch)
        errors = run.y * counted[..., None]
        by_p, by_state, _ = pull(2 * errors, np.zeros_like(run.final))
        sums[0] = np.vdot(errors, errors)
        gradient[: objective.n_free] = by_p[: objective.n_free] * objective.unit
        for lane, record in heads.items():
            free = len(gradient[record.columns])
            gradient[record.columns] += by_state[lane, :free] * objective.state_unit[:free]
        return sums


class Minibatch(Gradient):
    """`Gradient` on an objective, where an update may follow a random batch of windows.

    Args:
        batch: the windows in a batch, over all processes; 0 for whole records. By default long
            data, a GPU and several processes get batches.
        window: the samples that count in a window; by default enough for the start's memory.
    """

    problem: Objective

    def __init__(
        self,
        params: ParamsT,
        *,
        batch: int | None = None,
        window: int | None = None,
        **descent: Any,
    ) -> None:
        super().__init__(params, **descent)
        self._window = None if window is None else require_count("window", window, 2)
        self._asked = None if batch is None else require_count("batch", batch)
        self._batch, self._rank, self._cell = 0, Rank(), self.problem.cell
        long = self.problem.count >= _LONG and not self.problem.settings.shooting
        if long if batch is None else batch:
            self.use_batches()
            if batch is None and len(self._windows) <= _BATCH:
                self._batch = 0  # a batch would be all the data

    def use_batches(self) -> None:
        self._batch = _BATCH if self._asked is None else self._asked
        if not self._batch or self.problem.settings.shooting:
            raise InputError(
                "shooting and batch=0 train on whole records, which rules out batches, a GPU "
                "and several processes"
            )
        objective, length = self.problem, self._window or _SHORTEST
        windows = Windows(objective, length)
        while not (self._window or not windows.begin.any() or windows.forgets(objective.start)):
            windows = Windows(objective, length := 2 * length)
        self._windows = windows

    def share(self, rank: Rank, on_device: Objective) -> None:
        """Compute only this rank's part of each batch, with the loops of `on_device`."""
        self._rank, self._cell = rank, on_device.cell

    def advance(self, problem: Problem) -> None:
        if self._batch:
            self._windows.refresh(self.point if self.steps else self.best)
        super().advance(problem)

    def slope(self, problem: Problem, theta: Array) -> tuple[float, Array]:
        objective, rank = self.problem, self._rank
        if not self._batch:
            return problem.gradient(theta)
        objective.evaluations["gradient"] += 1
        total = len(self._windows)
        chosen = self.rng.choice(total, min(self._batch, total), replace=False)
        sums = rank.add(self._windows.sums(theta, chosen[rank.place :: rank.size], self._cell))
        means = sums * (total / len(chosen) / objective.count)
        gradient, penalized = means[1:], objective.penalized
        gradient[penalized] += 2 * objective.regularization * theta[penalized]
        return float(means[0] + objective.penalty(theta)), gradient


GRADIENT = Algorithm(Minibatch)
