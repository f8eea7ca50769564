import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from torchident.data.signals import chirp, multisine, prbs, random_steps
from torchident.errors import InputError


@pytest.mark.parametrize("signal", [prbs, multisine, chirp, random_steps])
def test_signals_are_bounded_seeded_and_differ_between_channels(signal):
    u, same, other = (signal(4000, 0.1, low=2, high=5, channels=3, seed=s) for s in (1, 1, 2))
    assert u.shape == (4000, 3)
    assert 2 <= u.min() < 2.3 and 4.7 < u.max() <= 5
    assert_array_equal(u, same)
    assert not np.array_equal(u, other)
    assert np.abs(np.corrcoef(u.T) - np.eye(3)).max() < 0.2


def test_a_period_of_the_prbs_is_white():
    u = prbs(127 * 3, 0.1, hold=0.3)[:, 0]
    assert_array_equal(u, np.repeat(u[::3], 3))
    assert [u[::3] @ np.roll(u[::3], lag) for lag in range(127)] == [127] + [-1] * 126


def test_the_multisine_is_flat_in_its_band_and_empty_outside():
    spectrum = np.abs(np.fft.rfft(multisine(1000, 0.01, band=(2, 10))[:, 0]))
    assert_allclose(spectrum / spectrum.max(), np.isin(range(501), range(20, 101)), atol=1e-12)


def test_the_chirp_sweeps_its_band():
    crossings = np.diff(np.sign(chirp(10_001, 0.001, band=(10, 50))[:, 0])) != 0
    assert_allclose(crossings.reshape(10, -1).sum(axis=1) / 2, np.arange(12, 50, 4), atol=0.6)


def test_steps_last_their_hold_on_average():
    holds = np.diff(np.flatnonzero(np.diff(random_steps(20_000, 0.5, hold=10)[:, 0])))
    assert (holds.min(), holds.max(), round(holds.mean())) == (10, 30, 20)


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (prbs, {"hold": 0.1}, "hold must lie between"),
        (chirp, {"band": (0, 0.6)}, "half the sample rate"),
        (multisine, {"band": (0.101, 0.102)}, "no multiple of 0.01 Hz"),
        (random_steps, {"low": 1}, "low < high"),
        (prbs, {"channels": 10**6}, "above the limit"),
    ],
)
def test_bad_options_are_named(signal, options, message):
    with pytest.raises(InputError, match=message):
        signal(100, **options)
