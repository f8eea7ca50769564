"""Case 17: the tests are calibrated, and they point at what is missing."""

import numpy as np
import pytest
from scipy.signal import lfilter

import torchident as ti
from torchident.analysis import residual_tests
from torchident.analysis.residuals import findings

N = 1000


def plant(u):
    return lfilter([0, 0.35, 0.2], [1, -1.2, 0.5], u)


def fitted(noise_ma):
    u, v = np.random.default_rng(0).standard_normal((2, 20_000))
    y = plant(u) + lfilter([1, 0.6 * noise_ma], 1, 1e-3 * v)
    return ti.fit(ti.models.Linear(noise_ma=noise_ma), ti.Data(u, y)).model


@pytest.fixture(scope="module")
def exact():
    return fitted(0)


def by_kind(model, u, y):
    return {test.kind: test for test in residual_tests(model, ti.Data(u, y))}


@pytest.mark.parametrize("pole", [0.0, 0.9])
def test_one_lag_in_twenty_lies_outside_the_band(exact, pole):
    outside, verdicts = {}, []
    for seed in range(200):
        u, v = lfilter([1 - pole], [1, -pole], np.random.default_rng(seed).normal(size=(2, N)))
        y = plant(u) + 0.1 * v
        y[seed::37] = np.nan
        for kind, test in by_kind(exact, u, y).items():
            outside.setdefault(kind, []).append(np.abs(test.correlation) > test.limit)
            verdicts.append(test.verdict)
    shares = {kind: np.mean(each) for kind, each in outside.items()}
    assert len(shares) == 4
    if pole:
        assert shares.pop("whiteness") > 0.5
        assert verdicts.count("coloured") == 200
    assert all(0.03 < share < 0.07 for share in shares.values()), shares
    assert verdicts.count("fail") <= 0.02 * len(verdicts)


def test_a_missing_delayed_input_shows_at_its_lag(exact):
    u, v = np.random.default_rng(1).standard_normal((2, N))
    tests = by_kind(exact, u, plant(u) + 0.03 * np.roll(u, 9) + 0.1 * v)
    assert (tests["input"].verdict, tests["input"].worst_lag) == ("fail", 9)
    assert tests["input squared"].verdict == "pass"
    assert "u at lag 9" in findings(list(tests.values()))[0]


def test_a_missing_square_shows_only_against_the_square(exact):
    u, v = np.random.default_rng(2).standard_normal((2, N))
    tests = by_kind(exact, u, plant(u) + 0.03 * np.roll(u, 2) ** 2 + 0.1 * v)
    assert (tests["input squared"].verdict, tests["input squared"].worst_lag) == ("fail", 2)
    assert tests["input"].verdict == "pass"


def test_a_noise_model_must_whiten():
    model, (u, v) = fitted(1), np.random.default_rng(3).standard_normal((2, N))
    right, wrong = (by_kind(model, u, plant(u) + lfilter([0.1, c], 1, v)) for c in (0.06, -0.06))
    assert (right["whiteness"].verdict, wrong["whiteness"].verdict) == ("pass", "fail")


def test_a_square_that_never_varies_and_a_short_record_are_not_tested(exact):
    u, v = np.random.default_rng(4).standard_normal((2, N))
    binary = np.resize([1.0, -1, -1, 1, 1, 1, -1, -1], N)
    assert "input squared" not in by_kind(exact, binary, plant(binary) + 0.1 * v)
    assert not by_kind(exact, u[:15], v[:15])
