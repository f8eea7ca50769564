"""Simulating and predicting: the faults that users report of other tools."""

import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import torchident as ti
from torchident.data import plants
from torchident.models import NARX, RNN, Linear, StateSpace, Wiener

QUICK = {"steps": 5}


def first_order(pole, gain):
    model = NARX(na=1, nb=1, degree=1)
    model.polynomial.set_terms([[0], [1]], [[pole, gain]])
    return model


def test_a_one_step_score_is_never_taken_for_a_free_run():
    u = np.repeat([1.0, -1.0] * 10, 200)
    data = ti.Data(u, lfilter([0, 0.01], [1, -0.99], u))
    repeats_last_output = first_order(1.0, 0.0)
    (ahead,) = ti.evaluate(repeats_last_output, data, horizon=1)
    (free,) = ti.evaluate(repeats_last_output, data, warmup=0)
    assert (ahead.horizon, free.horizon) == ("1-step", "free run")
    assert ahead.fit == pytest.approx(98, abs=0.5)
    assert free.fit == pytest.approx(0, abs=1)
    scores = ti.fit(Linear(1, 1), data).scores
    assert [(s.split, s.horizon) for s in scores] == [
        ("train", "free run"),
        ("validation", "free run"),
    ]


def test_a_divergence_is_named_with_its_sample_and_its_cause():
    u, y = np.random.default_rng(0).uniform(-0.1, 0.1, 1000), np.zeros(1000)
    for t in range(1, 1000):
        y[t] = 0.5 * y[t - 1] + 0.3 * y[t - 1] ** 2 + u[t - 1]
    model = ti.fit(NARX(na=1, nb=1, degree=2), ti.Data(u, y)).model
    level, sample = 0.0, 0
    while level < np.inf:
        level, sample = 0.5 * level + 0.3 * level * level + 1, sample + 1
    with pytest.raises(
        ti.DivergenceError, match=f"at sample {sample}; u leaves the training range"
    ):
        model.simulate(np.ones(100))
    (score,) = ti.evaluate(model, ti.Data(np.ones(100), np.zeros(100)), warmup=0)
    assert score.rmse == np.inf
    assert f"diverged at sample {sample}" in score.note


@pytest.mark.parametrize("kind", [Linear, Wiener, NARX, RNN, StateSpace])
def test_only_the_warm_up_outputs_matter_and_they_are_not_scored(kind):
    dataset = plants.linear(samples=600, noise=0.01)
    model, test = ti.fit(kind(), dataset.train, **QUICK).model, dataset.test[0]
    assert np.std(model.simulate(test.u) - test.y) < 0.05

    later = test[100:]
    simulated = model.simulate(later.u, y_init=later.y[:20])
    assert simulated.shape == later.y.shape
    junk = later.replace(y=np.r_[later.y[:20], np.full((len(later) - 20, 1), 1e3)])
    (score,) = ti.evaluate(model, junk, warmup=20)
    assert score.samples == len(later) - 20
    assert score.rmse == pytest.approx(np.sqrt(np.mean((simulated[20:] - 1e3) ** 2)), rel=1e-12)


@pytest.mark.parametrize("horizon", [1, 2, 5, 22, 100])
def test_k_step_predictions_equal_a_hand_recursion(horizon):
    u, y = np.random.default_rng(0).integers(-30000, 30000, (2, 23)).astype(np.int16)
    expected = []
    for t in range(23):
        level = float(y[t - horizon]) if t >= horizon else 0.0
        for s in range(max(t - horizon, 0), t):
            level = 0.8 * level + 0.5 * float(u[s])
        expected.append(level)
    predicted = first_order(0.8, 0.5).predict(u, y, horizon=horizon)
    assert predicted.dtype == np.float64
    np.testing.assert_allclose(predicted, expected, rtol=1e-12)
    if horizon == 100:
        np.testing.assert_array_equal(predicted, first_order(0.8, 0.5).simulate(u))


class Doubling(ti.Model):
    def forward(self, u):
        return 2 * u


class DoublingStep(ti.RecurrentModel):
    def step(self, x, u):
        return x, 2 * u


@pytest.mark.parametrize("kind", [Doubling, DoublingStep])
@pytest.mark.parametrize("horizon", [1, 3])
def test_a_noise_model_predicts_the_residual(kind, horizon):
    model = kind(noise_ar=1)
    with torch.no_grad():
        model.noise.ar.fill_(np.arctanh(-0.7))
    u, w = np.random.default_rng(0).standard_normal((2, 30))
    expected = 2 * u + 0.7**horizon * np.r_[np.zeros(horizon), w[:-horizon]]
    np.testing.assert_allclose(model.predict(u, 2 * u + w, horizon), expected, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        ti.models.Linear(1, 1, n_inputs=20),
        ti.models.Hammerstein(1, 1, degree=2, n_inputs=20),
        ti.models.Hysteresis(na=1, nb=1, plays=1, degree=1, n_inputs=20),
        ti.models.StateSpace(1, nonlinearity="none", n_inputs=20),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_stretch_with_fewer_samples_than_channels_is_not_taken_for_transposed(model):
    u = np.random.default_rng(0).standard_normal((600, 20))
    y = lfilter([0, 1], [1, -0.5], u.sum(axis=1))
    gapped = u.copy()
    gapped[[200, 218]] = np.nan
    fitted = ti.fit(model, ti.Data(gapped, y), warmup=5, steps=2).model
    np.testing.assert_allclose(fitted.simulate(u[:10], y[:3])[3:, 0], y[3:10], atol=1e-3)
    assert len(ti.Data(u, y)[:3]) == 3


def test_shapes_never_broadcast_silently():
    u = np.random.default_rng(0).standard_normal(500)
    model = DoublingStep()
    for given in (u, u[:, None]):
        assert model.simulate(given).shape == given.shape
        assert ti.evaluate(model, ti.Data(given, 2 * u[:, None]))[0].rmse == 0
    with pytest.raises(ti.InputError, match=r"shape \(2, 500\), but time comes first"):
        ti.Data(np.stack([u, u]), u)
    with pytest.raises(ti.InputError, match="u has 500 samples but y has 499"):
        ti.Data(u, u[1:])
    with pytest.raises(ti.InputError, match="u has 500 samples but y has 499"):
        model.predict(u, u[1:])
    with pytest.raises(ti.InputError, match=r"takes \(time, 1\)"):
        model.simulate(np.c_[u, u])


def run_equations(lines, u):
    signals = defaultdict(lambda: defaultdict(float), volts=defaultdict(float, enumerate(u)))
    code = compile("\n".join(lines), "equations", "exec")
    for t in range(len(u)):
        signals.update(t=t, tanh=np.tanh, abs=abs, min=min, max=max)
        exec(code, {}, signals)
    return np.array([signals["speed"][t] for t in range(len(u))])


def offset_data():
    record = plants.hammerstein_wiener(samples=800).train[0]
    return ti.Data(
        3 * record.u + 100, 1e-3 * record.y - 40, 0.02, inputs=["volts"], outputs=["speed"]
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("Linear", "Wiener", "Hammerstein", "HammersteinWiener", "NARX")],
        ("Linear", {"na": 1, "nb": 3, "nk": 2}),
        ("Wiener", {"nonlinearity": "mlp", "units": 3}),
        ("WienerHammerstein", {"branches": 2}),
        ("Volterra", {"memory": 3}),
        ("Hysteresis", {}),
        ("Oscillator", {}),
        ("Oscillator", {"na": 1, "damper": 2, "drive": 2, "spring": 1, "hysteresis": True}),
        ("Oscillator", {"spring": 0, "measures": "speed", "friction": False}),
        ("Oscillator", {"spring": 1, "measures": "speed", "nk": 0}),
        ("Oscillator", {"nb": 2, "nk": 0}),
    ],
)
def test_the_printed_equations_reproduce_the_model(name, options):
    data = offset_data()
    model = ti.fit(getattr(ti.models, name)(**options), data, **QUICK).model
    printed = run_equations(model.equations(), data.u[:, 0])
    np.testing.assert_allclose(printed[200:], model.simulate(data)[200:, 0], rtol=0, atol=1e-7)


def test_a_saved_model_is_the_same_in_a_new_process(tmp_path):
    data = offset_data()
    model = ti.fit(Wiener(noise_ma=1), data).model
    model.save(tmp_path / "model.pt")
    np.save(tmp_path / "u.npy", data.u)
    script = (
        "import sys, numpy as np, torchident as ti; model = ti.load('model.pt');"
        "np.save('y.npy', model.simulate(np.load('u.npy')));"
        "print(model.dt, model.inputs, model.outputs, {'lightning', 'hydra'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("0.02 ('volts',) ('speed',) set()\n", "")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), model.simulate(data))
