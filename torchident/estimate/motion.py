"""Speeds and accelerations from a noisy record, for regressions on an equation of motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.estimate.stretches import Stretch, interpolated

_LEAST_WIDTH = 0.3  # samples; a narrower kernel hardly smooths
_KEPT = 0.6  # of the acceleration, by a kernel twice as wide: of white noise's, under 0.4 is


class Motion(NamedTuple):
    """Each (time, channel), with the sample as the unit of time. The position and the speed are
    those that the sample's acceleration starts from."""

    u: Array
    position: Array
    speed: Array
    acceleration: Array


def smoothed(signal: Array, width: float) -> Array:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(signal, width, axis=0, mode="nearest")


def motion(stretches: Sequence[Stretch], width: float, measures: str) -> Motion:
    """By differences of the smoothed output, a position or a speed, away from the ends."""
    parts = []
    for u, y in stretches:
        position = smoothed(interpolated(y), width)
        if measures == "speed":
            position = np.cumsum(position, axis=0)
            position -= position.mean(axis=0)
        speed, edge = np.diff(position, axis=0), min(int(3 * width), len(u) // 4)
        # A force that is held for a sample shows in two successive differences of a position.
        held = (u[1:-1] + u[2:]) / 2 if measures == "position" else u[2:]
        signals = smoothed(held, width), position[1:-1], speed[:-1], np.diff(speed, axis=0)
        parts.append([signal[edge : len(signal) - edge] for signal in signals])
    return Motion(*map(np.concatenate, zip(*parts, strict=True)))


def widths(stretches: Sequence[Stretch], measures: str) -> list[float]:
    """Kernels to try, in samples, from the narrowest at which the motion outweighs the noise."""
    longest = max(stretches, key=lambda stretch: len(stretch.u))
    ladder = _LEAST_WIDTH * 2.0 ** np.arange(np.clip(np.log2(len(longest.u) / 30), 2, 10))
    sizes = np.array([motion([longest], w, measures).acceleration.std() for w in ladder]) + 1e-300
    kept = sizes[1:] / sizes[:-1]
    kept[0] **= 3  # so narrow a kernel does far less than its width says
    first = int(np.argmax(kept >= min(_KEPT, kept.max())))
    return ladder[first : first + 4].tolist()
