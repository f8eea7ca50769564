"""`torchident train`: faults, names, sweeps and users' own code."""

import json
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import torchident as ti
from torchident.cli import main
from torchident.training.module import Identification

QUICK = ["data.samples=400", "fit.steps=3"]
RIG = ["data=file", "data.path=rig.txt", "data.inputs=[u]", "data.outputs=[y]"]
MINE = """
import torch, torchident as ti

class Lag(ti.RecurrentModel):
    def __init__(self, broken=False, pole=0.5, squash=torch.tanh):
        super().__init__(1, 1, 1)
        self.a, self.broken = torch.nn.Parameter(torch.tensor([pole, torch.rand(())])), broken

    def step(self, x, u):
        if self.broken:
            raise ZeroDivisionError("my own")
        return self.a[0] * x + self.a[1] * u, x

class Mine(ti.optim.LBFGS):
    pass

def choose(data, *, degree=1, seed=0, **passed):
    model = ti.models.Wiener(degree=degree)
    return ti.fit(model, data, seed=seed, leaderboard=[{"n": 1}], **passed)
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(
        "torchident.training.fitting.publish", lambda *given: given[-1].writer.close()
    )
    yield
    sys.modules.pop("own_code", None)


@pytest.fixture
def own():
    """A project with its module beside its folder of configs."""
    files = {
        "own_code.py": MINE,
        "conf/model/mine.yaml": "_target_: own_code.Lag",
        "conf/model/wiener.yaml": "_target_: own_code.Lag",
        "conf/model/chosen.yaml": "_target_: own_code.choose",
        "conf/algo/mine.yaml": "_target_: own_code.Mine",
    }
    for name, text in files.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(text)
    return ["--config-dir", "project/conf", "data=wiener_plant", *QUICK]


def train(*words):
    return main(["train", *words])


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text()) | {"seconds": 0}


def signalled(patch, number):
    step = Identification._step
    patch.setattr(Identification, "_step", lambda self: (signal.raise_signal(number), step(self)))


def write_rig(path, header):
    record = ti.data.plants.wiener(samples=400).train[0]
    np.savetxt(
        path,
        np.c_[record.u, record.y],
        delimiter="\t",
        header=header,
        comments="",
        encoding="utf-8",
    )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_says_how_to_go_on(number, status, monkeypatch, capfd):
    write_rig("rig.txt", "u\ty")
    words = ["algo=pso", "seed=3", "fit.steps=3", *RIG]
    assert train(*words, "hydra.run.dir=whole") == 0
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch:
        signalled(patch, number)
        assert train(*words, "hydra.run.dir=my run, é") == status
    assert signal.getsignal(number) is handler
    (line,) = capfd.readouterr().err.splitlines()
    monkeypatch.chdir("whole")
    assert main(shlex.split(line.partition(": torchident ")[2])) == 0
    assert metrics("../my run, é") == metrics(".")


def test_resumes_before_the_first_checkpoint_but_not_on_other_data(monkeypatch, capsys):
    write_rig("rig.txt", "u\ty")
    words = [*RIG, "hydra.run.dir=run"]
    with monkeypatch.context() as patch:
        stop = signal.SIGTERM
        patch.setattr(ti.models.Wiener, "starts", lambda *_: signal.raise_signal(stop))
        assert train(*words) == 143
    assert [file.name for file in Path("run").iterdir()] == ["config.yaml"]
    assert train("resume=run") == 0
    assert train(*words, "resume=run") == 0
    assert train(*words) == train("resume=run", "model.na=3") == 1
    Path("rig.txt").write_text(Path("rig.txt").read_text() + "0.5\t0.5\n")
    assert train("resume=run") == 1
    errors = capsys.readouterr().err
    assert all(x in errors for x in ("earlier run's", "model.na was 2", "data has changed"))


@pytest.mark.parametrize(
    "target", ["os.mkdir", "torchident.files.os.mkdir", "torchident.files.write_atomically"]
)
def test_a_stored_target_is_not_followed_unasked(target, capsys):
    Path("run").mkdir()
    data = {"_target_": target, "path": "made", "content": ""}
    config = {"seed": 0, "model": {}, "algo": {}, "fit": {}, "trainer": {}, "data": data}
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    assert train("resume=run") == 1
    assert f"add data._target_={target}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=weiner", "model must be one of"),
        ("model.na=-1", "na must be"),
        ("model.degre=2", "did you mean degree"),
        ("model._target_=nowhere.Mine", "there is no nowhere"),
        ("algo=pso algo.population=0", "population"),
        ("algo=gradient algo.optimizer=Eve", "optimizer must be one of"),
        ("algo.seed=1", "no option 'seed'"),
        ("fit.step=2", "did you mean steps"),
        ("seed=1,2", "--help"),
        ("sed=1", "sed"),
        ("data=file", "data.path must be given"),
        ("data=file data.path=absent.csv hydra.run.dir=deep/run", "absent.csv"),
        ("model=rnn data.samples=100 hydra.run.dir=deep/run", "measured values"),
        ("trainer.devices=2", "drift apart"),
        ("trainer.devices=2 algo=gradient fit.shooting=50 data.samples=400", "whole records"),
        ("resume=absent", "does not exist"),
        ("--config-dir absent", "not a folder"),
        ("-m model=wiener,weiner", "model must be one of"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_no_file(words, message, capfd):
    assert train(*words.split()) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("error: ") and message in line
    assert {path.name for path in Path().rglob("*")} <= {"lightning_logs"}


def test_awkward_names_of_files_and_columns():
    file, u, y = "essai [2], a=b é ${x}.txt", "Tension d'entrée [V]", "F (N, peak) = x"
    write_rig(file, f"{u}\t{y}")
    words = [f"data.path={file}", f"data.inputs=[{u}]", f"data.outputs=[{y}]", "fit.steps=1"]
    assert train("data=file", *words, "hydra.run.dir=run=1") == train("resume=run=1") == 0
    assert train("-m", "data=file", *words, "hydra.sweep.dir=sweep") == 0
    for folder in "run=1", "sweep/0":
        assert ti.load(folder).inputs + ti.load(folder).outputs == ("tension d'entrée", y.lower())


def test_own_model_and_algorithm_train_and_resume_when_named(own, monkeypatch, capsys):
    assert train(*own, "model=wiener", "algo=mine", "hydra.run.dir=whole") == 0
    assert [metrics("whole")[key] for key in ("model", "algo")] == ["Lag", "Mine"]
    with monkeypatch.context() as patch:
        signalled(patch, signal.SIGINT)
        assert train(*own, "model=mine", "algo=mine", "hydra.run.dir=run") == 130
    advice = capsys.readouterr().err.partition(": torchident ")[2]
    assert train("resume=run") == 1
    assert main(shlex.split(advice)) == 0
    assert metrics("run") == metrics("whole")


def test_a_users_exception_comes_out_unchanged(own, capfd):
    with pytest.raises(ZeroDivisionError, match="my own"):
        train(*own, "model=mine", "model.broken=true", "hydra.run.dir=run")
    assert not Path("run").exists()


def test_a_search_takes_the_place_of_fit(own):
    assert train(*own, "model=chosen", "algo=lm") == 1
    assert train(*own, "model=chosen", "model.degree=3", "hydra.run.dir=run") == 0
    first = metrics("run")
    assert first["leaderboard"] == [{"n": 1}] and ti.load("run").arguments["degree"] == 3
    assert train(*own, "model=chosen", "model.degree=3", "resume=run") == 0
    assert metrics("run") == first


def test_a_sweep_ranks_its_jobs_and_outlives_failures(own, monkeypatch, capsys):
    words = ["-m", *own, "model=mine", "model.broken=true,false", "fit.steps=5,0,-1"]
    words.remove("fit.steps=3")
    assert train(*words, "hydra.sweep.dir=sweep") == 1
    rows = json.loads(Path("sweep/leaderboard.json").read_text())
    assert [row["job"] for row in rows[2:]] == [0, 1, 2, 5] and rows[0]["error"] <= rows[1]["error"]
    assert rows[2]["cause"] == "ZeroDivisionError: my own"
    record = ti.data.plants.wiener(samples=400).train[0]
    assert rows[0]["error"] == pytest.approx(
        metrics(Path("sweep", rows[0]["folder"]))["scores"][1]["rmse"] / record.y[:320].std()
    )
    printed = capsys.readouterr()
    assert "failed: steps must be" in printed.out and "4 of 6 jobs" in printed.err
    assert train(*words, "hydra.sweep.dir=sweep") == 1
    assert "earlier sweep" in capsys.readouterr().err


def test_a_divergent_job_ranks_last(own):
    words = [*own, "model=mine", "model.pole=1e9,0.5", "algo=lbfgs", "hydra.sweep.dir=sweep"]
    assert train("-m", *words) == 1
    rows = json.loads(Path("sweep/leaderboard.json").read_text())
    assert [(row["job"], row["status"]) for row in rows] == [(1, "done"), (0, "diverged")]


def test_a_stopped_sweep_goes_on(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        signalled(patch, signal.SIGINT)
        assert train("-m", "seed=0,1", *QUICK, "hydra.sweep.dir=sweep") == 130
    assert main(shlex.split(capsys.readouterr().err.partition(": torchident ")[2])) == 0
    assert metrics("sweep/1")["seed"] == 1


@pytest.mark.parametrize(
    ("launcher", "seeds"),
    [
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], "0,-1"),
        (["hydra/launcher=submitit_local"], "0"),
    ],
)
def test_a_launcher_gives_the_serial_result(launcher, seeds, own):
    words = [*own, "model=mine", "algo=lbfgs"]
    assert train(*words, "hydra.run.dir=serial") == 0
    assert train("-m", *words, f"seed={seeds}", *launcher, "hydra.sweep.dir=sweep") == (
        "-1" in seeds
    )
    assert metrics("sweep/0") == metrics("serial")


def test_a_missing_launcher_names_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_ray_launcher", None)
    assert train("-m", "hydra/launcher=ray") == 1
    assert 'pip install ".[ray]"' in capsys.readouterr().err
