"""An equation of motion whose forces are learned: springs, dampers, friction and hysteresis."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError, require_count
from torchident.estimate.motion import Motion, motion, smoothed, widths
from torchident.estimate.stretches import Stretch, aligned, as_stretches, excerpts
from torchident.layers.base import assign
from torchident.layers.body import GRIP, Body, Units, curve
from torchident.layers.linear_filter import LinearFilter, delays
from torchident.layers.static_maps import StaticMap
from torchident.layers.text import fresh_names
from torchident.models.block import BlockModel

_SHORTEST = 10  # samples of a record that a start uses
_LEAST_START = 0.01  # of friction: at none, nothing would tell how sharp it is
_LEAST_SLOPE = 1e-3
_STICKY = 0.5


class Oscillator(BlockModel):
    """x'' = B(q)/A(q) drive(u) + bias - spring(x) - damper(x') - coulomb sign(x') - hysteresis.

    There is one mass for each output, and they are coupled by linear springs and dampers. `Body`
    has the equations as they are stepped.

    Args:
        na, nb, nk: the actuator's lags, taps and delay.
        spring, damper, drive: the degree of each curve. With `spring=0` the mass is free.
        nonlinearity: the kind of those curves. A spline has about as many coefficients.
        friction: add Coulomb friction, as sharp as the data says.
        hysteresis: add a Bouc-Wen element beside the spring.
        measures: whether an output is its mass's "position" or "speed".
    """

    map: StaticMap
    filter: LinearFilter

    def __init__(
        self,
        na: int = 0,
        nb: int = 1,
        nk: int | Sequence[int] = 1,
        *,
        spring: int = 3,
        damper: int = 1,
        drive: int = 1,
        nonlinearity: str = "polynomial",
        friction: bool = True,
        hysteresis: bool = False,
        measures: str = "position",
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.nk = delays(nk, n_inputs)
        self.direct = min(self.nk) == 0  # or else the body itself takes one sample
        self.chain(
            map=curve(nonlinearity, n_inputs, require_count("drive", drive, 1)),
            filter=LinearFilter(
                n_inputs, n_outputs, na, nb, [k - (not self.direct) for k in self.nk]
            ),
        )
        self.body = Body(n_outputs, spring, damper, nonlinearity, friction, hysteresis, measures)
        self.n_states += self.body.n_states

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        actuator, body = x.split([self.filter.n_states, self.body.n_states], -1)
        actuator, force = super().step(actuator, u)
        moved = self.body.advance(body, force)
        return torch.cat([actuator, moved], -1), self.body.output(moved if self.direct else body)

    def guess_state(self, u: Array, y: Array) -> Array:
        state = np.zeros(self.n_states)
        first = self.filter.n_states + self.n_outputs * (self.body.measures == "position")
        state[first : first + self.n_outputs] = np.nan_to_num(y[0])
        return state

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        """Given the motion, the acceleration is linear in the forces. Too little smoothing leaves
        noise in it and too much blurs the friction, so several widths compete."""
        stretches = aligned(excerpts(as_stretches(records)), self.nk)
        stretches = [
            s for s in stretches if len(s.u) >= _SHORTEST and np.isfinite(s.y).any(0).all()
        ]
        if not stretches:
            raise InputError(
                f"an oscillator needs a record of {_SHORTEST} samples after the delay, in which "
                "every output is measured"
            )
        u = np.concatenate([stretch.u for stretch in stretches])
        for width in widths(stretches, self.body.measures):
            pole = np.exp(-1 / width) * (self.filter.na > 0)
            lagged = [Stretch(_lagged(u, pole), y) for u, y in stretches]
            seen = self._paced(motion(lagged, width, self.body.measures))
            self.map.fit(u, u)
            yield self._fitted(seen, width, pole, straight=True)
            yield self._fitted(seen, width, pole)
            if self.body.friction:  # what sticks for long hardly shows in the accelerations
                assign(self.body.coulomb, _STICKY)
                assign(self.body.grip, 1.0)
                yield self
                assign(self.body.grip, GRIP)
            if self.map.weights().shape[-1] > 1:
                yield self._fitted(self._driven(seen, width), width, pole)

    def _driven(self, seen: Motion, width: float) -> Motion:
        """Set each input's curve to the one that best serves all masses, and apply it."""
        features = self.map.features(seen.u)
        gains = self._fit_forces(seen._replace(u=features.reshape(len(features), -1)), width)
        by_input = gains.reshape(self.n_outputs, self.n_inputs, -1).swapaxes(0, 1)
        weights = np.linalg.svd(by_input)[2][:, 0]
        self.map.set_weights(weights / ((features * weights).sum(-1).std(0)[:, None] + 1e-9))
        return seen._replace(u=self.map.on_array(seen.u))

    def _fitted(self, seen: Motion, width: float, pole: float, straight: bool = False) -> Self:
        gains = self._fit_forces(seen, width, straight)
        a, taps = np.zeros((self.n_outputs, self.filter.na)), np.eye(1, self.filter.nb)
        a[:, :1] = -pole
        self.filter.set_polynomials(a, gains[..., None] * (1 - pole) * taps)
        return self

    def _paced(self, seen: Motion) -> Motion:
        """Set the body's pace, and return the motion in its units."""
        speed, acceleration = (np.sqrt(np.mean(each**2, axis=0)) + 1e-9 for each in seen[2:])
        position = np.ones(self.n_outputs)
        if self.body.measures == "speed":
            position, speed = seen.position.std(axis=0) + 1e-9, position
        assign(self.body.pace, [speed / position, acceleration / speed])
        return Motion(
            seen.u, seen.position / position, seen.speed / speed, seen.acceleration / acceleration
        )

    def _fit_forces(self, seen: Motion, width: float, straight: bool = False) -> Array:
        """Set the body by least squares, and return the gains (output, input). A `straight` one
        has only linear forces, and stable ones, in case the others make it diverge."""
        body, (u, x, v, acceleration) = self.body, seen
        bends = [(bend, s) for bend, s in ((body.spring, x), (body.damper, v)) if bend is not None]
        for bend, signal in bends:
            bend.cover(signal)
        features = [smoothed(np.tanh(30 * v), width)[..., None] * body.friction]
        features += [bend.features(signal) for bend, signal in bends]
        linear, rows = [u, np.ones((len(u), 1)), -x * (body.K is not None), -v], []
        for i in range(self.n_outputs):
            parts = [*linear, *[-each[:, i] * (not straight) for each in features]]
            # The heavier ridge leaves to the linear terms all that they can explain.
            ridge = [np.full(p.shape[1], 1e-9 if k < 5 else 1e-4) for k, p in enumerate(parts)]
            table = np.hstack(parts)
            gram = table.T @ table + len(u) * np.diag(np.concatenate(ridge))
            solution = np.linalg.solve(gram, table.T @ acceleration[:, i])
            rows.append(np.split(solution, np.cumsum([part.shape[1] for part in parts[:-1]])))
        gains, bias, K, C, coulomb, *weights = map(np.array, zip(*rows, strict=True))
        for parameter, matrix in ((body.K, K), (body.C, C)):
            if straight:
                np.fill_diagonal(matrix, np.abs(matrix.diagonal()))
            if parameter is not None:
                assign(parameter, np.maximum(matrix, parameter.low.numpy() + _LEAST_SLOPE))
        assign(body.bias, bias[:, 0])
        if body.friction:
            assign(body.coulomb, np.maximum(coulomb[:, 0], _LEAST_START))
        for (bend, _), values in zip(bends, weights, strict=True):
            bend.set_weights(values)
        return gains

    def units(self) -> Units:
        return self.body.units(self.scales()[1], self.dt)

    def signal_scales(self) -> list[Tensor]:
        return [*super().signal_scales()[:-1], self.units().force]

    def coefficients(self) -> dict[str, Tensor]:
        return self.body.coefficients(self.units()) | super().coefficients()

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        taken = [*inputs, *outputs, *chain(*self.symbols())]
        forces = fresh_names("force", self.n_outputs, taken)
        return super().describe(inputs, forces) + self.body.equations(
            forces, outputs, self.units(), taken, self.direct
        )


def _lagged(u: Array, pole: float) -> Array:
    from scipy.signal import lfilter

    return u[:1] + lfilter([1 - pole], [1, -pole], u - u[:1], axis=0)
