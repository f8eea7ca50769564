import numpy as np
import pytest
from scipy.signal import lfilter

import torchident as ti
from torchident.training.stress import stressing_input


def test_the_input_keeps_the_values_and_the_smoothness_but_not_the_order():
    u = 5 + ti.data.multisine(1000, band=(0, 0.02), channels=2)
    pieces = stressing_input([ti.Data(u, u[:, :1])]).reshape(-1, 1000, 2)
    np.testing.assert_allclose(pieces[0], 5 + 1.3 * (u - 5))
    np.testing.assert_allclose(np.sort(pieces[-1], axis=0), np.sort(pieces[0], axis=0))
    assert np.diff(pieces[-1], axis=0).std() < 1.5 * np.diff(pieces[0], axis=0).std()
    assert np.abs(pieces[-1] - pieces[0]).max() > 0.5


@pytest.mark.parametrize("seed", range(12))
def test_a_default_narx_from_a_short_record_stays_bounded_on_a_long_one(seed):
    rng = np.random.default_rng(seed)
    u, noise = rng.standard_normal((2, 30_000))
    radius, angle, lag = rng.uniform([0.5, 0.2, 0.2], [0.95, 1.5, 0.8])
    x = lfilter([0, 1], [1, -2 * radius * np.cos(angle), radius**2], u)
    data = ti.Data(u, lfilter([1], [1, -lag], np.tanh(x / x.std() + 0.3)) + 0.05 * noise)
    assert ti.evaluate(ti.fit(ti.models.NARX(), data[:500]).model, data[500:])[0].fit > 50


def test_a_plant_that_is_itself_fragile_is_fitted_with_a_caution():
    u, y = np.random.default_rng(0).uniform(-0.24, 0.24, 2000).repeat(5), np.zeros(10_000)
    for t in range(1, len(u)):
        y[t] = y[t - 1] ** 2 + u[t - 1]  # it has no equilibrium for u above a quarter
    result = ti.fit(ti.models.NARX(1, 1, degree=2), ti.Data(u, y))
    assert result.scores[-1].rmse < 1e-6
    assert any("30% larger" in caution for caution in result.cautions)
