import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.signal import lfilter

import torchident as ti
from torchident.models import NARX, Linear, StateSpace, Wiener
from torchident.training.objective import Objective
from torchident.training.settings import Settings


def records(n_inputs=1, n_outputs=1):
    rng, made = np.random.default_rng(0), []
    for length in (40, 63):
        y = rng.standard_normal((length, n_outputs))
        y[[7, 20], 0] = np.nan
        made.append(ti.Data(rng.standard_normal((length, n_inputs)), y))
    return made


def test_the_cost_is_the_mean_square_prediction_error():
    u, y = np.random.default_rng(0).standard_normal((2, 200))
    model = Linear(1, 1, noise_ma=1, noise_ar=1)
    model.filter.set_polynomials([[-0.8]], [[[0.5]]])
    with torch.no_grad():
        model.noise.ma.fill_(np.arctanh(0.4))
        model.noise.ar.fill_(np.arctanh(-0.6))
    objective = Objective(model, [ti.Data(u, y)], Settings(initial_state="zero"))
    e = lfilter([1, -0.6], [1, 0.4], y - lfilter([0, 0.5], [1, -0.8], u))
    assert objective.loss(objective.start) == pytest.approx(np.mean(e**2), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (Wiener(noise_ma=1, noise_ar=2, n_inputs=2, n_outputs=2), {}),
        (Wiener(nonlinearity="spline", units=5), {"shooting": 25}),
        (NARX(degree=2), {"focus": "prediction"}),
        (StateSpace(2, hidden=3), {"shooting": 30, "initial_state": "zero"}),
        (ti.models.Positioner(), {}),
    ],
)
def test_every_view_of_the_cost_agrees(model, settings):
    model.dt = 1e-3
    objective = Objective(
        model, records(model.n_inputs, model.n_outputs), Settings(**settings), 0.01
    )
    theta = objective.start + 0.1 * np.random.default_rng(1).standard_normal(len(objective.start))
    loss, gradient = objective.gradient(theta)
    equations = objective.normal_equations(theta)
    assert [loss, equations.loss] == pytest.approx([objective.loss(theta)] * 2, rel=1e-12)
    assert objective.losses(np.stack([theta * 0.5, theta]))[1] == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(2 * equations.gradient, gradient, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(
        gradient, approx_fprime(theta, objective.loss), rtol=1e-4, atol=1e-5 * loss
    )


def test_the_hessian_is_exact_where_the_cost_is_quadratic():
    objective = Objective(Linear(0, 3), records(), Settings(), 0.01)
    move = np.random.default_rng(1).standard_normal(len(objective.start))
    loss, gradient, hessian = objective.normal_equations(objective.start)
    expected = loss + 2 * gradient @ move + move @ hessian @ move
    assert objective.loss(objective.start + move) == pytest.approx(expected, rel=1e-10)


class Logistic(ti.RecurrentModel):
    def __init__(self):
        super().__init__(n_states=1)
        self.rate = ti.Bounded(3.4, 3, 4)

    def step(self, x, u):
        return self.rate * x * (1 - x) + 0.01 * u, x

    def guess_state(self, u, y):
        return y[0].clip(0.01, 0.99)


def test_multiple_shooting_fits_a_chaotic_system():
    u, y = np.random.default_rng(0).uniform(-1, 1, 400), np.full(400, 0.3)
    for t in range(399):
        y[t + 1] = 3.8 * y[t] * (1 - y[t]) + 0.01 * u[t]
    result = ti.fit(Logistic(), ti.Data(u, y), shooting=2, validation=None)
    assert result.coefficients["rate"] == pytest.approx(3.8, abs=1e-6)


def test_an_integrator_is_recovered_with_its_drift():
    u = np.random.default_rng(0).standard_normal(2000)
    y = lfilter([0, 0.2], np.convolve([1, -1], [1, -0.7]), u + 0.05)
    found = ti.fit(Linear(1, 1, integrators=1), ti.Data(u, y)).coefficients
    assert found == pytest.approx({"a1": -0.7, "b1": 0.2, "drift1": 0.01}, abs=1e-6)


@pytest.mark.parametrize("kind", [ti.models.Hammerstein, ti.models.WienerHammerstein])
def test_an_integrator_behind_a_map(kind):
    def plant(u):
        x = u if kind is ti.models.Hammerstein else lfilter([0.5], [1, -0.5], u)
        return lfilter([0, 0.2], np.convolve([1, -1], [1, -0.7]), x + 0.3 * x**2)

    u, fresh = np.random.default_rng(0).standard_normal((2, 1000))
    model = ti.fit(kind(1, 1, degree=2, integrators=1), ti.Data(u, plant(u))).model
    np.testing.assert_allclose(model.simulate(fresh, plant(fresh)[:20]), plant(fresh), atol=1e-4)


def test_a_model_with_nothing_to_train_is_refused():
    fixed = type("Fixed", (ti.RecurrentModel,), {"step": lambda self, x, u: (x, u)})()
    with pytest.raises(ti.InputError, match="no parameter to train"):
        ti.fit(fixed, records())
