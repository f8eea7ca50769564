"""Finds the limits at which a sensor's readings stick."""

import numpy as np

from torchident.arrays import Array

_LEAST_SHARE = 0.003


def sensor_limits(y: Array) -> Array:
    """(low, high) for each channel of y (sample, channel); infinite where nothing sticks.

    An extreme counts if it is met often, and far more often than the level next to it, which
    tells saturation from coarse quantisation.
    """
    limits = np.array([[-np.inf], [np.inf]]).repeat(y.shape[1], axis=1)
    for channel, values in enumerate(y.T):
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        for side, (end, beside) in enumerate([(0, 1), (-1, -2)] * (len(levels) > 2)):
            if counts[end] >= max(5, _LEAST_SHARE * len(values), 4 * counts[beside]):
                limits[side, channel] = levels[end]
    return limits
