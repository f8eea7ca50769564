"""One recording of a system's inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count


@dataclass(frozen=True)
class Preparation:
    """What was done to a recording after reading. A model remembers it for later files."""

    detrend: bool = False
    resample: float | None = None


class Data:
    """Inputs `u` and outputs `y`, sampled every `dt` seconds.

    Both are given as (time,) or (time, channel), and kept as read-only (time, channel) copies.
    NaN in `y` marks a missing sample. NaN in `u` marks a gap, at which `segments` cuts.
    `notes` say what a reader found: jitter, holes, blanks.
    """

    def __init__(
        self,
        u: Any,
        y: Any,
        dt: float = 1.0,
        *,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        name: str = "",
        notes: Sequence[str] = (),
        preparation: Preparation | None = None,
    ) -> None:
        self.u = as_signal(u, "u", inputs)
        self.y = as_signal(y, "y", outputs)
        if len(self.u) != len(self.y):
            raise InputError(f"u has {len(self.u)} samples but y has {len(self.y)}")
        if not (isinstance(dt, int | float | np.number) and 0 < float(dt) < np.inf):
            raise InputError(f"dt must be a positive number of seconds, not {dt!r}")
        self.dt = float(dt)
        self.inputs = _channel_names(inputs, "u", self.u.shape[1])
        self.outputs = _channel_names(outputs, "y", self.y.shape[1])
        self.name = name
        self.notes = tuple(notes)
        self.preparation = preparation or Preparation()

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, samples: slice) -> Self:
        if not isinstance(samples, slice) or samples.step not in (None, 1):
            raise InputError("Data takes a slice of successive samples, such as data[:1000]")
        return self.replace(u=self.u[samples], y=self.y[samples], notes=())

    def __repr__(self) -> str:
        signals = f"{', '.join(self.inputs)} -> {', '.join(self.outputs)}"
        return f"Data({len(self)} samples, dt={self.dt:g}, {signals})"

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed."""
        return type(self)(**(vars(self) | changes))

    def select(self, inputs: Sequence[str], outputs: Sequence[str]) -> Self:
        """The named channels, in the order given."""
        if (tuple(inputs), tuple(outputs)) == (self.inputs, self.outputs):
            return self
        return self.replace(
            u=self.u[:, _positions(inputs, self.inputs, "input")],
            y=self.y[:, _positions(outputs, self.outputs, "output")],
            inputs=inputs,
            outputs=outputs,
        )

    def spans(self) -> list[tuple[int, int]]:
        """Where each stretch over which every input is known starts and stops."""
        known = ~np.isnan(self.u).any(axis=1)
        edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def segments(self) -> list[Self]:
        """Those stretches as records of their own, so that no lag reaches across a gap."""
        spans = self.spans()
        return [self] if spans == [(0, len(self))] else [self[a:b] for a, b in spans]


def as_signal(values: Any, name: str, channels: Sequence[str] | None = None) -> Array:
    """A read-only float64 copy of shape (time, channel).

    An array that is wider than it is long counts as transposed, unless its `channels` are named.
    """
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cMm":
            raise TypeError(f"its type is {given.dtype}")
        _require_shape(given.shape, name, 0 if channels is None else len(channels))
        signal = np.array(given, dtype=np.float64, order="C")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    if np.ma.isMaskedArray(values):
        signal[np.ma.getmaskarray(values)] = np.nan
    signal = signal.reshape(len(signal), -1)
    if np.isinf(signal).any():
        raise InputError(f"{name} is infinite at sample {np.argwhere(np.isinf(signal))[0, 0]}")
    signal.flags.writeable = False
    return signal


def _require_shape(shape: tuple[int, ...], name: str, named: int) -> None:
    if len(shape) not in (1, 2) or shape[-1] > max(shape[0], named, 16):
        raise InputError(
            f"{name} has shape {shape}, but time comes first: (time,) or (time, channel)"
        )
    require_count(f"the length of {name}", shape[0], 1, limits.SAMPLES)
    require_count(f"the number of channels in {name}", (*shape, 1)[1], 1, limits.CHANNELS)


def as_records(data: Data | Sequence[Data]) -> list[Data]:
    """One or several experiments, with the channels of all in the order of the first."""
    records = list(data) if isinstance(data, list | tuple) else [data]
    checked = [record for record in records if isinstance(record, Data)]
    if not checked or len(checked) < len(records):
        raise InputError("data must be a torchident.Data or a list of them")
    first = checked[0]
    for record in checked:
        require_same_dt(first.dt, record.dt)
    return [record.select(first.inputs, first.outputs) for record in checked]


def require_same_dt(expected: float, found: float) -> None:
    """Refuse sample times that differ by more than the reading of a clock explains."""
    if abs(found - expected) > 1e-3 * expected:
        raise InputError(f"the sample times differ: {expected:g} s and {found:g} s; resample one")


def default_names(symbol: str, count: int) -> tuple[str, ...]:
    """u for one channel; u1, u2, ... for several."""
    return (symbol,) if count == 1 else tuple(f"{symbol}{i + 1}" for i in range(count))


def _channel_names(names: Sequence[str] | None, symbol: str, count: int) -> tuple[str, ...]:
    if names is None:
        return default_names(symbol, count)
    given = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(given) != count or len(set(given)) != count:
        raise InputError(f"{symbol} has {count} channels and needs as many distinct names: {given}")
    return given


def _positions(wanted: Sequence[str], found: tuple[str, ...], kind: str) -> list[int]:
    positions = []
    for name in wanted:
        alike = [each for each in found if each.casefold() == name.casefold()]
        if name not in found and len(alike) != 1:
            raise InputError(f"the data has no {kind} {name!r}; it has {', '.join(found)}")
        positions.append(found.index(name if name in found else alike[0]))
    return positions
