"""`gradient` on batches of windows, on a device and on several ranks."""

import inspect
import os

import numpy as np
import pytest
import torch
from lightning import Callback
from scipy.signal import lfilter

import torchident as ti
from torchident.models.loops import Loops, Predictor
from torchident.scan.eager import EagerCell
from torchident.training import minibatches
from torchident.training.minibatches import Windows
from torchident.training.objective import Objective
from torchident.training.settings import Settings

DATA = ti.data.plants.wiener().train[0]
NEED_MORE = {"Ensemble", *[name for name in ti.models.__all__ if name.endswith("Model")]}


@pytest.fixture(scope="module")
def objective():
    """Records of unequal length, one shorter than a window, with missing outputs."""
    model = ti.fit(ti.models.Wiener(), DATA[:1000], "lm").model
    y = DATA.y.copy()
    y[::7] = np.nan
    whole = model.calibration.scale(DATA.replace(y=y))
    return Objective(model, [whole[:1111], whole[2000:2030], whole[3000:3400]], Settings())


def test_all_windows_together_give_the_whole_loss_and_gradient(objective, monkeypatch):
    monkeypatch.setattr(minibatches, "_CHUNK", 300)
    theta, windows = objective.start * 0.97, Windows(objective, 256)
    windows.refresh(theta)
    sums = windows.sums(theta, np.arange(len(windows)), objective.cell) / objective.count
    loss, gradient = objective.gradient(theta)
    assert len(windows) > 5
    assert sums[0] == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(sums[1:], gradient, atol=1e-6 * np.abs(gradient).max())


def test_a_long_record_trains_a_network_in_batches(monkeypatch):
    monkeypatch.setattr(Objective, "gradient", None)
    data = ti.data.plants.wiener(samples=40_000).train[0]
    result = ti.fit(ti.models.GRU(hidden=4), data, "gradient", steps=60)
    assert result.costs["final"] < result.costs["start"] / 10
    assert result.scores[-1].fit > 85


@pytest.mark.parametrize(("pole", "lengths"), [(0.5, [160]), (0.99, [640, 1280]), (0.99999, [])])
def test_windows_grow_with_the_memory_until_they_are_whole_records(pole, lengths, monkeypatch):
    u, spans, sums = np.random.default_rng(0).normal(size=20_000), set(), Windows.sums
    monkeypatch.setattr(Windows, "sums", lambda w, *given: spans.add(w.span) or sums(w, *given))
    data = ti.Data(u, lfilter([0, 1], [1, -pole], u))
    ti.fit(ti.models.Linear(1, 1), data, "gradient", steps=1, updates=1)
    assert spans <= set(lengths) and bool(spans) == bool(lengths)


def test_refit_trains_on_everything_and_keeps_the_earlier_validation_score():
    plain, refitted = (ti.fit(ti.models.Wiener(), DATA[:500], refit=x) for x in (False, True))
    assert refitted.scores[1] == plain.scores[1] and plain.scores[1].split == "validation"
    assert refitted.scores[0].samples == 450 > plain.scores[0].samples
    assert refitted.scores[0].rmse < ti.evaluate(plain.model, DATA[:500])[0].rmse
    assert "from before" in refitted.notes[-1]


class Elsewhere(Callback):
    """Any device but "cpu" gets torch's loop, as a GPU does. "cpu:0" is one that exists."""

    def __init__(self, device):
        self.device = device

    def on_train_batch_start(self, trainer, module, *_):
        module.place(self.device)


@pytest.mark.parametrize(
    ("algo", "method", "options"),
    [
        ("gradient", "linearize", {"batch": 4, "window": 16, "updates": 4}),
        ("pso", "losses", {"generations": 2, "population": 8, "polish": False, "start": False}),
    ],
)
def test_a_device_gets_the_wide_work_and_agrees_with_the_cpu(algo, method, options, monkeypatch):
    def run(*callbacks):
        return ti.fit(ti.models.Wiener(), DATA[:120], algo, steps=1, callbacks=callbacks, **options)

    calls, original = [], getattr(EagerCell, method)
    monkeypatch.setattr(EagerCell, method, lambda *given: calls.append(1) or original(*given))
    compiled = run()
    assert not calls
    eager = run(Elsewhere("cpu:0"))
    assert calls
    assert eager.history[-1] == pytest.approx(compiled.history[-1], rel=1e-8)


@pytest.mark.parametrize("name", sorted(set(ti.models.__all__) - NEED_MORE))
def test_every_model_runs_wholly_on_a_device(name, monkeypatch):
    """torch refuses to mix the meta device with a tensor that was left on the CPU."""
    kind, devices = getattr(ti.models, name), []
    model = kind(
        **{"noise_ma": 1} if "noise_ma" in inspect.signature(kind.__init__).parameters else {}
    )

    def leave(tensor):
        devices.append(tensor.device.type)
        return np.zeros(tensor.shape)

    monkeypatch.setattr("torchident.scan.eager._array", leave)
    loops = Loops(Predictor(model, np.ones(1), feedback=False), "meta")
    run, pull = loops.cell.linearize(loops.p, np.zeros((2, loops.n_states)), np.ones((2, 2, 3)))
    assert pull(run.y, run.final).parameters.shape == loops.p.shape
    assert set(devices) == {"meta"}


class Weights(Callback):
    def __init__(self, folder):
        self.folder = folder

    def on_train_end(self, trainer, module):
        np.save(self.folder / f"rank{trainer.global_rank}.npy", module.algorithms[0].point)


def test_two_ranks_end_with_equal_weights_and_the_result_of_one(tmp_path, capfd):
    def run(**more):
        model = ti.models.RNN(hidden=6)
        return ti.fit(model, DATA, "gradient", steps=3, updates=20, batch=16, **more)

    alone, environment = run(), dict(os.environ)
    shared = run(trainer={"devices": 2}, folder=tmp_path / "run", callbacks=[Weights(tmp_path)])
    np.testing.assert_array_equal(*[np.load(tmp_path / f"rank{rank}.npy") for rank in (0, 1)])
    assert shared.costs["final"] < shared.costs["start"]
    assert shared.coefficients == pytest.approx(alone.coefficients, rel=1e-8)
    np.testing.assert_array_equal(
        ti.load(tmp_path / "run").simulate(DATA), shared.model.simulate(DATA)
    )
    assert capfd.readouterr() == ("", "")
    assert dict(os.environ) == environment


def test_an_exception_in_a_rank_reaches_the_caller():
    class Broken(Callback):
        def on_train_batch_end(self, trainer, *_):
            if trainer.global_rank == 1:
                raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        ti.fit(ti.models.Wiener(), DATA, "gradient", trainer={"devices": 2}, callbacks=[Broken()])


@pytest.mark.parametrize(
    ("algo", "trainer", "message"),
    [
        ("pso", {"devices": 2}, "would drift apart"),
        ("lm", {"devices": 2}, "would drift apart"),
        ("lm", {"accelerator": "gpu"}, "runs on the CPU"),
        ("gradient", {"accelerator": "gpu"}, "finds no CUDA GPU"),
        ("gradient", {"device": 2}, "did you mean devices"),
        ("gradient", {"devices": 0}, "at least 1"),
    ],
)
def test_an_impossible_placement_is_refused(algo, trainer, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(ti.InputError, match=message):
        ti.fit(ti.models.Wiener(), DATA, algo, trainer=trainer)
