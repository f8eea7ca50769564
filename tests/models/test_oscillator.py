import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.signal import lsim

import torchident as ti
from torchident.data import plants
from torchident.estimate.motion import widths
from torchident.estimate.stretches import Stretch
from torchident.layers.base import assign
from torchident.layers.body import Body
from torchident.models import Oscillator


def test_it_reports_the_constants_in_physical_units():
    plant = plants.oscillator()
    record = plant.train[0]
    found = ti.fit(Oscillator(), record.replace(u=7 * record.u, y=1e3 * record.y)).coefficients
    in_millimetres = plant.truth | {"spring_g3": 200e-6, "coulomb": 4e3}
    assert {name: found[name] for name in plant.truth} == pytest.approx(in_millimetres, rel=0.03)
    assert found["b1"] == pytest.approx(40e3 / 7, rel=0.03)


def test_a_free_mass_with_sharp_friction_is_fitted_down_to_the_noise():
    result = ti.fit(Oscillator(spring=0), plants.positioner(noise=1e-5).train)
    assert result.scores[-1].rmse < 2e-5  # the warm-up's noise leaves an error in the speed
    assert result.coefficients["coulomb"] == pytest.approx(15 / 80, rel=0.01)


def test_a_measured_speed_gives_the_same_constants():
    plant = plants.oscillator(noise=0)
    record, noise = plant.train[0], np.random.default_rng(0).normal(0, 0.02, (3999, 1))
    speeds = ti.Data(record.u[1:], np.diff(record.y, axis=0) / record.dt + noise, record.dt)
    found = ti.fit(Oscillator(nb=2, measures="speed"), speeds)
    assert found.scores[-1].rmse < 0.025
    assert found.coefficients["damping"] == pytest.approx(3, rel=0.05)


def test_two_masses_are_coupled_by_matrices():
    K, C = np.array([[30.0, -10], [-20, 20]]), np.array([[1.0, -0.4], [-0.8, 2]])
    A = np.block([[np.zeros((2, 2)), np.eye(2)], [-K, -C]])
    u = ti.data.random_steps(4000, hold=60, channels=2)
    system = A, np.eye(4, 2, -2), np.eye(2, 4), np.zeros((2, 2))
    y = lsim(system, u, np.arange(4000) * 0.005, interp=False)[1] * [1, 50]
    y[::41, 0] = np.nan
    model = Oscillator(spring=1, friction=False, n_inputs=2, n_outputs=2)
    found = ti.fit(model, ti.Data(u, y, 0.005)).coefficients
    stiffness = [[found[f"stiffness_{i}_{j}"] for j in (1, 2)] for i in (1, 2)]
    np.testing.assert_allclose(stiffness, K * [[1, 1 / 50], [50, 1]], rtol=0.01)


def test_it_finds_a_bouc_wen_spring():
    dt, u = 0.01, 40 * ti.data.multisine(3000, 0.01, band=(0.1, 2))

    def rates(t, state):
        x, v, z = state
        return v, u[int(t / dt), 0] - 20 * x - v - 30 * z, v - 3 * abs(v) * z + v * abs(z)

    times = np.arange(3000) * dt
    y = solve_ivp(rates, times[[0, -1]], [0, 0, 0], t_eval=times, max_step=dt, rtol=1e-5).y[0]
    found = ti.fit(Oscillator(spring=1, friction=False, hysteresis=True), ti.Data(u, y, dt))
    truth = {"stiffness": 20, "hysteresis": 30, "beta": 3, "gamma": -1}
    assert {name: found.coefficients[name] for name in truth} == pytest.approx(truth, rel=0.1)


@torch.no_grad()
def test_friction_never_turns_a_mass_round():
    body = Body(1, 0, 1, "polynomial", True, False, "speed").double()
    for name, value in {"C": 0.0, "coulomb": 50.0, "grip": 1.0}.items():
        assign(getattr(body, name), value)
    speeds = torch.logspace(-6, 3, 50, dtype=torch.float64)[:, None]
    after = body.advance(speeds, 0 * speeds)
    assert ((after > -1e-15) & (after < speeds)).all()


@torch.no_grad()
def test_beyond_the_data_only_the_straight_part_of_a_spline_spring_grows():
    body = Body(1, 5, 1, "spline", False, False, "position").double()
    body.spring.set_weights(np.array([[9.0, 1, 0, 0, -1, -9]]))
    forces = body.elastic(torch.tensor([[-50.0], [-40], [40], [50]], dtype=torch.float64))
    np.testing.assert_allclose(forces.diff(dim=0)[::2], 10 * body.K.item())


def test_more_noise_asks_for_more_smoothing():
    clean = plants.oscillator(noise=0).train[0]
    noise = np.random.default_rng(0).standard_normal(clean.y.shape)
    first = [widths([Stretch(clean.u, clean.y + s * noise)], "position")[0] for s in (0, 1e-3, 0.1)]
    assert first[0] < first[1] < first[2]


@pytest.mark.parametrize(
    "options", [{"spring": -1}, {"damper": 0}, {"drive": 1.5}, {"measures": "jerk"}], ids=str
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ti.InputError, match=next(iter(options))):
        Oscillator(**options)
