import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.interpolate import BSpline
from scipy.signal import lfilter

import torchident as ti
from torchident.layers import MLP, LinearFilter, Polynomial, Spline
from torchident.layers.stable import free_parameters, stable_polynomial


@settings(max_examples=50, derandomize=True, database=None)
@given(st.lists(st.floats(-2, 2), min_size=1, max_size=6))
def test_any_parameters_give_a_stable_polynomial(free):
    a = stable_polynomial(torch.tensor([free], dtype=torch.float64)).numpy()
    assert np.abs(np.roots([1, *a[0]])).max() < 1
    np.testing.assert_allclose(free_parameters(a), [free], atol=1e-2)


def test_the_filter_equals_scipys():
    rng = np.random.default_rng(0)
    a, b, u = (
        np.array([[-1.2, 0.5], [0.3, 0.1]]),
        rng.normal(size=(2, 3, 4)),
        rng.normal(size=(50, 3)),
    )
    layer = LinearFilter(3, 2, na=2, nb=4, nk=[0, 1, 5])
    layer.set_polynomials(a, b)
    expected = [
        sum(
            lfilter(np.r_[np.zeros(k), b[i, j]], [1, *a[i]], u[:, j])
            for j, k in enumerate([0, 1, 5])
        )
        for i in range(2)
    ]
    np.testing.assert_allclose(layer(torch.tensor(u[None]))[0].detach().T, expected, atol=1e-12)


def test_the_spline_equals_scipys_and_goes_on_straight():
    layer, values = Spline(units=9), np.random.default_rng(0).normal(size=(1, 9))
    layer.set_weights(values)
    layer.span[:] = torch.tensor([[-3], [3]])
    reference, x = BSpline(np.arange(-6.0, 7), values[0], 3), np.linspace(-5, 5, 101)
    inside = x.clip(-3, 3)
    expected = reference(inside) + reference(inside, 1) * (x - inside)
    np.testing.assert_allclose(layer.on_array(x[:, None])[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize(
    "layer", [Polynomial(2, 9), Spline(2, 14), MLP(2, 10)], ids=["polynomial", "spline", "mlp"]
)
def test_a_map_begins_as_the_identity_and_fits_each_channel(layer):
    x = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    np.testing.assert_allclose(layer.on_array(x), x, atol=1e-12)
    y = np.c_[np.sin(2 * x[:, 0]), np.exp(x[:, 1])]
    layer.fit(x, y)
    assert np.std(layer.on_array(x) - y) < 0.02


def test_runge_kutta_has_fourth_order():
    exact = solve_ivp(
        lambda t, x: [x[1], 1 - np.sin(x[0])], (0, 0.5), [1, 0], rtol=1e-13, atol=1e-13
    ).y[:, -1]

    def error(substeps):
        x = torch.tensor([1.0, 0.0], dtype=torch.float64)
        end = ti.runge_kutta(
            lambda x, u: torch.stack([x[1], u - x[0].sin()]), x, 1.0, 0.5, substeps
        )
        return np.linalg.norm(end.numpy() - exact)

    assert error(2) / error(4) == pytest.approx(16, rel=0.1)
