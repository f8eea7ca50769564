import io
import json

import numpy as np
import pytest
import torch

import torchident as ti
from benchmarks.plants import fractional as fractional_benchmark
from benchmarks.plants import hammerstein, wiener
from benchmarks.plants.recovery import Example, cost_ratio
from torchident.cli import main
from torchident.data.dataset import Dataset
from torchident.data.plants.fractional import fractional
from torchident.errors import InputError
from torchident.models import FractionalHammerstein, Wiener
from torchident.optim.gi import GI
from torchident.optim.psoi import PSOI
from torchident.training.algorithms import resolve
from torchident.training.auxiliary import FractionalRegression, WienerRegression
from torchident.training.objective import Objective
from torchident.training.settings import Settings


def objective_of(model, records):
    records = [model.calibration.scale(record) for record in records]
    return Objective(model, records, Settings(focus="simulation", initial_state="zero"))


def first_order(samples=300):
    u = np.random.default_rng(0).normal(size=samples)
    return ti.Data(u, fractional(u + 0.3 * u**2, [2], [1, 1.5], 0.4, 1))


class Fixed:
    """A regression with no hidden signals."""

    rows = np.random.default_rng(0).normal(size=(40, 3)) * [1, 2, 0.5]
    y = rows @ [0.5, -0.3, 0.8] + 0.1

    def loss(self, theta):
        return np.square(self.y - self.rows @ theta).sum()

    def coefficients(self, theta):
        return theta[None]

    def point(self, coefficients):
        return coefficients[0]

    def moments(self, coefficients):
        return (self.rows.T @ self.rows)[None], (self.y @ self.rows)[None]


@pytest.mark.parametrize("kind", [GI, PSOI])
def test_without_hidden_signals_both_reach_least_squares(kind):
    optimizer = kind([torch.zeros(3, dtype=torch.float64)], problem=Fixed())
    for _ in range(100):
        optimizer.step()
    assert optimizer.stop_reason == "The parameters no longer change."
    np.testing.assert_allclose(optimizer.best, np.linalg.lstsq(Fixed.rows, Fixed.y)[0], atol=1e-4)


def test_an_iteration_of_gi_is_the_papers_formula():
    optimizer = GI([torch.zeros(3, dtype=torch.float64)], problem=Fixed(), rate=1.5, iterations=1)
    optimizer.step()
    mu = 1.5 / np.linalg.norm(Fixed.rows, 2) ** 2
    np.testing.assert_allclose(optimizer.best, mu * Fixed.rows.T @ Fixed.y)


@pytest.mark.parametrize("algo", ["gi", "psoi"])
def test_the_wiener_papers_algorithms_recover_a_plant_from_zero(algo):
    dataset = wiener.mild(seed=0)
    result = ti.fit(Wiener(noise_ma=1), dataset.train, algo, truth=dataset.truth, steps=30)
    assert result.costs["start"] >= 1
    assert result.metrics["parameter_error"] < 0.08
    assert set(result.evaluations) == {"loss"}


def test_the_wiener_regression_gives_the_objectives_cost():
    rng = np.random.default_rng(0)
    model = Wiener(2, 2, [0, 3], noise_ma=1, noise_ar=2, n_inputs=2, n_outputs=2)
    model.map.linear *= 1.7
    records = [ti.Data(*rng.normal(size=(2, length, 2))) for length in (60, 4)]
    objective = objective_of(model, records)
    regression, theta = WienerRegression(objective), rng.normal(0, 0.3, len(objective.start))
    c = regression.coefficients(theta)
    np.testing.assert_allclose(regression.point(c), theta, atol=1e-12)
    gram, moment = regression.moments(c)
    squares = np.einsum("oi,oij,oj", c, gram, c) - 2 * np.vdot(c, moment)
    squares += sum(np.square(record.y).sum() for record in records)
    assert squares / objective.count == pytest.approx(objective.loss(theta))


def test_the_fractional_regression_gives_the_objectives_residuals():
    rng = np.random.default_rng(0)
    model = FractionalHammerstein(2, 2, n_inputs=2, n_outputs=2)
    objective = objective_of(model, [ti.Data(*rng.normal(size=(2, n, 2))) for n in (50, 20)])
    theta = objective.start + rng.normal(0, 0.1, len(objective.start))
    regression = FractionalRegression(objective)
    c, rows, y = regression.regression(theta)
    errors = y.T - np.einsum("otk,ok->to", rows, c)
    np.testing.assert_allclose(errors, np.concatenate(objective.residuals(theta)), atol=1e-7)
    np.testing.assert_allclose(regression.point(c, theta), theta, atol=1e-9)


def test_oamrls_improves_on_adels_and_recovers_a_plant():
    truth = {"g2": 0.3, "a1": 1.5, "b0": 2, "order": 0.4}
    options = {"search_steps": 2, "steps": 8, "truth": truth}
    result = ti.fit(FractionalHammerstein(1, 1, 2), first_order(), "adels_oamrls", **options)
    assert result.costs["oamrls"] < 0.2 * result.costs["search"]
    assert result.metrics["parameter_error"] < 0.1
    assert "jacobian" not in result.evaluations


@pytest.mark.parametrize("algo", ["gi", "psoi", "adels_oamrls"])
def test_a_resumed_run_goes_on_bit_for_bit(algo):
    model = FractionalHammerstein(1, 1, 2) if algo == "adels_oamrls" else Wiener(noise_ma=1)
    objective = objective_of(model, [first_order(80)])

    def build():
        stages = resolve(algo, model)[1].stages(objective, 3, {"iterations": 4})
        return stages[-1].build(torch.tensor(objective.start))

    first, second, file = build(), build(), io.BytesIO()
    first.step()
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    before = first.best_loss
    assert [first.step() for _ in range(4)] == [second.step() for _ in range(4)]
    np.testing.assert_array_equal(first.best, second.best)
    assert before > first.best_loss == objective.loss(first.best)


@pytest.mark.parametrize(
    ("model", "algo", "options", "cause"),
    [
        (ti.models.Hammerstein(), "psoi", {}, "only Wiener .* trains with .*lm"),
        (FractionalHammerstein(), "gi", {}, "only Wiener .* adels_oamrls"),
        (Wiener(), "adels_oamrls", {}, "only FractionalHammerstein .* psoi, gi"),
        (Wiener(nonlinearity="spline", units=4), "gi", {}, "polynomial"),
        (Wiener(noise_ma=1), "gi", {"rate": 2.5}, "rate"),
        (Wiener(noise_ma=1), "psoi", {"regularization": 0.1}, "regularization"),
    ],
)
def test_what_does_not_suit_is_refused(model, algo, options, cause):
    with pytest.raises(InputError, match=cause):
        ti.fit(model, first_order(), algo, **options)


@pytest.mark.parametrize(
    ("arguments", "algo", "least_fit"),
    [
        (["experiment=wiener_paper", "fit.steps=20"], "psoi", 80),
        (["experiment=fractional_paper", "algo.search_steps=2", "fit.steps=2"], "adels_oamrls", 80),
        (["experiment=rnn_paper", "model.hidden=6", "fit.steps=10"], "lm", 90),
    ],
)
def test_each_papers_experiment_runs(arguments, algo, least_fit, tmp_path):
    assert main(["train", *arguments, "+data.samples=800", f"hydra.run.dir={tmp_path}/run"]) == 0
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["algo"] == algo
    assert metrics["scores"][-1]["fit"] > least_fit


@pytest.mark.parametrize(
    "example",
    [wiener.EXAMPLE, hammerstein.EXAMPLE, hammerstein.SANDWICH, fractional_benchmark.EXAMPLE],
)
def test_the_benchmarks_true_systems_explain_the_clean_plants(example):
    dataset = example.plant(samples=200, noise=0)
    u, y = dataset.train[0].u[:, 0], dataset.train[0].y[:, 0]
    np.testing.assert_allclose(example.innovations(u, y, **dataset.truth), 0, atol=1e-12)


def test_the_benchmarks_cost_is_the_objectives():
    record = wiener.EXAMPLE.plant(samples=500).train[0]
    result = ti.fit(Wiener(noise_ma=1), record, initial_state="zero")
    found = result.coefficients
    y = record.y[:, 0] - found.pop("g0")
    assert cost_ratio(result, record, wiener.innovations(record.u[:, 0], y, **found)) == (
        pytest.approx(1, rel=1e-9)
    )


def test_the_benchmarks_bound_is_the_textbooks_for_a_gain():
    def plant(**options):
        u = np.random.default_rng(0).choice([-1.0, 1.0], 1000)
        return Dataset([ti.Data(u, 2 * u)], [], truth={"b": 2})

    example = Example(plant, Wiener, lambda u, y, b: y - b * u, noise=0.1)
    assert example.variances(plant()) == pytest.approx([0.1**2 / 800] * 2, rel=0.01)
