"""Every model with every general algorithm, from the command line, on its own example plant."""

import json

import pytest

import torchident as ti
from torchident.cli import main
from torchident.cli.train import CONF

MODELS = sorted(path.stem for path in (CONF / "model").glob("*.yaml") if path.stem != "auto")
GENERAL = ["gradient", "lbfgs", "lm", "rls", "pso", "de", "ga"]

# The least free-run fit on test data, in percent. Each plant's noise allows two to five more.
LEAST_FIT = dict.fromkeys(MODELS, 93) | {
    "linear": 87,
    "wiener": 91,
    "hammerstein_wiener": 88,
    "pwa": 83,
}
# Smaller networks and shorter searches than the defaults keep the matrix quick.
OPTIONS = {
    "gru": ["model.hidden=4"],
    "lstm": ["model.hidden=3"],
    "state_space": ["model.na=2", "model.hidden=6"],
    "rnn": ["model.hidden=[6]"],
    "positioner": ["data.samples=6000"],
    "fractional_hammerstein": ["data.samples=400"],
}
SLOW = ["gru", "lstm", "state_space", "rnn", "positioner", "fractional_hammerstein"]
STEPS = {"pso": 3, "de": 3, "ga": 3, "gradient": 30, "lbfgs": 30}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("torchident.training.evidence.draw_all", lambda *_: {})


@pytest.mark.parametrize("algo", GENERAL)
@pytest.mark.parametrize("model", MODELS)
def test_it_fits_its_example_plant(model, algo, tmp_path):
    options = ["data.samples=1000", *OPTIONS.get(model, [])]
    if algo in STEPS and model in SLOW:
        options.append(f"fit.steps={STEPS[algo]}")
    assert (
        main(["train", f"model={model}", f"algo={algo}", *options, f"hydra.run.dir={tmp_path}"])
        == 0
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    (fit,) = [score["fit"] for score in metrics["scores"] if score["split"] == "test"]
    if model == "pwa":  # noise inside its loop moves samples across the jumps: predict one step
        fit = ti.evaluate(ti.load(tmp_path), ti.data.plants.pwa3().test, horizon=1)[0].fit
    assert fit > LEAST_FIT[model]


@pytest.mark.parametrize("algo", ["pso", "de", "ga"])
@pytest.mark.parametrize("model", ["linear", "wiener", "hammerstein"])
def test_a_population_needs_neither_start_nor_polish(model, algo, tmp_path):
    alone = ["fit.start=false", "fit.polish=false", "data.samples=1000"]
    assert (
        main(["train", f"model={model}", f"algo={algo}", *alone, f"hydra.run.dir={tmp_path}"]) == 0
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert list(metrics["costs"]) == ["start", "search", "final"]
    assert metrics["costs"]["start"] > 0.5
    assert metrics["parameter_error"] < 0.05


@pytest.mark.parametrize(
    ("model", "algo"), [("narx", "psoi"), ("rnn", "gi"), ("wiener", "adels_oamrls")]
)
def test_a_papers_algorithm_refuses_other_models(model, algo, tmp_path, capsys):
    assert (
        main(["train", f"model={model}", f"algo={algo}", f"hydra.run.dir={tmp_path / 'run'}"]) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{algo} trains only" in line
    assert "trains with gradient, lbfgs, lm, rls, pso, de, ga" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("optimizer", [ti.optim.RLS, ti.optim.PSOI, ti.optim.GI, ti.optim.OAMRLS])
def test_an_optimizer_class_that_needs_more_than_a_cost_is_refused(optimizer):
    with pytest.raises(ti.InputError, match=f"needs a problem with `{optimizer.needs}`"):
        ti.fit(ti.models.Wiener(), ti.data.plants.wiener(200).train, optimizer)
