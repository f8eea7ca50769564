"""Masses on springs, with damping, friction and hysteresis."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from torchident.errors import require_choice, require_count
from torchident.layers.base import zeros
from torchident.layers.bounded import Bounded
from torchident.layers.static_maps import Polynomial, Spline, StaticMap, static_map
from torchident.layers.text import at_lag, fresh_names, linear_combination, named, number

GRIP = 0.2  # to begin with
_LEAST_FRICTION = 1e-6


class Units(NamedTuple):
    """What a body's own quantities are multiplied by to give physical ones, for each channel."""

    position: Tensor
    speed: Tensor
    force: Tensor
    dt: float


def curve(kind: str, channels: int, degree: int) -> StaticMap:
    """A polynomial of this degree, or a spline or an MLP with about as many coefficients."""
    kind = kind if degree > 1 else "polynomial"
    return static_map(kind, channels, degree, max(degree + 1, 4), constant=False)


def _bend(kind: str, channels: int, degree: int) -> StaticMap | None:
    """What a force adds to a straight line: at first nothing.

    Beyond the data a spline adds no slope. Its last tangent may well push outwards.
    """
    if degree < 2:
        return None
    bend = curve(kind, channels, degree)
    if isinstance(bend, Spline):
        bend.flat = True
    bend.set_weights(0 * bend.weights().detach().numpy())
    return bend


def _slopes(value: float, channels: int, bend: StaticMap | None) -> Bounded:
    """Far out the straight line acts alone, so it must pull back, unless a polynomial does."""
    own = torch.eye(channels, dtype=torch.bool)
    passive = own & (not isinstance(bend, Polynomial))
    return Bounded(value * own, torch.where(passive, 0, -torch.inf))


class Body(nn.Module):
    """One mass for each channel, driven by a force per unit mass that is held for a sample:

        m = x + dt v / 2
        a = force + bias - K m - spring(m) - C v - damper(v) - H z
        v' = v + dt (a - coulomb tanh((v + lead dt a) / creep)),    x' = m + dt v' / 2

    `grip`, which is dt coulomb / creep, is at most 1, so friction can stop a mass but never turn it
    round. Soft friction is most accurate at the middle of the step, and sharp friction sticks only
    if it acts on the end: `lead` goes from one to the other with the grip.
    z is a Bouc-Wen state: dz = dm - beta |dm| z - gamma dm |z|.

    The state is v, then m if anything reads it, then z. `pace` holds the typical change of x and of
    v in a sample, so that all else is of about unit size however fast the sampling.
    """

    pace: Tensor

    def __init__(
        self,
        channels: int,
        spring: int,
        damper: int,
        nonlinearity: str,
        friction: bool,
        hysteresis: bool,
        measures: str,
    ) -> None:
        super().__init__()
        self.channels, self.friction, self.hysteresis = channels, friction, hysteresis
        self.measures = require_choice("measures", measures, ("position", "speed"))
        self.placed = require_count("spring", spring) > 0 or measures == "position"
        self.n_states = channels * (1 + self.placed + bool(hysteresis))
        self.register_buffer("pace", zeros(2, channels) + 1)
        self.bias = nn.Parameter(zeros(channels))
        self.spring = _bend(nonlinearity, channels, spring)
        self.damper = _bend(nonlinearity, channels, require_count("damper", damper, 1))
        self.K = _slopes(0.1, channels, self.spring) if spring else None
        self.C = _slopes(0.5, channels, self.damper)
        if friction:
            self.coulomb = Bounded(zeros(channels) + 0.01, _LEAST_FRICTION)
            self.grip = Bounded(zeros(channels) + GRIP, 1e-4, 1)
        if hysteresis:
            self.H = Bounded(zeros(channels), 0)
            self.beta = Bounded(zeros(channels) + 1, 0)
            self.shape = Bounded(zeros(channels), -2, 1)  # gamma / beta; above 1, z can run off

    def advance(self, state: Tensor, force: Tensor) -> Tensor:
        v, *rest = state.split(self.channels, -1)
        force = force + self.bias - self.viscous(v)
        if self.K is not None:
            force = force - self.elastic(rest[0])
        if self.hysteresis:
            force = force - self.H * rest[-1]
        if self.friction:
            force = force - self.rubbing(v + self._lead() * self.pace[1] * force)
        v = v + self.pace[1] * force
        move = self.pace[0] * v
        following = [v, rest[0] + move] if self.placed else [v]
        if self.hysteresis:
            following.append(self._yielded(rest[-1], move))
        return torch.cat(following, -1)

    def output(self, state: Tensor) -> Tensor:
        v, *rest = state.split(self.channels, -1)
        return rest[0] - self.pace[0] / 2 * v if self.measures == "position" else v

    def elastic(self, x: Tensor) -> Tensor:
        assert self.K is not None
        return linear(x, self.K) + (0 if self.spring is None else self.spring(x))

    def viscous(self, v: Tensor) -> Tensor:
        return linear(v, self.C) + (0 if self.damper is None else self.damper(v))

    def rubbing(self, v: Tensor) -> Tensor | float:
        return self.coulomb * torch.tanh(v * (1 / self._creep())) if self.friction else 0.0

    def _lead(self) -> Tensor:
        return (1 + self.grip**2) / 2

    def _creep(self) -> Tensor:
        return self.pace[1] * self.coulomb / self.grip

    def _yielded(self, z: Tensor, move: Tensor) -> Tensor:
        """By the trapezoidal rule, which stays bounded however far a step moves."""
        half = self.beta * move.abs() / 2
        middle = (z + move / 2) / (1 + half)
        return (z * (1 - half) + move * (1 - self.shape * self.beta * middle.abs())) / (1 + half)

    def units(self, y_scale: Tensor, dt: float) -> Units:
        rates = self.pace / dt
        speed = y_scale * rates[0] if self.measures == "position" else y_scale
        return Units(speed / rates[0], speed, speed * rates[1], dt)

    def _constants(self, units: Units) -> dict[str, Tensor]:
        x, v, force, _ = units
        found = {"bias": self.bias * force, "damping": self.C * force[:, None] / v}
        if self.K is not None:
            found["stiffness"] = self.K * force[:, None] / x
        if self.friction:
            found |= {"coulomb": self.coulomb * force, "creep": self._creep() * v}
        if self.hysteresis:
            found |= {"hysteresis": self.H * force / x}
            found |= {"beta": self.beta / x, "gamma": self.shape * self.beta / x}
        return found

    def _bends(self, units: Units) -> list[tuple[str, StaticMap, Tensor]]:
        both = [("spring", self.spring, units.position), ("damper", self.damper, units.speed)]
        return [(name, bend, unit) for name, bend, unit in both if bend is not None]

    def coefficients(self, units: Units) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for name, values in self._constants(units).items():
            found |= named(name, values)
        for name, bend, unit in self._bends(units):
            own = bend.coefficients(unit, units.force)
            found |= {f"{name}_{key}": value for key, value in own.items()}
        return found

    def equations(
        self,
        forces: Sequence[str],
        outputs: Sequence[str],
        units: Units,
        taken: Sequence[str],
        direct: bool,
    ) -> list[str]:
        """`speed` is that before the sample and `reached` that after, which a `direct` output
        shows at once. `position` is that in the middle."""
        c, dt = self._constants(units), number(units.dt)
        stems = ("speed", "position", "memory", "spring", "damper", "push", "reached")
        names = {stem: fresh_names(stem, self.channels, taken) for stem in stems}
        v, x, z, _, _, push, reached = names.values()
        before, after = [], []
        for i in range(self.channels):
            before.append(f"{v[i]}[t] = {reached[i]}[t-1]")
            if self.placed:
                before.append(f"{x[i]}[t] = {x[i]}[t-1] + {dt}*{v[i]}[t]")
            terms: list[tuple[float | Tensor, str]] = [(1.0, at_lag(forces[i])), (c["bias"][i], "")]
            for key, signals in (("damping", v), ("stiffness", x)):
                terms += zip(-c[key][i], map(at_lag, signals), strict=True) if key in c else ()
            terms += [(-1.0, at_lag(names[name][i])) for name, _, _ in self._bends(units)]
            if self.hysteresis:
                move, last = f"{dt}*{v[i]}[t]", f"{z[i]}[t-1]"
                half = f"{number(c['beta'][i] / 2)}*abs({move})"
                bent = f"{number(c['gamma'][i])}*abs({last} + {move}/2)/(1 + {half})"
                grown = f"{last}*(1 - {half}) + {move}*(1 - {bent})"
                before.append(f"{z[i]}[t] = ({grown})/(1 + {half})")
                terms.append((-c["hysteresis"][i], at_lag(z[i])))
            after.append(f"{push[i]}[t] = {linear_combination(terms)}")
            after.append(f"{reached[i]}[t] = {v[i]}[t] + {dt}*{push[i]}[t]")
            if self.friction:
                coulomb, creep = number(c["coulomb"][i]), number(c["creep"][i])
                ahead = f"{v[i]}[t] + {number(units.dt * self._lead()[i])}*{push[i]}[t]"
                after[-1] += f" - {dt}*{coulomb}*tanh(({ahead})/{creep})"
            y = at_lag((reached if direct else v)[i])
            if self.measures == "position":
                y = f"{x[i]}[t] {'+' if direct else '-'} {dt}*{y}/2"
            after.append(f"{outputs[i]}[t] = {y}")
        for name, bend, unit in self._bends(units):
            before += bend.equations(x if name == "spring" else v, names[name], unit, units.force)
        return before + after
