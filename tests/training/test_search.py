import json

import numpy as np
import pytest
from scipy.signal import lfilter

import torchident as ti
from torchident.cli import main
from torchident.data import plants
from torchident.estimate.saturation import sensor_limits
from torchident.layers.base import assign
from torchident.models.calibration import Calibration
from torchident.training import affordability, searching, structures
from torchident.training.leaderboard import Entry, ranked
from torchident.training.race import Effort, draw_starts
from torchident.training.structures import LADDERS, Hints, Structure


@pytest.fixture
def block_families(monkeypatch):
    """A search among fewer families, which ends by itself and not by the clock."""
    few = (ti.models.Linear, ti.models.Wiener, ti.models.Hammerstein)
    monkeypatch.setattr(
        searching,
        "openings",
        lambda hints: [s for s in structures.openings(hints) if s.family in few],
    )
    monkeypatch.setattr(searching, "_STALE", 1)


@pytest.mark.usefixtures("block_families")
def test_it_finds_the_family_the_order_and_the_delay():
    u, noise = np.random.default_rng(0).standard_normal((2, 1500))
    x = lfilter([0, 0, 0, 0, 0.4, 0.3], [1, -1.1, 0.6], u)
    result = ti.search(ti.Data(u, x + 0.4 * x**2 + 0.05 * noise), budget=600)
    assert result.leaderboard[0]["model"] == "Wiener"
    assert [result.model.arguments[name] for name in ("na", "nb", "nk", "degree")] == [2, 2, 4, 2]
    assert result.scores[-1].rmse == pytest.approx(0.05, rel=0.1)


@pytest.mark.usefixtures("block_families")
def test_from_the_command_line_it_prints_the_leaderboard_and_saves_a_run(tmp_path, capsys):
    assert (
        main(
            [
                "train",
                "model=auto",
                "model.budget=600",
                "data.samples=800",
                f"hydra.run.dir={tmp_path}",
            ]
        )
        == 0
    )
    assert "validation error" in capsys.readouterr().out
    assert (
        json.loads((tmp_path / "metrics.json").read_text())["leaderboard"][0]["model"]
        == "Hammerstein"
    )
    assert ti.evaluate(ti.load(tmp_path), plants.hammerstein().test)[0].rmse < 0.11
    assert (tmp_path / "report.html").exists()


def test_every_family_enters_with_several_channels_and_missing_outputs(monkeypatch):
    monkeypatch.setattr(searching.Frontier, "_neighbours", lambda self, count: [])
    rng = np.random.default_rng(0)
    u = rng.standard_normal((400, 2))
    y = np.tanh(
        lfilter([0, 0.5], [1, -0.7], u @ [[1, 0.3], [-0.4, 0.8]], axis=0)
    ) + 0.01 * rng.standard_normal((400, 2))
    y[::37, 0] = np.nan
    result = ti.search(ti.Data(u, y), budget=600)
    assert {row["model"] for row in result.leaderboard} >= {family.__name__ for family in LADDERS}
    assert min(score.fit for score in result.scores) > 95


def test_a_spent_budget_still_gives_a_model():
    result = ti.search(plants.linear(samples=500).train, budget=0.1)
    assert min(score.fit for score in result.scores) > 85


def test_a_refit_that_is_too_late_is_left_out_and_not_claimed():
    data = plants.wiener(samples=500).train
    for model, more in [(ti.models.Wiener(), {}), (ti.models.RNN(hidden=2), {"average": 2})]:
        plain = ti.fit(model, data, "lm", steps=2, **more)
        late = ti.fit(model, data, "lm", steps=2, refit=True, deadline=0.0, **more)
        assert late.scores == plain.scores
        assert not any("refitted" in note for note in late.notes)


def test_past_the_deadline_one_start_is_drawn():
    records, model = plants.hammerstein(samples=500).train, ti.models.HammersteinWiener()
    model.calibration = Calibration.of(records, scaled=True)
    scaled, rng = [model.calibration.scale(r) for r in records], np.random.default_rng(0)
    assert len(draw_starts(model, scaled, 1, rng)) > 1
    assert len(draw_starts(model, scaled, 1, rng, Effort(deadline=0.0))) == 1


@pytest.mark.usefixtures("block_families")
def test_a_model_too_large_for_all_the_data_is_trained_on_an_excerpt(monkeypatch):
    monkeypatch.setattr(affordability, "_MOST_WORK", 3e4)
    u, noise = np.random.default_rng(0).standard_normal((2, 4000))
    y = lfilter([0, 0.4, 0.3], [1, -1.1, 0.6], u) + 0.05 * noise
    result = ti.search(ti.Data(u, y), budget=600)
    assert result.scores[-1].rmse == pytest.approx(0.05, rel=0.1)
    assert not any("refitted" in note for note in result.notes)


def test_a_polynomial_is_refused_for_its_candidates_and_not_only_its_size():
    lags = {"na": 4, "nb": 7, "degree": 3}
    assert affordability.affordable(ti.models.NARX(**lags), 40_000, wide=False)
    wide = ti.models.NARX(**lags, n_inputs=4, n_outputs=4)
    assert not affordability.affordable(wide, 40_000, wide=True)
    assert affordability.affordable(wide, 1000, wide=True)


def test_with_many_channels_a_network_has_a_state_for_each_output():
    opened = structures.openings(Hints(order=2, delays=(1, 1, 1), n_outputs=5, saturates=False))
    assert {structure.family for structure in opened} == set(LADDERS)
    assert min(s.options["na"] for s in opened if s.family is ti.models.StateSpace) >= 5


def test_every_rung_builds_a_model():
    hints = Hints(order=2, delays=(3, 0), n_outputs=2, saturates=True)
    for family, ladders in LADDERS.items():
        for name, rungs in ladders.items():
            built = [Structure.near(family, hints, **{name: rung}).build() for rung in rungs]
            assert {type(model) for model in built} == {family}


def test_the_simpler_of_two_near_equals_ranks_first_and_a_divergence_last():
    entries = [
        Entry(ti.models.Linear(1, 1), "diverges", 0.01, np.inf),
        Entry(ti.models.Linear(2, 2), "poor", 0.2, 0.2),
        Entry(ti.models.Linear(4, 4), "best", 0.1, 0.1),
        Entry(ti.models.Linear(3, 3), "near", 0.101, 0.101),
    ]
    assert [entry.label for entry in ranked(entries)] == ["near", "best", "poor", "diverges"]


def test_an_average_is_the_mean_of_its_members_and_survives_saving(tmp_path):
    dataset = plants.pendulum(samples=300)
    model = ti.fit(ti.models.StateSpace(2, hidden=3), dataset.train, average=3, refit=True).model
    test = dataset.test[0][20:]
    members = [member.simulate(test, test.y[:20]) for member in model.members]
    assert np.ptp(members, axis=0).max() > 1e-4
    model.save(tmp_path / "model.pt")
    np.testing.assert_allclose(
        ti.load(tmp_path).simulate(test, test.y[:20]), np.mean(members, axis=0), atol=1e-12
    )


@pytest.mark.parametrize("count", [2, 3, 6, 7])
def test_a_median_is_numpys_and_outlives_a_member_that_diverges(count, tmp_path):
    members = [ti.models.StateSpace(1, nonlinearity="none") for _ in range(count)]
    for member, gain in zip(members, np.random.default_rng(0).normal(size=count), strict=True):
        assign(member.AB, [[-0.3, gain]])
        member.calibration.error = np.ones(1)
    u = np.sin(np.arange(2000.0))
    runs = [member.simulate(u) for member in members]
    ti.models.Ensemble(members, median=True).save(tmp_path / "model.pt")
    median = ti.load(tmp_path)
    np.testing.assert_allclose(median.simulate(u), np.median(runs, axis=0), atol=1e-12)

    assign(median.members[0].AB, [[-4.0, 1.0]])
    if count > 2:
        assert np.abs(median.simulate(u)).max() <= np.abs(runs).max()
    else:
        with pytest.raises(ti.DivergenceError):
            median.simulate(u)


def test_saturation_is_told_from_quantisation():
    y = np.random.default_rng(0).standard_normal(2000)
    low, high = sensor_limits(np.c_[y, y.clip(max=1.5), y.round(), y.round(1).clip(min=-1)])
    assert low.tolist() == [-np.inf, -np.inf, -np.inf, -1]
    assert high.tolist() == [np.inf, 1.5, np.inf, np.inf]
