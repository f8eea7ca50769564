from collections import defaultdict

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

import torchident as ti
from benchmarks.plants.pwa import agreement
from torchident.data import plants
from torchident.data.plants.piecewise import FOUR, THREE
from torchident.layers.polyhedra import Polyhedra
from torchident.models import PWA


@pytest.fixture(scope="module")
def learned():
    return ti.fit(PWA(1, 1), plants.pwa3().train).model


def test_the_regions_and_their_number_are_learned_and_saved(learned, tmp_path):
    learned.save(tmp_path / "model.pt")
    model, test = ti.load(tmp_path / "model.pt"), plants.pwa3().test[0]
    assert model.n_regions == 3 and model.region_of(test)[0] == -1
    assert agreement(THREE.regions(test), model.region_of(test.u, test.y)) > 0.99
    assert ti.evaluate(model, test, horizon=1)[0].rmse < 0.12


def test_a_linear_plant_gets_one_region():
    assert ti.fit(PWA(), plants.linear(1000, noise=0.0).train).model.n_regions == 1


def test_both_strategies_are_one_estimator():
    record = plants.pwa4(800, sine=True).train[0]
    one, other = (
        ti.fit(PWA(1, 1, regions=FOUR.polyhedra(), identification=way), record, steps=0)
        for way in ("centralised", "distributed")
    )
    assert one.coefficients == pytest.approx(other.coefficients, abs=1e-12)
    np.testing.assert_allclose(list(one.coefficients.values()), FOUR.weights.ravel(), atol=0.15)


@pytest.fixture(scope="module")
def shifted():
    """A clean plant with given regions, measured as 100 + 5 y and 20 + u."""
    record = plants.pwa3(400, noise=0.0).train[0]
    regions = [[[a / 5, b, c + 20 * a + 20 * b] for a, b, c in own] for own in THREE.polyhedra()]
    record = record.replace(u=20 + record.u, y=100 + 5 * record.y)
    return ti.fit(PWA(1, 1, regions=regions), record[1:]).model, record


def test_given_regions_are_in_physical_units_and_run_freely(shifted, tmp_path):
    model, record = shifted
    model.save(tmp_path / "model.pt")
    simulated = ti.load(tmp_path / "model.pt").simulate(record.u[9:60], y_init=record.y[9:20])
    np.testing.assert_allclose(simulated[1:], record.y[10:60], atol=1e-6)


@pytest.mark.parametrize("given", [False, True])
def test_the_printed_equations_predict_as_the_model_does(given, learned, shifted):
    model, record = shifted if given else (learned, plants.pwa3(200).test[0])
    signals, printed = defaultdict(lambda: np.zeros(len(record)), max=max), []
    signals["u"], signals["y"] = record.u[:, 0].copy(), record.y[:, 0].copy()
    for t in range(60):
        signals["t"] = t
        exec("\n".join(model.equations()), {}, signals)
        printed.append(signals["y"][t])
        signals["y"][t], signals["d_y"][t] = record.y[t, 0] - [0, model.calibration.y_offset[0]]
    np.testing.assert_allclose(printed[1:], model.predict(record)[1:60, 0], atol=1e-5)


def test_distances_are_those_of_a_projection():
    rng = np.random.default_rng(0)
    regions = [np.c_[rng.normal(size=(n, 3)), rng.uniform(0, 1, n)] for n in (1, 3, 6)]
    points = 2 * rng.normal(size=(10, 3))
    found = Polyhedra(regions, 3).squared_distances(torch.tensor(points))
    for point, distances in zip(points, found, strict=True):
        for faces, distance in zip(regions, distances, strict=True):
            inside = {"type": "ineq", "fun": lambda v, faces=faces: faces @ np.r_[-v, 1]}
            nearest = minimize(lambda v, p=point: np.sum((v - p) ** 2), point, constraints=inside)
            assert distance == pytest.approx(nearest.fun, abs=1e-4)


@pytest.mark.parametrize("regions", [0, 2.5, "3", [], [[]], [[[1, 2]]], [[[0, 0, 1]]], [[["a"]]]])
def test_bad_regions_are_refused(regions):
    with pytest.raises(ti.InputError, match="region"):
        PWA(1, 1, regions=regions)
