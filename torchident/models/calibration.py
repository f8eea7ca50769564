"""What a model remembers of its training data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from torchident.arrays import Array
from torchident.data.record import Data, Preparation, default_names
from torchident.errors import InputError

_NEAR = 0.05  # of a signal's range: zero this near counts as an operating point
_OUTSIDE = 0.25  # of an input's range: random inputs pass their earlier extremes by less


@dataclass
class Calibration:
    """Names, sample time and scaling. A model works on (signal - offset) / scale.

    The offset is zero for a signal whose range takes in zero, and its mean for any other.
    `u_rest`, the input at rest, follows the same rule, for a model that does not scale too.
    `y_spread` is each output's standard deviation, and `error` the training RMSE in free run.
    `states` are some of those that the training data visits; they guide state estimation, which
    takes a warm-up's outputs to be uncertain by `doubt` times `error`.
    `deviations` (parameter, direction) times its transpose is the trained parameters' covariance.
    `blind` (parameter, direction) holds the changes to them that the training data cannot see.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dt: float
    preparation: Preparation
    u_offset: Array
    u_scale: Array
    y_offset: Array
    y_scale: Array
    u_rest: Array
    u_range: Array
    y_spread: Array
    error: Array | None = None
    states: Array | None = None
    doubt: float = 1.0
    deviations: Array | None = None
    blind: Array | None = None

    @classmethod
    def neutral(cls, n_inputs: int, n_outputs: int) -> Self:
        names = default_names("u", n_inputs), default_names("y", n_outputs)
        u, y = np.ones(n_inputs), np.ones(n_outputs)
        everywhere = np.stack([-np.inf * u, np.inf * u])
        return cls(*names, 1.0, Preparation(), 0 * u, u, 0 * y, y, 0 * u, everywhere, y)

    @classmethod
    def of(cls, records: Sequence[Data], scaled: bool) -> Self:
        first = records[0]
        u, y = np.concatenate([r.u for r in records]), np.concatenate([r.y for r in records])
        for name, missing in zip(first.outputs, np.isnan(y).all(axis=0), strict=True):
            if missing:
                raise InputError(f"the output {name!r} has no measured sample to train on")
        new = cls.neutral(u.shape[1], y.shape[1])
        new.inputs, new.outputs, new.dt = first.inputs, first.outputs, first.dt
        new.preparation, new.u_range = first.preparation, np.stack([u.min(axis=0), u.max(axis=0)])
        (new.u_rest, u_spread), (y_level, new.y_spread) = _level_and_spread(u), _level_and_spread(y)
        if scaled:
            new.u_offset, new.u_scale = new.u_rest, u_spread
            new.y_offset, new.y_scale = y_level, new.y_spread
        return new

    @property
    def recipe(self) -> tuple[float, ...]:
        """What a built-in step may read of it; see scan/recipes.py."""
        scaling = (self.u_offset, self.u_scale, self.y_offset, self.y_scale)
        return self.dt, *np.concatenate(scaling).tolist()

    def scale_u(self, u: Array) -> Array:
        return (u - self.u_offset) / self.u_scale

    def scale_y(self, y: Array) -> Array:
        return (y - self.y_offset) / self.y_scale

    def restore_y(self, y: Array) -> Array:
        return y * self.y_scale + self.y_offset

    def scale(self, record: Data) -> Data:
        return record.replace(u=self.scale_u(record.u), y=self.scale_y(record.y))

    def extrapolation(self, u: Array) -> str | None:
        """A sentence, if an input lies well outside the range that training saw."""
        low, high = self.u_range
        outside = (u < low - _OUTSIDE * (high - low)) | (u > high + _OUTSIDE * (high - low))
        if not outside.any():
            return None
        sample, channel = np.argwhere(outside)[0]
        return (
            f"{self.inputs[channel]} leaves the training range ({low[channel]:.4g} to "
            f"{high[channel]:.4g}) at sample {sample}, where it is {u[sample, channel]:.4g}"
        )

    def to_plain(self) -> dict[str, Any]:
        """Containers that torch loads without running code."""
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in asdict(self).items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        given = {f.name: plain[f.name] for f in fields(cls)}
        arrays = {k: np.array(v, dtype=float) for k, v in given.items() if isinstance(v, list)}
        given |= arrays | {"preparation": Preparation(**plain["preparation"])}
        return cls(**given)


def _level_and_spread(signal: Array) -> tuple[Array, Array]:
    low, high, mean = (f(signal, axis=0) for f in (np.nanmin, np.nanmax, np.nanmean))
    spread = np.where(high > low, np.nanstd(signal, axis=0), np.where(mean != 0, abs(mean), 1.0))
    # A short offset keeps printed equations exact.
    short = [
        round(float(m), 2 - int(np.floor(np.log10(s)))) for m, s in zip(mean, spread, strict=True)
    ]
    margin = _NEAR * (high - low)
    return np.where((low <= margin) & (high >= -margin), 0.0, short), spread
