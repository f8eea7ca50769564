import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

import torchident as ti
from torchident.data.plants.fractional import fractional
from torchident.models import FractionalHammerstein


@pytest.fixture(scope="module")
def coupled():
    """Two inputs about an operating point, two outputs, two records and missing samples."""
    rng, records = np.random.default_rng(0), []
    for length in (400, 250):
        u = rng.normal(size=(length, 2))
        x1, x2 = u[:, 0] + 0.4 * u[:, 0] ** 2, u[:, 1] - 0.2 * u[:, 1] ** 2
        y = [
            gain * (fractional(x1, [b1], [1, a], 0.7, 0.1) + fractional(x2, [b2], [1, a], 0.7, 0.1))
            for gain, b1, b2, a in [(1, 1, 0.5, 0.8), (1e4, -0.3, 1, 2)]
        ]
        y = np.transpose(y) + np.array([300, 0])
        y[rng.random(y.shape) < 0.05] = np.nan
        records.append(ti.Data(u, y, dt=0.1))
    model = FractionalHammerstein(1, 1, 2, n_inputs=2, n_outputs=2)
    return ti.fit(model, records), records[0]


def test_a_default_fit_recovers_the_example_plant():
    dataset = ti.data.plants.fractional_hammerstein()
    result = ti.fit(FractionalHammerstein(), dataset.train, test=dataset.test, truth=dataset.truth)
    assert result.metrics["parameter_error"] < 0.02
    assert [score.rmse for score in result.scores] == pytest.approx([5e-4] * 3, rel=0.1)


def test_several_channels_are_recovered_in_physical_units(coupled):
    truth = {"order": 0.7, "a1_1": 0.8, "a1_2": 2, "g2_1": 0.4, "g2_2": -0.2, "b0_2_1": -3000}
    assert {name: coupled[0].coefficients[name] for name in truth} == pytest.approx(truth, rel=1e-5)


def test_the_printed_equations_reproduce_the_model(coupled):
    model, record = coupled[0].model, coupled[1][:30]
    names = ["x1", "x2", "y1", "y2", "d_y1", "d_y2"]
    scope = {name: np.zeros(30) for name in names} | {"fractional": fractional}
    scope |= dict(zip(record.inputs, record.u.T, strict=True))
    code = "\n".join(model.equations())
    for t in range(30):
        exec(code, scope | {"t": t})
    printed = np.c_[scope["y1"], scope["y2"]]
    np.testing.assert_allclose(printed, model.simulate(record.u), rtol=1e-5, atol=1e-3)


@torch.no_grad()
def test_the_output_is_the_impulse_response_on_the_mapped_input(coupled):
    model, u = coupled[0].model, torch.tensor(coupled[1].u)
    parts = fftconvolve(model.impulse_response(len(u)), model.map(u)[:, None], axes=0)
    np.testing.assert_allclose(model(u), parts[: len(u)].sum(-1) + model.offset.numpy(), atol=1e-9)


def test_a_saved_model_gives_the_same_output(coupled, tmp_path):
    model, u = coupled[0].model, coupled[1].u
    model.save(tmp_path / "model.pt")
    np.testing.assert_array_equal(ti.load(tmp_path / "model.pt").simulate(u), model.simulate(u))


def test_coloured_noise_is_recovered():
    rng = np.random.default_rng(1)
    u, v = rng.normal(size=(2, 1500))
    y = fractional(u, [2], [1, 3], 0.6, 1) + 0.02 * np.convolve(v, [1, 0.7])[:-1]
    found = ti.fit(FractionalHammerstein(1, 1, 1, noise_ma=1), ti.Data(u, y)).coefficients
    assert (found["c1"], found["order"]) == pytest.approx((0.7, 0.6), abs=0.05)


def test_case_18_a_million_samples_take_linear_memory():
    model = FractionalHammerstein()

    def run(length):
        """The bytes that torch allocates in all, and the last output."""
        u = torch.ones(length, 1, dtype=torch.float64)
        with torch.no_grad(), torch.profiler.profile(profile_memory=True) as profile:
            y = model(u)
        return sum(max(e.self_cpu_memory_usage, 0) for e in profile.events()), y[-1].item()

    (short, early), (long, late) = run(10**5), run(10**6)
    assert short < long < min(11 * short, 1e9)
    gain = model.filter.polynomials()[1][0, 0, 0].item()
    assert (gain - early) / (gain - late) == pytest.approx(10**0.5, rel=0.01)  # a tail of t^-0.5


@pytest.mark.parametrize("algo", ["gradient", "lbfgs", "lm", "rls", "pso", "de", "ga", "adels"])
def test_every_general_algorithm_trains_it_without_a_start(algo):
    u = np.random.default_rng(2).normal(size=150)
    record = ti.Data(u, fractional(u + 0.3 * u**2, [2], [1, 1.5], 0.4, 1))
    steps = 15 if algo in ("lbfgs", "lm", "rls") else 3
    options = {"start": False, "polish": False, "steps": steps, "validation": None}
    costs = ti.fit(FractionalHammerstein(1, 1, 2), record, algo, **options).costs
    assert costs["final"] < 0.01 < 0.2 < costs["start"]
