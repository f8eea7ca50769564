"""Stopping, resuming and the run's folder, from Python."""

import errno
import logging
import os
import random
import signal
import time

import numpy as np
import pytest
import torch
from lightning import Callback

import torchident as ti
from torchident.training import checkpoints
from torchident.training.algorithms import ALGORITHMS
from torchident.training.folder import claim
from torchident.training.resuming import resumable

DATA = ti.data.plants.wiener().train[0][:400]
SIGNALS = (signal.SIGINT, signal.SIGTERM)
SHORT = {"generations": 3, "updates": 5, "iterations": 2, "batch": 4, "window": 32}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(
        "torchident.training.fitting.publish", lambda *given: given[-1].writer.close()
    )


class After(Callback):
    def __init__(self, steps, action):
        self.steps, self.action = steps, action

    def on_train_batch_end(self, *_):
        self.steps -= 1
        if self.steps == 0:
            self.action()


def interrupt():
    signal.raise_signal(signal.SIGINT)


def stopped(folder, model=None, algo="pso", **options):
    with pytest.raises(KeyboardInterrupt):
        ti.fit(
            model or ti.models.Wiener(),
            DATA,
            algo,
            folder=folder,
            callbacks=[After(1, interrupt)],
            **options,
        )


def essence(result):
    return repr((result.metrics | {"seconds": 0}, result.history))


@pytest.mark.parametrize(
    ("algo", "form"), [(name, form) for name, forms in ALGORITHMS.items() for form in forms]
)
def test_a_run_stopped_after_every_step_ends_where_it_would_have(algo, form, tmp_path):
    kind = ti.models.Wiener if issubclass(ti.models.Wiener, form.suits) else form.suits[0]
    options = {name: value for name, value in SHORT.items() if name in form.options()}
    data = DATA if kind is not ti.models.FractionalHammerstein else DATA[:100]

    def run(**more):
        return ti.fit(kind(), data, algo, steps=3, **options, **more)

    handlers = list(map(signal.getsignal, SIGNALS))
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            run(folder=tmp_path, resume=True, callbacks=[After(1, interrupt)])
        assert list(map(signal.getsignal, SIGNALS)) == handlers
    assert not (tmp_path / "model.pt").exists()
    assert torch.load(tmp_path / "checkpoint.pt", weights_only=True)["format"] >= 1
    assert essence(run(folder=tmp_path, resume=True)) == essence(run())


def test_resuming_repeats_no_work(tmp_path):
    options, counter = {"steps": 3, "polish": False, "generations": 2}, After(0, None)
    stopped(tmp_path, **options)
    ti.fit(
        ti.models.Wiener(),
        DATA,
        "pso",
        folder=tmp_path,
        resume=True,
        callbacks=[counter],
        **options,
    )
    assert counter.steps == -2


def test_an_average_of_starts_resumes(tmp_path):
    def run(**more):
        return ti.fit(ti.models.RNN(hidden=2), DATA, "lm", average=2, refit=True, steps=2, **more)

    with pytest.raises(KeyboardInterrupt):
        run(folder=tmp_path, callbacks=[After(1, interrupt)])
    resumed = run(folder=tmp_path, resume=True)
    assert isinstance(resumed.model, ti.models.Ensemble)
    assert essence(resumed) == essence(run())


def test_kill_9_at_random_moments_changes_nothing(tmp_path, monkeypatch):
    def run(**more):
        return ti.fit(ti.models.Wiener(), DATA, "gradient", steps=15, batch=4, **more)

    expected = run()
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "_WORK", 0)
    for delay in [0, *np.random.default_rng(0).uniform(0, 0.4, 6)]:
        if (child := os.fork()) == 0:
            try:
                run(folder=tmp_path, resume=True)
            finally:
                os._exit(0)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert essence(run(folder=tmp_path, resume=True)) == essence(expected)
    assert not list(tmp_path.glob(".*"))


def test_a_second_ctrl_c_does_not_wait():
    handlers = list(map(signal.getsignal, SIGNALS))
    twice = After(1, lambda: (interrupt(), interrupt(), pytest.fail("it waited")))
    with pytest.raises(KeyboardInterrupt):
        ti.fit(ti.models.Wiener(), DATA, callbacks=[twice])
    assert list(map(signal.getsignal, SIGNALS)) == handlers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": DATA.replace(y=DATA.y + 1e-9)}, "data has changed"),
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"algo": "de"}, "algo was pso"),
        ({"population": 9}, "population was"),
        ({"model": ti.models.Wiener(na=3)}, "model.na was 2"),
        ({"resume": False}, "earlier run's checkpoint.pt"),
    ],
)
def test_another_run_is_kept_from_the_checkpoint(change, message, tmp_path):
    stopped(tmp_path)
    saved = (tmp_path / "checkpoint.pt").read_bytes()
    same = {"model": ti.models.Wiener(), "data": DATA, "algo": "pso", "resume": True}
    with pytest.raises(ti.InputError, match=message):
        ti.fit(folder=tmp_path, **same | change)
    assert (tmp_path / "checkpoint.pt").read_bytes() == saved


@pytest.mark.parametrize("resume", [False, True])
def test_a_lone_model_is_never_overwritten(resume, tmp_path):
    (tmp_path / "model.pt").write_text("precious")
    with pytest.raises(ti.InputError, match="model"):
        ti.fit(ti.models.Wiener(), DATA, folder=tmp_path, resume=resume)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_folder_in_use_is_refused_before_it_holds_anything(tmp_path):
    with claim(tmp_path), pytest.raises(ti.InputError, match="another run is using"):
        ti.fit(ti.models.Wiener(), DATA, folder=tmp_path, resume=True)


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    def full(descriptor):
        os.ftruncate(descriptor, 100)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*checkpoint.pt"):
        fill = After(1, lambda: patch.setattr(os, "fsync", full))
        ti.fit(ti.models.Wiener(), DATA, folder=tmp_path, callbacks=[fill])
    resumed = ti.fit(ti.models.Wiener(), DATA, folder=tmp_path, resume=True)
    assert essence(resumed) == essence(ti.fit(ti.models.Wiener(), DATA))


def test_a_search_claims_its_folder_first_and_is_not_repeated(tmp_path):
    searches = []

    @resumable
    def search(data, **passed):
        searches.append(winner := ti.fit(ti.models.Wiener(degree=2), data, steps=0).model)
        rows, began = [{"degree": 2}], time.perf_counter() - 100
        return ti.fit(winner, data, "de", steps=2, leaderboard=rows, began=began, **passed)

    with pytest.raises(KeyboardInterrupt):
        search(DATA, folder=tmp_path, callbacks=[After(1, interrupt)])
    with pytest.raises(ti.InputError, match="earlier run"):
        search(DATA, folder=tmp_path)
    result = search(DATA, folder=tmp_path, resume=True)
    assert len(searches) == 1 and result.seconds > 100
    assert essence(result) == essence(search(DATA))


@pytest.mark.parametrize("algo", ["lm", "pso", "gradient"])
def test_a_fit_has_no_side_effects(algo, tmp_path, monkeypatch, capfd):
    def world():
        root = logging.getLogger()
        legacy = np.random.get_state()[1].tobytes()  # noqa: NPY002
        generators = random.getstate(), legacy, torch.get_rng_state().tolist()
        settings = torch.get_default_dtype(), torch.get_num_threads(), dict(os.environ)
        parameters = [p.tolist() for p in model.parameters()]
        return generators, settings, parameters, root.level, root.handlers[:], os.listdir()  # noqa: PTH208

    monkeypatch.chdir(tmp_path)
    model = ti.models.Wiener()
    before = world()
    first, second = (essence(ti.fit(model, DATA, algo, steps=2)) for _ in range(2))
    assert first == second
    assert world() == before
    assert capfd.readouterr() == ("", "")
