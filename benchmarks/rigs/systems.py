"""Mechanical, electrical and process systems, as differential equations in units of one sample.

A rig's function takes the state x, the input u and eight factors k near one, which a seed draws. It
returns dx/dt and the outputs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.signal import lfilter

import torchident as ti
from torchident.arrays import Array
from torchident.data.dataset import Dataset

_SUBSTEPS = 40
_SETTLING = 500  # samples before a record begins, so that it does not begin at rest


class Rig(NamedTuple):
    """`noise` is relative to each output's spread, and `colour` is its pole."""

    equations: Any
    excitation: Callable[..., Array]
    samples: int
    noise: float
    colour: float
    delay: int


RIGS: dict[str, Rig] = {}


def rig(
    excitation: Callable[..., Array], samples: int, noise: float, colour: float = 0, delay: int = 0
) -> Callable[[Any], None]:
    def register(equations: Any) -> None:
        RIGS[equations.__name__] = Rig(njit(equations), excitation, samples, noise, colour, delay)

    return register


def steps(hold: int, low: float = -1, high: float = 1, channels: int = 1) -> Callable[..., Array]:
    return partial(ti.data.random_steps, hold=hold, low=low, high=high, channels=channels)


def sines(top: float, bottom: float = 0) -> Callable[..., Array]:
    def unit_variance(samples: int, seed: int) -> Array:
        u = ti.data.multisine(samples, band=(bottom, top), seed=seed)
        return u / u.std()

    return unit_variance


@rig(sines(0.2, 0.007), 20_000, 0.01)
def bouc_wen(x: Array, u: Array, k: Array) -> Any:
    """A mass on a hysteretic spring."""
    position, speed, z = x[:3]
    yielding = k[0] * abs(speed) * z - 1.3 * k[1] * speed * abs(z)
    push = 0.045 * (u[0] - k[2] * position - z) - 0.007 * k[3] * speed
    return (speed, push, k[4] * speed - 0.8 * yielding), (position,)


@rig(sines(0.02), 10_000, 0.003, delay=2)
def piezo(x: Array, u: Array, k: Array) -> Any:
    """An amplifier, three elements that slip in turn, creep and a resonance."""
    rate = 2 * (u[0] - x[0])
    slips = [rate * (abs(x[i]) < 0.3 * i * k[i] or x[i] * rate < 0) for i in (1, 2, 3)]
    stroke = x[0] - 0.2 * x[1] - 0.15 * x[2] - 0.1 * x[3]
    push = 0.2 * k[4] * (stroke - x[4]) - 0.15 * k[5] * x[5]
    creep = 0.004 * (stroke - x[6])
    return (rate, slips[0], slips[1], slips[2], x[5], push, creep), (x[4] + 0.08 * x[6],)


@rig(sines(0.03), 3500, 0.03, 0.5)
def damper(x: Array, u: Array, k: Array) -> Any:
    """From speed to force: Dahl friction beside a viscous term."""
    friction = 0.6 * k[0] * (u[0] - abs(u[0]) * x[0])
    return (friction, 0.7 * (k[1] * x[0] + 0.3 * np.tanh(0.5 * u[0]) - x[1])), (x[1],)


@rig(steps(60), 5000, 0.01, delay=1)
def motor(x: Array, u: Array, k: Array) -> Any:
    """The speed of a motor with a current limit and Stribeck friction."""
    current, speed = x[:2]
    demand = min(max(1.5 * (u[0] - 0.6 * speed), -0.8 * k[0]), 0.8 * k[0])
    friction = 0.15 * k[1] * (1 + 0.5 * np.exp(-((speed / 0.1) ** 2))) * np.tanh(speed / 0.01)
    push = 0.04 * k[3] * (current - friction - 0.1 * speed)
    return (0.5 * k[2] * (demand - current), push), (speed,)


@rig(steps(5, -1, 1.5), 1000, 0.03)
def belt(x: Array, u: Array, k: Array) -> Any:
    """A drive and an elastic belt, whose speed is measured without its sign."""
    push = 0.25 * k[1] * (x[0] - x[1]) - 0.2 * k[2] * x[2]
    return (0.15 * k[0] * (u[0] - x[0]), x[2], push, abs(x[1]) - x[3]), (x[3],)


@rig(steps(30, 0.1, 1), 3000, 0.03, 0.9, delay=18)
def valve(x: Array, u: Array, k: Array) -> Any:
    """A valve with backlash and a curved characteristic, then two lags and a dead time."""
    gap, play = u[0] - x[0], 0.07 * k[0]
    stem = 3 * (gap - min(max(gap, -play), play))
    return (stem, 0.08 * k[1] * (x[0] ** 1.7 - x[1]), 0.2 * k[2] * (x[1] - x[2])), (20 + x[2],)


@rig(steps(12, 0.1, 0.7), 4000, 0.03, 0.8, delay=3)
def exchanger(x: Array, u: Array, k: Array) -> Any:
    """Liquid flows through three heated sections."""
    flow, heat = k[0] * u[0], 0.08 * k[1] * (0.5 + u[0] ** 0.8)
    rates = [flow * ((x[i - 1] if i else 0) - x[i]) + heat * (x[3] - x[i]) for i in range(3)]
    wall = 0.05 * (1 - x[3]) - 0.2 * heat * (x[3] - x[1])
    return (rates[0], rates[1], rates[2], wall), (90 + 15 * x[2],)


@rig(steps(15, 0.2, 1.8), 2000, 0.02, delay=2)
def acidity(x: Array, u: Array, k: Array) -> Any:
    """A stirred tank with a titration curve and a slow probe."""
    excess = 0.04 * k[0] * (u[0] * (1 - x[0]) - k[1] * (1 + x[0]))
    return (excess, 0.4 * k[2] * (np.arcsinh(25 * x[0]) - x[1])), (7 + x[1],)


@rig(sines(0.06), 4000, 0.02)
def inductor(x: Array, u: Array, k: Array) -> Any:
    """A series circuit whose core saturates."""
    voltage, current = x[:2]
    inductance = 0.15 + 0.85 / (1 + (current / k[0]) ** 4)
    return (0.13 * k[1] * current, 0.13 * (u[0] - voltage - 0.3 * current) / inductance), (voltage,)


@rig(steps(25), 5000, 0.01)
def actuator(x: Array, u: Array, k: Array) -> Any:
    """A servo with a rate limit and end stops, and a load that rings."""
    target = min(max(u[0], -0.8 * k[0]), 0.7)
    rate = min(max(0.5 * (target - x[0]), -0.06 * k[1]), 0.06 * k[1])
    return (rate, x[2], 0.1 * k[2] * (x[0] - x[1]) - 0.2 * k[3] * x[2]), (x[1],)


@rig(sines(0.12, 0.005), 50_000, 0.01)
def frame(x: Array, u: Array, k: Array) -> Any:
    """The acceleration of one of two masses, whose joint has a gap and friction."""
    stretch, slip = x[0] - x[2], x[1] - x[3]
    contact = stretch - min(max(stretch, -k[0]), k[0])
    joint = 0.06 * k[1] * stretch + 0.05 * contact + 0.01 * slip + 0.005 * np.tanh(10 * slip)
    first = 0.1 * u[0] - 0.08 * k[2] * x[0] - 0.02 * x[1] - joint
    return (x[1], first, x[3], joint), (joint,)


@rig(steps(40, 0.2, 1, channels=2), 3000, 0.02)
def four_tanks(x: Array, u: Array, k: Array) -> Any:
    """Two pumps, each of which feeds a lower tank and the upper one across."""
    out = 0.05 * k[:4] * np.sqrt(np.maximum(x[:4], 0))
    lower = 0.02 * u[0] + out[2] - out[0], 0.02 * u[1] + out[3] - out[1]
    return (lower[0], lower[1], 0.03 * u[1] - out[2], 0.03 * u[0] - out[3]), (x[0], x[1])


@rig(steps(150), 20_000, 0.005)
def battery(x: Array, u: Array, k: Array) -> Any:
    """Charge, polarisation and a hysteresis voltage, from the current."""
    charge, slow, memory = x[:3]
    rest = 3.6 + 0.3 * charge + 0.1 * np.tanh(3 * charge - 0.5)
    rates = 1e-3 * (k[0] * u[0] - charge), 0.02 * k[1] * (u[0] - slow)
    terminal = rest + 0.03 * slow + 0.02 * memory + 0.02 * np.arcsinh(2 * u[0])
    return (rates[0], rates[1], 0.01 * k[2] * (u[0] - abs(u[0]) * memory)), (terminal,)


@rig(steps(400, 0.2, 0.85), 12_000, 0.01, 0.95)
def arm(x: Array, u: Array, k: Array) -> Any:
    """A propeller lifts a pendulum, whose bearing rubs."""
    angle, speed, spin = x[:3]
    push = 1e-3 * k[0] * (spin**2 - np.sin(angle) - 0.01 * np.tanh(speed / 5e-4))
    return (speed, push - 0.015 * k[1] * speed, 0.1 * k[2] * (u[0] - spin)), (57.3 * angle,)


@njit
def _run(equations: Any, u: Array, k: Array) -> Array:
    """By the midpoint rule."""
    x, y = np.zeros(8), np.zeros((len(u), len(equations(np.zeros(8), u[0], k)[1])))
    for t in range(len(u)):
        y[t] = equations(x, u[t], k)[1]
        for _ in range(_SUBSTEPS):
            middle = x.copy()
            for i, rate in enumerate(equations(x, u[t], k)[0]):
                middle[i] += 0.5 * rate / _SUBSTEPS
            for i, rate in enumerate(equations(middle, u[t], k)[0]):
                x[i] += rate / _SUBSTEPS
    return y


def record(name: str, seed: int) -> tuple[Dataset, Array]:
    """A training and a test record of the rig that this seed draws, and each output's noise RMS."""
    equations, excitation, samples, noise, colour, delay = RIGS[name]
    rng = np.random.default_rng([seed, list(RIGS).index(name)])
    k, records, size = rng.uniform(0.8, 1.25, 8), [], None
    for _ in ("train", "test"):
        u = excitation(samples + _SETTLING + delay, seed=int(rng.integers(2**31)))
        y = _run(equations, u, k)[_SETTLING:][:samples]
        size = noise * y.std(axis=0) if size is None else size
        v = lfilter([np.sqrt(1 - colour**2)], [1, -colour], rng.standard_normal(y.shape), axis=0)
        records.append(ti.Data(u[-samples:], y + size * v))
    assert size is not None
    return Dataset(records[:1], records[1:]), size
