import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import torchident as ti
from torchident.data import plants
from torchident.data.plants.piecewise import FOUR, THREE
from torchident.models import PWA, FractionalHammerstein, Linear, Volterra, Wiener


def values(model):
    return np.array([value.item() for value in model.coefficients().values()])


def test_one_pass_over_a_volterra_series_is_the_ridge_solution():
    record = plants.wiener(300).train[0]
    options = {"validation": None, "start": False, "regularization": 0.05, "covariance": 1e12}
    model = ti.fit(Volterra(1, 3, max_terms=None), record, "rls", **options).model
    u, y = record.u[:, 0] / record.u.std(), record.y[2:, 0] / record.y.std()
    rows = np.c_[np.ones(298), u[2:], u[1:-1], u[:-2]]
    ridge = np.linalg.solve(rows.T @ rows + 0.05 * 298 * np.eye(4), y @ rows)
    np.testing.assert_allclose(model.polynomial.weight.detach()[0], ridge, rtol=1e-8)


def test_one_pass_over_given_regions_is_each_regions_own_least_squares():
    record = plants.pwa3(600).train[0]
    model = PWA(1, 1, regions=THREE.polyhedra())
    result = ti.fit(model, record, "rls", validation=None, start=False)
    z, labels = np.c_[record.y[:-1], record.u[:-1], np.ones(599)], THREE.regions(record)[1:]
    own = [np.linalg.lstsq(z[labels == i], record.y[1:, 0][labels == i])[0] for i in range(3)]
    np.testing.assert_allclose(values(result.model), np.ravel(own), atol=1e-6)


def test_the_dead_zone_is_in_physical_units():
    record, model = plants.pwa4(2000).train[0], PWA(1, 1, regions=FOUR.polyhedra())
    options = {"validation": None, "start": False}
    near = ti.fit(model, record, "rls", dead_zone=0.174, **options).model
    np.testing.assert_allclose(values(near), FOUR.weights.ravel(), atol=0.06)
    assert not values(ti.fit(model, record, "rls", dead_zone=10.0, **options).model).any()


def test_passes_reach_the_least_prediction_error_of_a_wiener_model():
    data = plants.wiener(2000)
    recursive, batch = (ti.fit(Wiener(noise_ma=1), data.train, algo) for algo in ("rls", "lm"))
    assert recursive.costs["final"] < 1.002 * batch.costs["final"] < 0.9 * recursive.costs["start"]


def test_a_sequence_model_trains_by_blocks():
    data = plants.fractional_hammerstein(600)
    result = ti.fit(FractionalHammerstein(), data.train, "rls", test=data.test, steps=3)
    assert result.costs["final"] < result.costs["start"] and result.scores[-1].fit > 95


def test_each_record_gets_its_own_first_state():
    rng, records = np.random.default_rng(0), []
    for first in (10, -10, 0):
        u = rng.normal(size=80)
        records.append(ti.Data(u, lfilter([0, 0.1], [1, -0.9], u, zi=[first])[0]))
    result = ti.fit(Linear(1, 1), records, "rls", validation=None, start=False)
    assert result.coefficients["a1"] == pytest.approx(-0.9, abs=1e-6)


class Lag(ti.RecurrentModel):
    def __init__(self):
        super().__init__(n_states=1)
        self.pole, self.gain = ti.Bounded(0.3, 0, 0.95), ti.Bounded(1e3, 0, 1.5e3)

    def step(self, x, u):
        return self.pole * x + self.gain * u, x


def test_physical_parameters_keep_to_their_bounds():
    u = np.random.default_rng(0).normal(size=500)
    model = ti.fit(Lag(), ti.Data(u, lfilter([0, 2e3], [1, -0.7], u)), "rls").model
    assert torch.isclose(model.gain, torch.tensor(1.5e3).double()) and 0.7 < model.pole < 0.85
