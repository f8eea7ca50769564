import numpy as np
import pytest
from scipy.signal import butter, lfilter

import torchident as ti
from torchident.analysis import inspect
from torchident.analysis.excitation import RICH, excitation

T = np.arange(4000)
WHITE = np.random.default_rng(0).standard_normal(len(T))


@pytest.mark.parametrize(
    ("u", "order", "levels"),
    [
        (0 * T + 3.3, 0, 1),
        (np.sin(0.3 * T), 2, RICH),
        (5 + np.sin(0.01 * T).round(4), 2, RICH),
        (np.sin(0.02 * T) + np.sin(0.05 * T) + 0.2 * np.sin(0.11 * T), 6, RICH),
        (np.sign(WHITE), RICH, 2),
        (np.sign(WHITE) + 0.003 * WHITE[::-1], RICH, 2),
        (WHITE.round().clip(-1, 1), RICH, 3),
        (1.0 * (T > 10), RICH, 2),
        (lfilter(*butter(6, 0.01), WHITE), RICH, RICH),
        (1e-9 * WHITE, RICH, RICH),
    ],
)
def test_orders_and_levels_of_known_signals(u, order, levels):
    (found,) = excitation([ti.Data(u, u)])
    assert (found.order, found.levels) == (order, levels)


def test_delay_and_order_are_found_across_a_gap():
    u = WHITE.copy()
    y = lfilter([0] * 7 + [0.35, 0.2], [1, -1.2, 0.5], u) + np.random.default_rng(1).normal(
        0, 0.05, len(u)
    )
    u[2000:2010] = np.nan
    found = inspect(ti.Data(u, y))
    assert (found.delays, found.order, found.weaknesses) == ((7,), 2, [])


@pytest.mark.parametrize(("u", "y"), [(0 * T, WHITE), (WHITE, 0 * T), (WHITE[:5], WHITE[:5])])
def test_data_that_tells_nothing_gets_no_guess(u, y):
    found = inspect(ti.Data(u, y))
    assert (found.delays, found.order) == (None, None)
    assert found.weaknesses or found.notes
