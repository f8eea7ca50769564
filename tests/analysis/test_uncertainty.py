import numpy as np
import pytest
import torch
from scipy.linalg import toeplitz
from scipy.signal import butter, lfilter

import torchident as ti
from torchident.analysis import band, estimates

M = ti.models
N = 1000


def plant(u):
    return lfilter([0, 0.35, 0.2], [1, -1.2, 0.5], u)


def white(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape or N)


def fit(model, u, y, **options):
    return ti.fit(model, ti.Data(u, y), validation=None, **options)


def errors(result):
    return np.array([each.error for each in result.estimates.values()])


def undetermined(result):
    return {name for name, each in result.estimates.items() if each.error == np.inf}


def jacobian_by_differences(u, point):
    """Of a Wiener model with an unknown first state, written with SciPy alone."""

    def run(p):
        x = lfilter([0, *p[2:4]], [1, *p[:2]], u, zi=p[7:])[0]
        return p[4] + x + p[5] * x**2 + p[6] * x**3

    steps = np.diag(1e-6 * np.maximum(np.abs(point), 1e-3))
    return np.array([(run(point + h) - run(point - h)) / (2 * h.max()) for h in steps]).T


@pytest.mark.parametrize(("pole", "tolerance"), [(0.0, 0.06), (0.9, 0.2)])
def test_errors_equal_the_sandwich_with_the_true_noise_covariance(pole, tolerance):
    u = 50 * white(0, 2000)
    x = plant(u / 50)
    result = fit(M.Wiener(), u, x + 0.5 * x**2 + lfilter([0.1], [1, -pole], white(1, 2000)))
    rows = jacobian_by_differences(u, np.r_[list(result.coefficients.values()), 0, 0])
    inverse = np.linalg.pinv(rows)
    noise = toeplitz(0.01 * pole ** np.arange(2000) / (1 - pole**2))
    expected = np.sqrt(np.diag(inverse @ noise @ inverse.T))[:7]
    np.testing.assert_allclose(errors(result), expected, rtol=tolerance)


def test_errors_shrink_with_the_root_of_a_long_coloured_record():
    def scaled_errors(n):
        u = white(2, n)
        noise = lfilter([0.1], [1, -0.8], white(3, n))
        return errors(fit(M.Linear(), u, plant(u) + noise)) * np.sqrt(n)

    np.testing.assert_allclose(scaled_errors(300_000), scaled_errors(20_000), rtol=0.1)


def test_outputs_with_unequal_noise_keep_their_own_errors():
    u = white(4)
    y = np.c_[plant(u) + 0.01 * white(5), 1e6 * (plant(u) + 0.3 * white(6))]
    y[::7, 0] = np.nan
    both = fit(M.Linear(n_outputs=2), u, y).estimates
    for i in range(2):
        alone = fit(M.Linear(), u, y[:, i]).estimates
        for name in ("a1", "b2"):
            assert both[f"{name}_{i + 1}"].error == pytest.approx(alone[name].error, rel=0.1)


def test_criteria_follow_their_formulas():
    u = white(7)
    y = 30 * plant(u) + white(8)
    result = fit(M.Linear(), u, y)
    e = y - result.model.simulate(u, x0=result.initial_states[0])
    misfit = N * (1 + np.log(2 * np.pi * np.mean(e**2)))
    assert result.criteria == pytest.approx(
        {"aic": misfit + 2 * 7, "bic": misfit + 7 * np.log(N), "estimated": 7}
    )


SINE = np.sin(0.3 * np.arange(N))
TWO = np.sign(white(9))
POOR = {
    "constant": (M.Linear, np.full(N, 1.2345), "u is constant", {"a1", "b1", "offset0"}),
    "sine": (lambda: M.Linear(4, 4), SINE, "one sine", {"a1", "a4", "b1", "b4"}),
    "rounded sine": (lambda: M.Linear(4, 4), SINE.round(3), "one sine", {"a1", "b1"}),
    "two levels": (M.Hammerstein, TWO, "2 levels", {"g2", "g3", "b1"}),
    "noisy levels": (M.Hammerstein, TWO + 0.002 * white(10), "2 levels", {"g2", "g3", "b1"}),
}


@pytest.mark.parametrize("noise", [0.0, 0.02])
@pytest.mark.parametrize("case", POOR)
def test_case_11_poor_excitation_is_named(case, noise):
    build, u, cause, names = POOR[case]
    result = fit(build(), u, plant(u + 0.5 * u**2 * ("levels" in case)) + noise * white(11))
    (caution,) = result.cautions
    assert "cannot determine" in caution
    assert cause in caution
    assert names <= undetermined(result)
    assert not np.isnan([*errors(result), *result.coefficients.values()]).any()


def test_two_levels_still_determine_the_poles_and_a_band_shows_the_rest():
    result = fit(M.Hammerstein(), TWO, plant(TWO + 0.5 * TWO**2) + 0.02 * white(12))
    low, high = result.estimates["a1"].interval
    assert -1.21 < low < -1.2 < high < -1.19
    same, between = (band(result.model, level * TWO[:100], noise=False) for level in (1, 0.5))
    assert (same.high - same.low)[50:].max() < 0.05 < 0.5 < (between.high - between.low).max()


def test_an_input_that_repeats_another_is_named():
    u = white(13)
    result = fit(M.Linear(n_inputs=2), np.c_[u, 2 * u], plant(u) + 0.1 * white(14))
    assert undetermined(result) == {"b1_1", "b2_1", "b1_2", "b2_2"}
    assert "u2 only repeats" in result.cautions[0]


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_no_false_alarm_on_ill_conditioned_fits(noise):
    u = white(15, 8000)
    slow = lfilter(*butter(4, 0.03), u)
    for model, given, y in [
        (M.Linear(4, 5, 0), u, lfilter(*butter(4, 0.02), u)),
        (M.Linear(), slow, plant(slow)),
        (M.Linear(), 1e-9 * u, plant(u) + 1e5),
        (M.Linear(1, 1), SINE, lfilter([0, 0.2], [1, -0.8], SINE)),
    ]:
        result = fit(model, given, y + noise * y.std() * white(16, len(y)))
        assert not (result.cautions or result.notes or undetermined(result))


def test_a_network_has_a_band_but_no_errors_for_its_weights():
    u = white(17)
    result = fit(M.RNN(hidden=3), u, np.tanh(plant(u)) + 0.05 * white(18), steps=5)
    assert not (result.estimates or result.cautions or result.notes)
    alone, whole = (band(result.model, u[:200], noise=noise) for noise in (False, True))
    assert ((alone.y < alone.high) & (alone.high < whole.high)).all()
    assert "u is constant" in fit(M.RNN(hidden=3), 0 * u, white(18), steps=1).cautions[0]


class Lag(ti.RecurrentModel):
    def __init__(self):
        super().__init__(1, 1, 1)
        self.pole, self.drive = ti.Bounded(0.5, 0, 1), torch.nn.Parameter(torch.tensor(2e-7))
        self.unused = torch.nn.Parameter(torch.tensor(1.0))

    def step(self, x, u):
        return self.pole * x + self.drive * u, x


def test_a_users_model_gets_the_errors_of_the_same_built_in_one():
    u = 1e6 * white(19)
    y = lfilter([0, 3e-7], [1, -0.7], u) + 0.05 * white(20)
    own, built_in = fit(Lag(), u, y), fit(M.Linear(1, 1), u, y).estimates
    assert own.estimates["pole"].error == pytest.approx(built_in["a1"].error, rel=0.02)
    assert own.estimates["drive"].error == pytest.approx(built_in["b1"].error, rel=0.02)
    assert undetermined(own) == {"unused"}


def test_bands_hold_the_truth_and_new_measurements_95_times_in_100():
    def slow(u, start):
        return lfilter([0, 0.05], [1, -0.95], u, zi=[start])[0] + 3

    truth, measured = [], []
    for seed in range(30):
        u, new = white(seed, 2, 300)
        noise = 0.05 * white(100 + seed, 2, 300)
        model = fit(M.Linear(1, 1), u, slow(u, 0) + noise[0]).model
        y = slow(new, 0.2)
        alone, whole = (band(model, new, (y + noise[1])[:10], noise=x) for x in (False, True))
        truth.append((alone.low < y) & (y < alone.high))
        measured.append((whole.low < y + noise[1]) & (y + noise[1] < whole.high))
    assert 0.9 < np.mean(truth) < 0.985
    assert np.mean(np.array(truth)[:, :20]) > 0.85  # where the first state's error dominates
    assert 0.935 < np.mean(measured) < 0.965


def test_a_loaded_model_keeps_its_errors_and_bands(tmp_path):
    u = white(21)
    result = fit(M.Wiener(), u + 10, plant(u) + 0.1 * white(22))
    result.model.save(tmp_path / "model.pt")
    loaded = ti.load(tmp_path / "model.pt")
    assert estimates(loaded) == result.estimates
    np.testing.assert_array_equal(band(loaded, u + 10), band(result.model, u + 10))
    with pytest.raises(ti.InputError, match="fitted"):
        band(M.Wiener(), u)


class Doubled(torch.autograd.Function):
    """It has a gradient, but no forward derivative."""

    forward = backward = staticmethod(lambda ctx, x: 2 * x)


class Opaque(ti.Model):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, u):
        return Doubled.apply(self.gain * u)


def test_a_model_with_no_jacobian_still_fits_and_has_a_band_of_noise(tmp_path):
    u = white(23)
    result = fit(Opaque(), u, 3 * u + 0.1 * white(24), algo="lbfgs", folder=tmp_path)
    assert not result.estimates
    y, _, high = band(result.model, u)
    np.testing.assert_allclose(high - y, 0.196, rtol=0.05)
    with pytest.raises(ti.InputError, match="no covariance"):
        band(result.model, u, noise=False)
