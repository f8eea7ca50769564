"""Whether a model stays bounded under inputs like those of its training, but somewhat larger."""

from collections.abc import Sequence

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.layers.monomials import Monomials
from torchident.models.base import Model
from torchident.models.loops import FreeRun, Loops

_SAMPLES = 30_000
_GAIN = 1.3
_BOUND = 1e6  # times each output's spread: a drift stays below it, and a divergence does not


def has_polynomial_feedback(model: Model) -> bool:
    return not model.transient and any(isinstance(part, Monomials) for part in model.modules())


def stressing_input(records: Sequence[Data]) -> Array:
    """A record's input, then others with its spectrum and its values but with random phases, for
    the sequences that a short record happens to lack. All are larger by a factor."""
    u, rng = max(records, key=len).u[: _SAMPLES // 2], np.random.default_rng(0)
    spectrum = np.fft.rfft(u, axis=0)
    phases = np.exp(2j * np.pi * rng.random((_SAMPLES // len(u) - 1, len(spectrum), 1)))
    phases[:, 0] = 1
    ranks = np.fft.irfft(spectrum * phases, len(u), axis=1).argsort(axis=1).argsort(axis=1)
    others = np.take_along_axis(np.sort(u, axis=0)[None], ranks, axis=1)
    level = u.mean(axis=0)
    return level + _GAIN * (np.concatenate([u, *others]) - level)


def runs_off(model: Model, loops: Loops, u: Array) -> bool:
    """For a calibrated model, its free run's loops, and an input in its own units."""
    c = model.calibration
    y = loops.outputs(np.zeros(model.n_states) if c.states is None else c.states[0], u)
    return not (np.abs(y) < _BOUND * c.y_spread / c.y_scale).all()


def is_fragile(model: Model, records: Sequence[Data]) -> bool:
    """For a fitted model, and its training records in physical units."""
    if model.long_memory:
        return False
    u = model.calibration.scale_u(stressing_input(records))
    return runs_off(model, Loops(FreeRun(model)), u)
