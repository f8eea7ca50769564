"""The cost that every algorithm minimises, as a function of one flat vector."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError
from torchident.layers.base import assign
from torchident.layers.bounded import Bounded
from torchident.models.base import Model
from torchident.models.loops import FreeRun, Loops, Predictor, stream
from torchident.models.state import estimate_state
from torchident.optim.problem import NormalEquations
from torchident.scan.loop import flatten
from torchident.scan.threads import in_order
from torchident.training.settings import Settings

_CONTINUITY = 10.0  # a jump between windows costs as much as so many samples' equal error
_WORTH_THREADS = 3e7  # multiplications in J'J
_MANY_COLUMNS = 100
_VISITS = 64
_AT_ONCE = 2**14  # samples whose states are held


class Window(NamedTuple):
    """A stretch that runs from a state of its own. `columns` is where theta holds that state."""

    stream: Array
    columns: slice
    continues: bool  # the next window follows on from this one


class Objective:
    """mean(e^2) + regularization |theta|^2, where e is the noise model's prediction error in units
    of each output's standard deviation, over all measured samples.

    theta holds the model's trained parameters, then the first state of each window. `records` are
    in the model's own units and have no gaps. The model itself changes only in `assign`.
    """

    def __init__(
        self,
        model: Model,
        records: Sequence[Data],
        settings: Settings,
        regularization: float = 0.0,
        device: str = "cpu",
    ) -> None:
        self.model, self.records, self.settings, self.device = model, records, settings, device
        self.regularization = regularization
        self.evaluations: Counter[str] = Counter()
        c = model.calibration
        self.free_run = Loops(FreeRun(model))
        self.loops = Loops(
            Predictor(model, c.y_scale / c.y_spread, settings.focus == "prediction"), device
        )
        self.cell = self.loops.cell
        self._describe_parameters()

        estimated = settings.initial_state == "estimate" and not model.transient
        self.windows: list[Window] = []
        guesses, size = [self.loops.p[: self.n_free] / self.unit], self.n_free
        for record in records:
            y = record.y.copy()
            y[: model.transient * (settings.initial_state == "estimate")] = np.nan
            whole = stream(record.u, y)
            length = (model.n_states and not model.transient and settings.shooting) or len(record)
            for start in range(0, len(record), length):
                free = model.n_states * bool(estimated or start)
                continues = start + length < len(record)
                self.windows.append(
                    Window(whole[start : start + length], slice(size, size + free), continues)
                )
                if free:
                    guesses.append(self._guess(record, start, length))
                size += free
        self.start = np.concatenate(guesses)
        self.count = int(sum(w.stream[:, -model.n_outputs :].sum() for w in self.windows))
        if self.count == 0:
            raise InputError(
                f"every record is shorter than the model's memory of {model.transient} samples"
            )
        self.state_unit = spread = np.ones(model.n_states)
        if (settings.shooting or not model.scaled) and self._runs_sensibly():
            visited = np.std([0 * spread, *[x for x, _ in self.visited(self.start)]], axis=0)
            spread = np.where(visited > 0, visited, 1.0)
        self._jump_weight = np.sqrt(_CONTINUITY) / spread
        if not model.scaled:
            self.state_unit = _power_of_two(spread)
        first_states = np.resize(self.state_unit, size - self.n_free)
        self._units = np.r_[self.unit, first_states]
        self.start[self.n_free :] /= first_states

    def _describe_parameters(self) -> None:
        self._trained = [t for t in self.loops.tensors.values() if t.requires_grad]
        penalized = set(self.model.penalized())

        def per_element(value: object) -> Array:
            return flatten([torch.as_tensor(value(t)).double().expand_as(t) for t in self._trained])  # type: ignore[operator]

        low = per_element(lambda t: t.low if isinstance(t, Bounded) else -np.inf)
        high = per_element(lambda t: t.high if isinstance(t, Bounded) else np.inf)
        self.penalized = np.flatnonzero(per_element(lambda t: t in penalized))
        self.n_free = len(low)
        size = np.abs(self.loops.p[: self.n_free])
        size = np.where(size > 0, size, np.where(np.isfinite(high - low), high - low, 1))
        physical = per_element(lambda t: isinstance(t, Bounded)) * (size > 0)
        self.unit = np.where(physical, _power_of_two(np.where(physical, size, 1)), 1.0)
        self._limits = np.stack([low, high]) / self.unit

    def _guess(self, record: Data, start: int, length: int) -> Array:
        head = slice(start, start + min(length, max(self.settings.warmup, 2 * self.model.n_states)))
        model = self.model
        if model.scaled and not model.fitted:  # its errors are not to be explained by the state
            model = copy.copy(model)
            model.calibration = replace(model.calibration, error=0.1 * model.calibration.y_spread)
        return estimate_state(model, self.free_run, record.u[head], record.y[head])

    def _runs_sensibly(self) -> bool:
        with np.errstate(all="ignore"):
            return bool(sum(np.vdot(e, e) for e in self.residuals(self.start)) < 1e4 * self.count)

    @property
    def some_windows(self) -> list[Window]:
        """Few enough to look at after every step."""
        return self.windows[:: max(1, len(self.windows) // 16)]

    @property
    def bounds(self) -> tuple[Array, Array]:
        states = np.full(len(self.start) - self.n_free, np.inf)
        return np.r_[self._limits[0], -states], np.r_[self._limits[1], states]

    @property
    def box(self) -> tuple[Array, Array]:
        """Where a population is drawn: between finite bounds, or else around the start."""
        reach = np.maximum(np.abs(self.start), 1.5)
        low, high = self.bounds
        return np.where(low > -np.inf, low, self.start - reach), np.where(
            high < np.inf, high, self.start + reach
        )

    def parameters(self, theta: Array) -> Array:
        """The vector that the loops take, or one for each row of theta."""
        p = np.empty((*theta.shape[:-1], len(self.loops.p)))
        p[..., : self.n_free] = theta[..., : self.n_free] * self.unit
        p[..., self.n_free :] = self.loops.p[self.n_free :]
        return p

    def first_state(self, theta: Array, window: Window) -> Array:
        given = theta[..., window.columns]
        state = np.zeros((*theta.shape[:-1], self.loops.n_states))
        state[..., : given.shape[-1]] = given * self.state_unit[: given.shape[-1]]
        return state

    def penalty(self, theta: Array) -> Array:
        if not self.regularization:
            return np.zeros(theta.shape[:-1])
        return self.regularization * np.square(theta[..., self.penalized]).sum(axis=-1)

    def residuals(self, theta: Array) -> list[Array]:
        """e (time, output) for each window; zero where an output is missing."""
        p = self.parameters(theta)
        return [
            self.cell.simulate(p, self.first_state(theta, w)[None], w.stream[None]).y[0]
            for w in self.windows
        ]

    def loss(self, theta: Array) -> float:
        self.evaluations["loss"] += 1
        p, total = self.parameters(theta), 0.0
        with np.errstate(all="ignore"):
            for i, window in enumerate(self.windows):
                run = self.cell.simulate(
                    p, self.first_state(theta, window)[None], window.stream[None]
                )
                total += np.vdot(run.y, run.y) + np.square(self._jump(theta, i, run.final[0])).sum()
            return float(total / self.count + self.penalty(theta))

    def losses(self, population: Array) -> Array:
        self.evaluations["loss"] += len(population)
        p, total = self.parameters(population), np.zeros(len(population))
        for i, window in enumerate(self.windows):
            squares, final = self.cell.losses(
                p, self.first_state(population, window), window.stream
            )
            total += squares
            if window.continues:
                total += np.square(self._jump(population, i, final)).sum(axis=-1)
        return total / self.count + self.penalty(population)

    def gradient(self, theta: Array) -> tuple[float, Array]:
        self.evaluations["gradient"] += 1
        p, total, half = self.parameters(theta), 0.0, np.zeros(len(theta))
        for i, window in enumerate(self.windows):
            run, pull = self.cell.linearize(
                p, self.first_state(theta, window)[None], window.stream[None]
            )
            jump, on_final = self._jump(theta, i, run.final[0]), np.zeros_like(run.final)
            if window.continues:
                on_final[0, : len(jump)] = jump * self._jump_weight
                half[self.windows[i + 1].columns] -= jump * self._jump_weight
            by_p, by_state, _ = pull(run.y, on_final)
            total += float(np.vdot(run.y, run.y) + jump @ jump)
            half[: self.n_free] += by_p[: self.n_free]
            half[window.columns] += by_state[0, : window.columns.stop - window.columns.start]
        half *= self._units / self.count
        half[self.penalized] += self.regularization * theta[self.penalized]
        return float(total / self.count + self.penalty(theta)), 2 * half

    def jacobians(self, theta: Array) -> Iterator[tuple[np.ndarray, Array, Array]]:
        """Chunks of the residuals and their Jacobian by the unscaled parameters and states: the
        columns of theta that they depend on, r (row,), and J (row, column).

        Each jump between windows is a chunk too.
        """
        p, n = self.parameters(theta), self.model.n_states
        for i, window in enumerate(self.windows):
            columns = np.r_[: self.n_free, window.columns]
            chunks = self.cell.jacobian(
                p, self.first_state(theta, window), window.stream, self.n_free
            )
            for e, rows, final, by_final in chunks:  # noqa: B007
                yield from _without_zeros(columns, e, rows[..., : len(columns)])
            if window.continues:
                rows = np.c_[by_final[:n, : len(columns)], -np.eye(n)] * self._jump_weight[:, None]
                yield np.r_[columns, self.windows[i + 1].columns], self._jump(theta, i, final), rows

    def normal_equations(self, theta: Array) -> NormalEquations:
        self.evaluations["jacobian"] += 1
        total, gradient, hessian = 0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        jobs = (partial(_products, *chunk) for chunk in self.jacobians(theta))
        large = self.count * (self.n_free + self.model.n_states) ** 2 > _WORTH_THREADS
        for columns, squares, by_r, by_j in in_order(jobs) if large else (job() for job in jobs):
            total += squares
            gradient[columns] += by_r
            hessian[np.s_[:] if len(columns) == len(theta) else np.ix_(columns, columns)] += by_j
        gradient *= self._units / self.count
        hessian *= np.outer(self._units, self._units / self.count)
        gradient[self.penalized] += self.regularization * theta[self.penalized]
        hessian[self.penalized, self.penalized] += self.regularization
        return NormalEquations(float(total / self.count + self.penalty(theta)), gradient, hessian)

    def _jump(self, theta: Array, i: int, final: Array) -> Array:
        """The weighted gap between the end of window i and the start of the next."""
        if not self.windows[i].continues:
            return np.zeros(0)
        following = theta[..., self.windows[i + 1].columns] * self.state_unit
        return (final[..., : self.model.n_states] - following) * self._jump_weight

    def visited(self, theta: Array) -> list[tuple[Array, Array]]:
        """Some of the model's finite states on the training data, each with the stream to come."""
        p, n = self.parameters(theta), self.model.n_states
        visits: list[tuple[Array, Array]] = []
        windows = self.some_windows if n else []
        rng, total = np.random.default_rng(0), sum(len(window.stream) for window in windows)
        for window in windows:
            x = self.first_state(theta, window)[None]
            for start in range(0, len(window.stream), _AT_ONCE):
                rest = window.stream[start:]
                _, x, states = self.cell.simulate(p, x, rest[None, :_AT_ONCE], keep_states=True)
                assert states is not None
                places = rng.integers(states.shape[1], size=-(-_VISITS * states.shape[1] // total))
                places[0] *= bool(start)  # the first state too, which is often far from the rest
                visits += zip(states[0, places, :n], (rest[i:] for i in places), strict=True)
        return [visit for visit in visits if np.abs(visit[0]).max() < 1e50]

    def assign(self, theta: Array) -> None:
        """Write the parameters to the model."""
        values = self.parameters(theta)
        edges = np.cumsum([tensor.numel() for tensor in self._trained])
        for tensor, part in zip(self._trained, np.split(values, edges), strict=False):
            assign(tensor, part.reshape(tensor.shape))
        self.free_run.p[: self.n_free] = values[: self.n_free]


def _power_of_two(size: Array) -> Array:
    """Physical quantities differ by orders of magnitude. Such a unit rescales them exactly."""
    return np.exp2(np.log2(size).round())


def _without_zeros(
    columns: np.ndarray, e: Array, rows: Array
) -> Iterator[tuple[np.ndarray, Array, Array]]:
    """A chunk whole, or output by output where each depends on only a part of many columns."""
    if e.shape[1] > 1 and len(columns) > _MANY_COLUMNS and np.mean(rows[-1] != 0) < 0.6:
        for output, used in enumerate(np.atleast_2d(rows.any(axis=0))):
            yield columns[used], e[:, output], rows[:, output, used]
    else:
        yield columns, e.ravel(), rows.reshape(e.size, -1)


def _products(columns: np.ndarray, r: Array, rows: Array) -> tuple[np.ndarray, float, Array, Array]:
    with np.errstate(all="ignore"):
        return columns, float(r @ r), r @ rows, rows.T @ rows
