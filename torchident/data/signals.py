"""Input signals for an experiment.

Each has shape (samples, channels) and stays within [low, high]. Times are in seconds and
frequencies in hertz. The channels of one signal differ, so that their effects can be told apart.
"""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count


def prbs(
    samples: int,
    dt: float = 1.0,
    *,
    low: float = -1.0,
    high: float = 1.0,
    hold: float | None = None,
    channels: int = 1,
    seed: int = 0,
) -> Array:
    """A maximum-length binary sequence whose bits last `hold` seconds (default: one sample).

    Its spectrum is flat up to about 0.44 / hold. Two levels cannot determine a static
    nonlinearity at the input: use `random_steps` or `multisine` for that.
    """
    from scipy.signal import max_len_seq

    rng = _checked_generator(samples, dt, low, high, channels, seed)
    width = 1 if hold is None else _hold_samples(hold, dt, samples)
    bits = -(-samples // width)
    register = max((bits * channels).bit_length(), 2)
    state = (int(rng.integers(1, 2**register)) >> np.arange(register)) & 1
    # The channels are successive stretches of one period, so none is a delayed copy of another.
    sequence = max_len_seq(register, state, bits * channels)[0].reshape(channels, bits).T
    return np.where(sequence[np.arange(samples) // width], float(high), float(low))


def multisine(
    samples: int,
    dt: float = 1.0,
    *,
    low: float = -1.0,
    high: float = 1.0,
    band: Sequence[float] | None = None,
    channels: int = 1,
    seed: int = 0,
) -> Array:
    """One period of equal sines with random phases, at every frequency k / (samples dt) in `band`.

    The default band reaches from the lowest such frequency to a quarter of the sample rate.
    """
    rng = _checked_generator(samples, dt, low, high, channels, seed)
    first, last = np.array(_band(band, samples, dt)) * samples * dt
    lines = np.arange(max(np.ceil(first - 1e-9), 1), np.floor(last + 1e-9) + 1, dtype=int)
    lines = lines[2 * lines < samples]
    if not len(lines):
        raise InputError(
            f"the band holds no multiple of {1 / (samples * dt):g} Hz: widen it or add samples"
        )
    spectrum = np.zeros((samples // 2 + 1, channels), complex)
    spectrum[lines] = np.exp(2j * np.pi * rng.random((len(lines), channels)))
    wave = np.fft.irfft(spectrum, samples, axis=0)
    return _between(wave / np.abs(wave).max(axis=0), low, high)


def chirp(
    samples: int,
    dt: float = 1.0,
    *,
    low: float = -1.0,
    high: float = 1.0,
    band: Sequence[float] | None = None,
    channels: int = 1,
    seed: int = 0,
) -> Array:
    """A sine whose frequency rises linearly through `band`, from a random phase.

    Further channels start part of the way through the sweep and wrap round to its beginning.
    """
    rng = _checked_generator(samples, dt, low, high, channels, seed)
    first, last = _band(band, samples, dt)
    progress = (np.arange(samples)[:, None] / samples + np.arange(channels) / channels) % 1
    turns = np.cumsum(first + (last - first) * progress, axis=0) * dt + rng.random(channels)
    return _between(np.sin(2 * np.pi * turns), low, high)


def random_steps(
    samples: int,
    dt: float = 1.0,
    *,
    low: float = -1.0,
    high: float = 1.0,
    hold: float | None = None,
    channels: int = 1,
    seed: int = 0,
) -> Array:
    """Uniformly random levels, each held for `hold` seconds on average (default: ten samples).

    Holds vary between half and one and a half times that, which leaves no nulls in the spectrum.
    """
    rng = _checked_generator(samples, dt, low, high, channels, seed)
    width = 10 if hold is None else _hold_samples(hold, dt, samples)
    steps = samples // (width - width // 2) + 1
    signal = np.empty((samples, channels))
    for channel in signal.T:
        holds = width + rng.integers(-(width // 2), width // 2, steps, endpoint=True)
        channel[:] = np.repeat(rng.uniform(low, high, steps), holds)[:samples]
    return signal


def _checked_generator(
    samples: int, dt: float, low: float, high: float, channels: int, seed: int
) -> np.random.Generator:
    require_count("samples", samples, 2, limits.SAMPLES)
    require_count("channels", channels, 1, limits.CHANNELS)
    require_count("samples times channels", samples * channels, 1, limits.FILE_BYTES // 8)
    require_seconds("dt", dt)
    if not (isinstance(low, Real) and isinstance(high, Real) and 0 < float(high - low) < np.inf):
        raise InputError(f"low and high must be numbers with low < high, not {low!r} and {high!r}")
    return np.random.default_rng(require_count("seed", seed))


def _hold_samples(hold: float, dt: float, samples: int) -> int:
    width = require_seconds("hold", hold) / dt
    if not 0.999 <= width <= samples:
        raise InputError(f"hold must lie between {dt:g} s and {samples * dt:g} s, not {hold:g}")
    return round(width)


def _band(band: Sequence[float] | None, samples: int, dt: float) -> tuple[float, float]:
    if band is None:
        return min(1 / samples, 0.25) / dt, 0.25 / dt
    try:
        first, last = map(float, band)
    except (TypeError, ValueError) as error:
        raise InputError(f"band must be two frequencies in Hz, not {band!r}") from error
    if not 0 <= first < last <= 0.5 / dt:
        raise InputError(
            f"band must rise within 0 to {0.5 / dt:g} Hz (half the sample rate), "
            f"not from {first:g} to {last:g}"
        )
    return first, last


def _between(wave: Array, low: float, high: float) -> Array:
    return np.clip((low + high) / 2 + (high - low) / 2 * wave, low, high)


def require_seconds(name: str, value: object) -> float:
    """Return an option that must be a positive time."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a positive number of seconds, not {value!r}")
    return float(value)
