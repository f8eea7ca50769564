import numpy as np
import pytest
from numpy.testing import assert_allclose

from torchident.data.preparation import prepare
from torchident.data.record import Data, Preparation
from torchident.errors import InputError

TIME = np.arange(2000) * 0.01


def slow(time):
    return 1e5 + 0.3 * time + np.sin(2 * np.pi * 0.4 * time + 1)


def test_detrending_removes_the_drift_and_keeps_the_mean():
    y = 5 + 2 * TIME
    y[100:300] = np.nan
    data = prepare(Data(slow(TIME), y, 0.01), Preparation(detrend=True))
    assert_allclose(np.polyfit(TIME, data.u[:, 0], 1), [0, slow(TIME).mean()], atol=1e-9)
    assert_allclose(data.y[:, 0], np.where(np.isnan(y), np.nan, np.nanmean(y)))
    assert data.preparation == Preparation(detrend=True)


@pytest.mark.parametrize("dt", [0.004, 0.01, 0.025, 0.05, 0.1])
def test_resampling_keeps_a_slow_signal_up_to_the_edges(dt):
    data = prepare(Data(slow(TIME), np.full(2000, 7.0), 0.01), Preparation(resample=dt))
    assert (len(data), data.dt, data.preparation.resample) == (int(19.9901 / dt) + 1, dt, dt)
    assert_allclose(data.u[:, 0], slow(np.arange(len(data)) * dt), rtol=0, atol=0.01)
    assert (data.y == 7).all()


def test_resampling_lets_nothing_alias():
    fast = np.cos(2 * np.pi * 19 * TIME)
    u = prepare(Data(fast, fast, 0.01), Preparation(resample=0.05)).u
    assert np.abs(u[20:-20]).max() < 2e-4
    assert np.abs(u).max() < 0.5


@pytest.mark.parametrize("gap", [slice(1002, 1003), slice(1002, 1203)])
def test_resampling_keeps_gaps_and_leaks_nothing_across(gap):
    u, y = np.where(TIME < 10.025, 1.0, 100.0), slow(TIME)
    u[gap] = y[7::20] = y[500:600] = np.nan
    data = prepare(Data(u, y, 0.01), Preparation(resample=0.05))
    before, after = data.segments()
    assert (before.u == 1).all() and (after.u == 100).all()
    assert np.isnan(before.y[101:120]).all()
    assert_allclose(before.y[:80, 0], slow(np.arange(80) * 0.05), rtol=0, atol=0.01)
    assert_allclose(after.y[-80:, 0], slow(np.arange(320, 400) * 0.05), rtol=0, atol=0.01)


@pytest.mark.parametrize("dt", [0, -1, "fast", 1e-9, 1e6])
def test_an_impossible_step_is_refused(dt):
    with pytest.raises(InputError, match="resample"):
        prepare(Data(TIME, TIME, 0.01), Preparation(resample=dt))
