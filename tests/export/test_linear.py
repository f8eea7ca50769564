"""Linearisation agrees with systems whose derivatives are known."""

import control
import numpy as np
import pytest
import torch

import torchident as ti
from tests.export.running import Cell, Pendulum, as_if_fitted


@pytest.mark.parametrize(
    ("point", "angle"), [({"u": 4.5}, np.pi / 6), ({"u": 0, "x": [np.pi, 0]}, np.pi)]
)
def test_a_pendulum_held_aside_and_upside_down(point, angle):
    system = ti.export.linearize(Pendulum(), **point)
    known = control.ss([[0, 1], [-9 * np.cos(angle), -0.8]], [[0], [1]], [[1, 0]], 0).sample(0.01)
    for name in "ABCD":
        np.testing.assert_allclose(getattr(system, name), getattr(known, name), atol=1e-8)
    np.testing.assert_allclose(system.operating_point.states, [angle, 0], atol=1e-12)
    assert system.dt == 0.01


def test_gains_are_in_physical_units_and_signals_keep_their_names():
    model = ti.models.Wiener(n_inputs=2, n_outputs=2)
    as_if_fitted(model)
    model.calibration.inputs = ("valve [%]", "pump.speed")
    u = np.array([50.4, 49.2])

    def steady(u):
        return model.simulate(np.tile(u, (300, 1)))[-1]

    system, nonlinear = ti.export.linearize(model, u), ti.export.to_control(model)
    slopes = np.transpose([(steady(u + du) - steady(u - du)) / 2e-4 for du in 1e-4 * np.eye(2)])
    np.testing.assert_allclose(system.dcgain(), slopes, rtol=1e-6)
    point = system.operating_point
    np.testing.assert_allclose(point.outputs, steady(u), rtol=1e-13)
    np.testing.assert_allclose(nonlinear.dynamics(0, point.states, u), point.states, atol=1e-12)
    assert system.input_labels == nonlinear.input_labels == ["valve [%]", "pump_speed"]
    assert system.dt == nonlinear.dt == 0.1


def test_an_unstable_equilibrium_is_found_and_detach_hides_nothing():
    model = Cell(lambda x, u: (2 * x.detach() + u, x**3), n_states=1)
    system = ti.export.linearize(model, u=2)
    assert [system.A.item(), system.C.item()] == pytest.approx([2, 12])


def test_of_two_equilibria_the_one_that_the_model_reaches_is_taken():
    model = Cell(lambda x, u: (x + 0.1 * (x - x**3 + u), x), n_states=1)
    assert ti.export.linearize(model, u=0.1).operating_point.states[0] > 1


@pytest.mark.parametrize(
    ("function", "point", "cause"),
    [
        (lambda x, u: (x + 1e-3 * u, x), {"u": 1}, "no equilibrium"),
        (lambda x, u: (x - torch.sqrt(x) + u, x), {"x": [0]}, "no finite derivative"),
        (lambda x, u: (u, x), {"u": [1, 2]}, "has 1 inputs"),
        (lambda x, u: (u, x), {"x": [np.nan]}, "must be finite"),
    ],
)
def test_a_bad_operating_point_is_refused(function, point, cause):
    with pytest.raises(ti.InputError, match=cause):
        ti.export.linearize(Cell(function, n_states=1), **point)
