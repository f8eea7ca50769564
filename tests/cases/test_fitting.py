"""Fitting: the faults that users report of other tools."""

import logging
import random
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from threadpoolctl import threadpool_info

import torchident as ti
from torchident.data import plants
from torchident.estimate.delay import estimate_delay
from torchident.models import NARX, Hammerstein, Linear, StateSpace, Wiener

GENERAL = ["gradient", "lbfgs", "lm", "rls", "pso", "de", "ga"]


def white(samples, seed=0, *channels):
    return np.random.default_rng(seed).standard_normal((samples, *channels))


def from_level(pole, u, level):
    return lfilter([0, 1 - pole], [1, -pole], u, zi=[level])[0]


@pytest.mark.parametrize("algo", GENERAL)
@pytest.mark.parametrize("model", [Linear(1, 1), NARX(1, 1, degree=1)], ids=["linear", "narx"])
def test_a_record_that_starts_far_from_rest(model, algo):
    u = 20 + white(200)
    y = from_level(0.98, u, 50)
    result = ti.fit(model, ti.Data(u, y), algo)
    found = result.coefficients
    assert found.get("y[t-1]", -found.get("a1", 0)) == pytest.approx(0.98, abs=1e-3)
    np.testing.assert_allclose(result.model.simulate(u, x0=result.initial_states[0]), y, atol=1e-2)
    np.testing.assert_allclose(result.model.simulate(u, y_init=y[:10]), y, atol=1e-2)


def three_experiments():
    inputs = [white(length, length) for length in (50, 80, 120)]
    return [ti.Data(u, from_level(0.9, u, y0)) for u, y0 in zip(inputs, (10, -10, 0), strict=True)]


@pytest.mark.parametrize(
    ("order", "algo"),
    [*[(order, "lm") for order in permutations(range(3))], *[((0, 1, 2), a) for a in GENERAL]],
)
def test_experiments_keep_their_own_states(order, algo):
    records = [three_experiments()[i] for i in order]
    result = ti.fit(Linear(1, 1), records, algo)
    found = [result.coefficients[name] for name in ("a1", "b1")]
    np.testing.assert_allclose(found, [-0.9, 0.1], atol=1e-6)
    assert len([score for score in result.scores if score.split == "train"]) == 3
    for record, state in zip(records, result.initial_states, strict=True):
        np.testing.assert_allclose(result.model.simulate(record, x0=state), record.y, atol=1e-4)


def test_unequal_sample_times_are_refused():
    first, second, _ = three_experiments()
    with pytest.raises(ti.InputError, match="sample times differ"):
        ti.fit(Linear(), [first, second.replace(dt=2)])


@pytest.mark.parametrize(
    "model", [Linear(3, 3), NARX(3, 3, degree=1), StateSpace(3, nonlinearity="none")]
)
@pytest.mark.parametrize("blank", ["y", "u"])
def test_missing_samples(model, blank):
    u, fresh = white(1000), white(300, 1)
    system = [0, 0.5, 0.3, -0.2], [1, -0.9, 0.5, -0.2]
    y = lfilter(*system, u)
    if blank == "y":
        y[np.random.default_rng(2).permutation(1000)[:50]] = np.nan
    else:
        u[400:410] = np.nan
    result = ti.fit(model, ti.Data(u, y))
    np.testing.assert_allclose(result.model.simulate(fresh), lfilter(*system, fresh), atol=1e-6)
    said = {
        "y": "50 missing output values are masked",
        "u": "missing at 10 samples, so it is split into 2",
    }
    assert any(said[blank] in note for note in result.notes)
    assert (sum(score.missing for score in result.scores) > 0) == (blank == "y")


@pytest.mark.parametrize("delay", [0, 1, 7])
@pytest.mark.parametrize(("b", "a"), [([2.0], [1.0]), ([1.0, -0.5, 0.8, 0.3], [1.0, -0.6])])
def test_nk_is_the_first_sample_that_responds(b, a, delay):
    u, b_delayed = white(600), np.r_[np.zeros(delay), b]
    data, pulse = ti.Data(u, lfilter(b_delayed, a, u)), np.eye(20)[0]
    assert estimate_delay([data]) == (delay,)
    for kind in (Linear, Wiener, Hammerstein, NARX):
        model = ti.fit(kind(na=len(a) - 1, nb=len(b), nk=delay), data).model
        np.testing.assert_allclose(model.simulate(pulse), lfilter(b_delayed, a, pulse), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda **n: Linear(2, 2, **n),
        lambda **n: NARX(1, 1, degree=1, **n),
        lambda **n: StateSpace(2, nonlinearity="none", **n),
    ],
)
def test_channels_of_very_different_size_go_by_name(make):
    u, y = white(1500, 0, 5), np.zeros((1500, 2))
    coupling, drive = np.array([[0.6, 0.3], [-0.4, 0.5]]), white(2, 1, 5)
    for t in range(1, 1500):
        y[t] = coupling @ y[t - 1] + drive @ u[t - 1]
    y = (y + 0.01 * white(1500, 2, 2)) * [1e3, 1e-3]
    data = ti.Data(u, y, inputs=list("abcde"), outputs=["big", "small"])
    shuffled = data[1000:].select(list("dbeac"), ["small", "big"])
    result = ti.fit(
        make(n_inputs=5, n_outputs=2),
        [data[:500], data[500:1000].select(list("edcba"), ["small", "big"])],
        test=shuffled,
    )
    scores = {score.output: score.rmse for score in result.scores if score.split == "test"}
    assert scores == pytest.approx({"big": 10, "small": 1e-5}, rel=0.15)
    np.testing.assert_array_equal(result.model.simulate(shuffled), result.model.simulate(u[1000:]))


@pytest.mark.parametrize(
    ("kind", "algo"), [(Wiener, "lm"), (Wiener, "pso"), (Hammerstein, "lm"), (Linear, "lbfgs")]
)
def test_units_do_not_change_the_fit(kind, algo):
    (record,) = plants.wiener(samples=1000).train
    usual = ti.fit(kind(), record, algo).model.simulate(record.u)
    extreme = ti.Data(record.u * 1e-9, record.y + 1e5)
    np.testing.assert_allclose(
        ti.fit(kind(), extreme, algo).model.simulate(extreme.u) - 1e5, usual, atol=1e-3
    )


def test_six_slow_poles_give_a_bounded_response():
    model = Linear(na=6, nb=1)
    model.filter.set_polynomials(np.poly([0.99] * 6)[None, 1:], [[[0.01**6]]])
    step = model.simulate(np.ones(100_000))
    assert np.abs(step).max() < 1.2
    assert step[-1] == pytest.approx(
        1, abs=0.2
    )  # A(1) is 1e-12, so its coefficients' rounding shows


class Explosive(ti.RecurrentModel):
    def __init__(self, low):
        super().__init__(n_states=1)
        self.pole = ti.Bounded(15.0, low, 20)

    def step(self, x, u):
        return self.pole * x + u, x


@pytest.mark.parametrize("algo", ["pso", "de", "ga"])
def test_a_population_meets_infinite_costs(algo):
    u = white(2000)
    data = ti.Data(u, lfilter([0, 1], [1, -0.5], u))
    result = ti.fit(Explosive(low=-1), data, algo, polish=False)
    assert result.coefficients["pole"] == pytest.approx(0.5, abs=1e-3)
    costs = [row["cost"] for row in result.history]
    assert costs == sorted(costs, reverse=True)
    with pytest.raises(ti.DivergenceError, match="no finite candidate"):
        ti.fit(Explosive(low=3), data, algo)


def global_state():
    root = logging.getLogger()
    return (
        random.getstate(),
        np.random.get_state()[1].tobytes(),  # noqa: NPY002
        torch.get_rng_state().numpy().tobytes(),
        torch.get_default_dtype(),
        torch.get_num_threads(),
        [library["num_threads"] for library in threadpool_info()],
        (root.level, list(root.handlers)),
    )


@pytest.mark.parametrize(
    ("name", "algo"), [*[("Wiener", algo) for algo in GENERAL], ("GRU", "lm"), ("RNN", "gradient")]
)
def test_a_fit_has_no_side_effects(name, algo, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (record,) = plants.wiener(samples=400).train
    u, y = record.u.copy(), record.y.copy()
    u.flags.writeable = y.flags.writeable = False
    fit, before = ti.fit, global_state()
    model = getattr(ti.models, name)()
    first, second = (fit(model, ti.Data(u, y), algo, seed=3, steps=3) for _ in range(2))
    assert first.coefficients == second.coefficients
    assert global_state() == before
    assert not model.fitted
    assert not list(tmp_path.iterdir())
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("kind", [Linear, Wiener, NARX, StateSpace, ti.models.WienerHammerstein])
def test_an_output_that_never_moves(kind):
    model = ti.fit(kind(), ti.Data(white(200), np.full(200, 3.0)), steps=3).model
    np.testing.assert_allclose(model.simulate(white(50, 1)), 3, atol=1e-6)


@pytest.mark.parametrize("model", [Linear(), StateSpace(2, hidden=3)])
def test_outputs_that_begin_long_after_the_inputs(model):
    plant = plants.linear(samples=600, noise=0.01)
    y = plant.train[0].y.copy()
    y[:200] = np.nan
    assert ti.fit(model, plant.train[0].replace(y=y), test=plant.test).scores[-1].rmse < 0.015
