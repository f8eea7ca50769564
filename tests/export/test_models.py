"""Every export of every family reproduces `simulate`."""

import numpy as np
import onnx
import pytest
import torch

import torchident as ti
from tests.export.running import RUNS, Cell, Pendulum, as_if_fitted, assert_exports_give, run_c
from torchident import models
from torchident.layers.base import assign

MAPS = ["polynomial", "spline", "mlp"]
BLOCKS = ["Wiener", "Hammerstein", "HammersteinWiener", "WienerHammerstein"]
APART = ["Ensemble", "FractionalHammerstein", "Positioner", "Tanks"]  # with other constructors
CASES = [
    *[(name, {"nonlinearity": kind, "units": 5}) for name in BLOCKS for kind in MAPS],
    *[(name, {}) for name in models.__all__ if name not in BLOCKS + APART],
    ("Linear", {"integrators": 1, "noise_ma": 2}),
    ("StateSpace", {"nonlinearity": "polynomial"}),
    ("Volterra", {"memory": 2, "max_terms": None}),
    ("PWA", {"regions": 3}),
    ("Oscillator", {"damper": 4, "nonlinearity": "spline", "hysteresis": True}),
]


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_family_with_several_channels_delays_and_offsets(name, options, tmp_path):
    delays = {} if name in ("GRU", "LSTM") else {"nk": [0, 1, 7]}
    model = getattr(models, name)(n_inputs=3, n_outputs=2, **delays, **options)
    u = as_if_fitted(model)
    expected = model.simulate(u)
    assert np.ptp(expected, axis=0).min() > 1e-3
    assert_exports_give(expected, model, u, tmp_path)


@pytest.mark.parametrize("delay", [0, 1, 7])
def test_a_pure_delay_is_not_off_by_one(delay, tmp_path):
    model = models.Linear(na=0, nb=1, nk=delay)
    assign(model.filter.taps, 2.0)
    u = np.arange(1.0, 13)[:, None]
    assert_exports_give(2 * np.maximum(u - delay, 0), model, u, tmp_path)
    z = np.exp(0.3j)
    assert ti.export.linearize(model)(z) == pytest.approx(2 * z**-delay)


def test_an_ensemble(tmp_path):
    members = [models.Wiener(), models.RNN()]
    u, _ = map(as_if_fitted, members)
    expected = np.mean([member.simulate(u) for member in members], axis=0)
    assert_exports_give(expected, models.Ensemble(members), u, tmp_path)


def test_a_median(tmp_path):
    members = [models.Wiener(), models.RNN(), models.Linear()]
    u, *_ = map(as_if_fitted, members)
    expected = np.median([member.simulate(u) for member in members], axis=0)
    assert_exports_give(expected, models.Ensemble(members, median=True), u, tmp_path)


def test_a_physical_model(tmp_path):
    model, u = Pendulum(), 20 * np.sin(np.arange(200.0) / 30)[:, None]
    assert_exports_give(model.simulate(u), model, u, tmp_path)


@pytest.mark.parametrize(
    "function",
    [lambda x, u: (x, u), lambda x, u: (x + 1, x[..., :1]), lambda x, u: (0 * x, 0 * u + 3)],
    ids=["no use of the state", "no use of the input", "constants"],
)
def test_a_step_that_ignores_its_arguments(function, tmp_path):
    model, u = Cell(function, n_states=2), np.arange(4.0)[:, None]
    assert_exports_give(model.simulate(u), model, u, tmp_path)


def test_constants_near_zero_and_one_keep_their_digits(tmp_path):
    def function(x, u, w):
        v = torch.cat([u * (1 + 1e-8), (u * 1e-60 + 1e-55) * 1e55], -1)
        return x, (v @ w * 0.1 + u) / (1 - 1e-8)

    model = Cell(function, weights=[torch.ones(2, 1)])
    u = np.arange(4.0)[:, None]
    assert_exports_give(model.simulate(u), model, u, tmp_path, atol=1e-13)


def test_a_wide_network_stays_compact(tmp_path):
    model = models.RNN(hidden=[600, 20])
    u = as_if_fitted(model, length=5)
    np.testing.assert_allclose(run_c(model, u, tmp_path, "-O2"), model.simulate(u), 0, 1e-9)
    assert (tmp_path / "plant.c").read_text().split("plant_step")[1].count("\n") < 50
    assert len(onnx.load(ti.export.to_onnx(model, tmp_path / "plant.onnx")).graph.node) < 50


def test_single_precision_uses_no_double(tmp_path):
    model = models.LSTM()
    u = as_if_fitted(model)
    y = run_c(model, u, tmp_path, "-Wdouble-promotion", "-Wconversion", precision="single")
    np.testing.assert_allclose(y, model.simulate(u), rtol=1e-6)


@pytest.mark.parametrize("run", RUNS.values())
def test_what_cannot_be_exported_is_refused_with_the_cause(run, tmp_path):
    class Whole(ti.Model):
        def forward(self, u):
            return u.cumsum(-2)

    calls = iter(range(2, 9))
    causes = {
        "no state": Whole(),
        "reads a tensor's value": Cell(lambda x, u: (x, u if u.sum() > 0 else -u)),
        "lgamma": Cell(lambda x, u: (x, u.lgamma())),
        "state of its own": Cell(lambda x, u: (x, u * next(calls))),
    }
    for cause, model in causes.items():
        with pytest.raises(ti.InputError, match=cause):
            run(model, np.ones((2, 1)), tmp_path)
    assert not list(tmp_path.iterdir())
