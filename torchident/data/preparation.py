"""Detrending and resampling a recording."""

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data, Preparation
from torchident.data.signals import require_seconds
from torchident.errors import InputError


def prepare(data: Data, preparation: Preparation) -> Data:
    """Remove each signal's linear drift but not its mean, then resample without aliasing."""
    if not isinstance(preparation.detrend, bool | np.bool_):
        raise InputError(f"detrend must be true or false, not {preparation.detrend!r}")
    done = data.preparation
    if preparation.detrend and not done.detrend:
        done = Preparation(True, done.resample)
        data = data.replace(u=_detrend(data.u), y=_detrend(data.y), preparation=done)
    if preparation.resample is not None:
        dt = require_seconds("resample", preparation.resample)
        u, y = (data.u, data.y) if abs(dt / data.dt - 1) < 1e-9 else _resample(data, dt)
        data = data.replace(u=u, y=y, dt=dt, preparation=Preparation(done.detrend, dt))
    return data


def _detrend(signals: Array) -> Array:
    level = signals.copy()
    for signal in level.T:
        known = np.flatnonzero(~np.isnan(signal))
        if len(known) > 1:
            time = known - known.mean()
            signal[known] -= time * (time @ (signal[known] - signal[known[0]])) / (time @ time)
    return level


def _resample(data: Data, dt: float) -> tuple[Array, Array]:
    """Each stretch between gaps is filtered alone, onto one grid from the first sample."""
    ratio = dt / data.dt
    count = np.floor((len(data) - 1) / ratio + 1e-6) + 1
    signals = np.hstack([data.u, data.y])
    most = min(limits.SAMPLES, limits.FILE_BYTES // (8 * signals.shape[1]))
    if not 2 <= count <= most:
        raise InputError(
            f"resample={dt:g} would turn {len(data):,} samples of {data.dt:g} s into "
            f"{count:,.0f}; that must lie between 2 and {most:,}"
        )
    positions = np.round(np.arange(count) * ratio, 6)
    result = np.full((len(positions), signals.shape[1]), np.nan)
    known = ~np.isnan(data.u).any(axis=1)
    taps = _low_pass(ratio)
    reached = -1
    for start, stop in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2):
        # A gap shorter than the new step must still leave a row that cuts the record.
        first = max(int(np.searchsorted(positions, start)), reached + 1)
        last = int(np.searchsorted(positions, stop - 1, "right"))
        if first < last:
            at, reached = positions[first:last] - start, last
            for channel, signal in enumerate(signals[start:stop].T):
                result[first:last, channel] = _resample_stretch(signal, at, ratio, taps)
    return result[:, : data.u.shape[1]], result[:, data.u.shape[1] :]


def _low_pass(ratio: float) -> Array:
    """Flat to 0.7 of the new Nyquist frequency and 80 dB down from there on, with no delay."""
    from scipy.signal import firwin, kaiserord

    if ratio < 1:
        return np.ones(1)
    length, beta = kaiserord(80, 0.3 / ratio)
    return firwin(length | 1, 0.85 / ratio, window=("kaiser", beta))


def _resample_stretch(signal: Array, at: Array, ratio: float, taps: Array) -> Array:
    """A new sample is missing where most of the old ones that it stands for were."""
    from scipy.interpolate import make_interp_spline
    from scipy.signal import oaconvolve

    known = np.flatnonzero(~np.isnan(signal))
    if not len(known):
        return np.full(len(at), np.nan)
    index, offset = np.arange(len(signal)), signal[known[0]]
    smooth = np.interp(index, known, signal[known] - offset)
    if half := len(taps) // 2:
        # Mirror through a fitted end point, or the last sample's noise would pass unfiltered.
        padded = np.pad(smooth, half, "reflect", reflect_type="odd")
        for margin, inward in ((padded[:half], smooth), (padded[-half:], smooth[::-1])):
            end = inward[: int(3 * ratio) + 1]
            fit = np.polyfit(np.linspace(0, 1, len(end)), end, min(2, len(end) - 1))
            margin += 2 * (fit[-1] - end[0])
        smooth = oaconvolve(padded, taps, "valid")
    if np.array_equal(at, np.rint(at)):
        values = smooth[at.astype(int)]
    else:
        values = make_interp_spline(index, smooth, min(3, len(index) - 1))(at)
    edges = np.clip(at + np.array([[-0.5], [0.5]]) * max(ratio, 1), -0.5, len(signal) - 0.5)
    seen = np.interp(
        edges, np.arange(len(signal) + 1) - 0.5, np.cumsum(np.r_[0, ~np.isnan(signal)])
    )
    return np.where(2 * (seen[1] - seen[0]) >= edges[1] - edges[0], values + offset, np.nan)
