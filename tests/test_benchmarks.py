import sys
import time

import numpy as np
import pytest

import torchident as ti
from benchmarks import accuracy, tables
from benchmarks.peers import recipes
from benchmarks.peers.estimators import WIENER, wiener_cost
from benchmarks.processes import ROOT, call, timed
from benchmarks.scaling import table as scaling
from benchmarks.scaling.isolation import Outcome, forked
from benchmarks.scaling.jobs import ALGORITHMS, MODELS, Cell
from benchmarks.speed import table as speed
from benchmarks.speed.comparison import Check, Comparison, agree
from torchident.data.dataset import Dataset

linux = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


@linux
def test_a_table_replaces_only_the_rows_that_were_measured(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- speed -->\n<!-- /speed -->\nafter\n")
    first = tables.Table("speed", ["Job", "Time"], 1, page)
    first.add("a", "1")
    first.add("b", "2")
    tables.Table("speed", ["Job", "Time"], 1, page).add("a", "3")
    assert page.read_text() == (
        "before\n<!-- speed -->\n| Job | Time |\n|---|---|\n| a | 3 |\n| b | 2 |\n\n"
        f"Measured on {tables.machine()}.\n<!-- /speed -->\nafter\n"
    )
    with pytest.raises(ti.InputError, match="<!-- accuracy -->"):
        tables.Table("accuracy", ["Job"], 1, page)


def test_the_score_leaves_out_the_warm_up_and_counts_divergence_as_infinite():
    data = Dataset([], [ti.Data(np.zeros(4), np.zeros((4, 2)))], warmup=2)
    run = np.array([[np.nan, 0], [9, 0], [1, 0], [7, np.nan]])
    assert accuracy.errors(data, [run]).tolist() == [5, np.inf]


def test_a_peer_sees_no_test_output_after_the_warm_up(monkeypatch):
    def hold(u, y):
        return lambda u, y_init: np.repeat(y_init[-1:], len(u), axis=0)

    monkeypatch.setitem(recipes.RECIPES, "hold", (hold, "math"))
    monkeypatch.setattr(
        accuracy, "call", lambda _, f, y_init, **rest: f(y_init=np.array(y_init), **rest)
    )
    data = ti.data.plants.linear(400)
    _, (run,) = accuracy.fit_peer("", data, "hold", {})
    np.testing.assert_allclose(run, np.full((200, 1), data.test[0].y[49]))


def test_the_swarms_cost_is_the_noise_variance_at_the_true_parameters():
    plant = ti.data.plants.wiener(noise=0.1)
    theta = [plant.truth.get(name, 0) for name in WIENER]
    cost = wiener_cost(theta, plant.train[0].u[:, 0], plant.train[0].y[:, 0])
    assert cost == pytest.approx(0.01, rel=0.1)


@linux
def test_a_failure_in_another_process_is_raised_with_its_cause():
    with pytest.raises(RuntimeError, match="KeyError: 'nobody'"):
        call(sys.executable, recipes.identify, peer="nobody", u=[0], y=[0], y_init=[])


def test_the_first_call_is_timed_only_if_it_is_the_only_one(monkeypatch):
    ticks = iter([0, 1, 0, 5, 0, 3, 0, 7])
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    assert [timed(str, 2)[0], timed(str, 0)[0]] == [3, 7]


@pytest.mark.parametrize(
    ("goals", "ours", "expected"),
    [
        ((2, 4, False), 6, "neither"),
        ((2, 4, False), 4, "Must"),
        ((2, 4, False), 2, "Aim"),
        ((2, 1.5, True), 21, "neither"),
        ((2, 1.5, True), 18, "Must"),
        ((2, 1.5, True), 12, "Aim"),
    ],
)
def test_a_goal_is_reached_only_by_the_same_result(goals, ours, expected):
    row = speed.Row("job", "peer", None, *goals)
    assert speed.reached(row, Comparison(ours, 10, "s", Check(True, ""))) == expected
    for wrong in (1.001, np.nan):
        unequal = Comparison(ours, 10, "s", agree("values", [1, wrong], [1, 1]))
        assert speed.reached(row, unequal) == "check failed"


@linux
def test_a_cell_ends_done_over_or_failed(tmp_path):
    done = forked(lambda: lambda: b"x" * 50_000_000, tmp_path, 60)
    assert done.status == "done"
    assert done.megabytes > 50
    assert forked(lambda: lambda: time.sleep(60), tmp_path, 0.05) == Outcome("over", 0.05)
    assert forked(lambda: lambda: 1 / 0, tmp_path, 60).status.startswith("ZeroDivisionError")


def test_the_default_cells_hold_every_model_with_every_algorithm():
    families = {path.stem for path in (ROOT / "conf" / "model").glob("*.yaml")} - {"auto"}
    assert set(MODELS) == families
    pairs = {(cell.model, cell.job) for cell in scaling.grid() if scaling.informative(cell)}
    assert pairs >= {(model, algo) for model in families for algo in ALGORITHMS}


@linux
def test_saved_cells_come_back_with_the_newest_outcome(tmp_path, capsys):
    path, cell = tmp_path / "cells.csv", Cell("rnn", "pso", 500, 1, "python", "warm")
    scaling.save(path, 7, cell, Outcome("InputError: a, b"))
    scaling.save(path, 7, cell, Outcome("done", 1.5, 400))
    scaling.save(path, 7, cell._replace(job="de"), Outcome("over", 15))
    seed, results = scaling.load(path)
    assert (seed, results[cell]) == (7, Outcome("done", 1.5, 400))
    scaling.report(results, None)
    assert "| rnn | slowest other algorithm |  | de: over 15 s |" in capsys.readouterr().out
