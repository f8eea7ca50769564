import numpy as np
import pytest
from scipy.signal import lfilter

import torchident as ti
from torchident.data import plants
from torchident.layers.base import assign
from torchident.layers.play import Play
from torchident.models import Hammerstein, Hysteresis


def test_a_backlash_follows_only_once_its_gap_is_taken_up():
    play = Play(1, 1)
    assign(play.share, 1.0)
    assign(play.gap, 2.0)
    u = np.array([5.0, 6, 9, 8, 6, 3, 4, 8])[:, None]
    assert play.on_array(u)[:, 0].tolist() == [5, 5, 7, 7, 7, 5, 5, 6]


def test_it_recovers_the_gaps_in_the_units_of_the_input():
    plant = plants.hysteresis()
    record = plant.train[0]
    found = ti.fit(Hysteresis(degree=2), record.replace(u=30 * record.u)).coefficients
    expected = {"share1": 0.4, "share2": 0.3, "gap1": 12, "gap2": 30, "g2": 0.2 / 30}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_backlash_of_a_valve_that_a_hammerstein_model_cannot_follow(seed):
    u = ti.data.random_steps(2000, low=20, high=80, hold=25, seed=seed)[:, 0]
    stem = u.copy()
    for t in range(1, len(u)):
        stem[t] = np.clip(stem[t - 1], u[t] - 4, u[t] + 4)
    y = lfilter([0, 0.1], [1, -0.9], np.sqrt(stem) - 7)
    data = ti.Data(u, y + np.random.default_rng(seed).normal(0, 0.01, len(u)))
    result = ti.fit(Hysteresis(1, 1, plays=1), data)
    assert result.coefficients["gap1"] == pytest.approx(4, rel=0.05)
    assert result.scores[-1].rmse < 0.013 < ti.fit(Hammerstein(1, 1), data).scores[-1].rmse / 5
