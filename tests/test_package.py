"""The configs, the limits, and the wheel."""

import json
import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from hydra.utils import get_object

from torchident.cli import main
from torchident.cli.train import CONF
from torchident.training.algorithms import ALGORITHMS

ROOT = Path(__file__).parents[1]


def configs(group):
    return {path.stem: yaml.safe_load(path.read_text()) for path in (CONF / group).glob("*.yaml")}


def test_configs_name_what_exists_and_hold_no_default():
    assert configs("algo") == {name: {"name": name} for name in ALGORITHMS}
    for config in [*configs("model").values(), *configs("data").values()]:
        assert callable(get_object(config["_target_"]))
        assert config.keys() <= {"_target_", "name", "example"}


@pytest.mark.skipif("TORCHIDENT_DATA" not in os.environ, reason="needs the public benchmarks")
@pytest.mark.parametrize(
    ("experiment", "most"),
    [
        ("silverbox", [0.26e-3, 0.40e-3, 0.27e-3]),
        ("wiener_hammerstein", [0.29e-3]),
        ("cascaded_tanks", [0.35]),
        ("cascaded_tanks_physical", [0.35]),
        ("emps", [4.6e-3]),
        ("emps_physical", [0.015]),
    ],
)
def test_public_benchmarks_keep_their_accuracy(experiment, most, tmp_path):
    assert main(["train", f"experiment={experiment}", f"hydra.run.dir={tmp_path}"]) == 0
    scores = json.loads((tmp_path / "metrics.json").read_text())["scores"]
    errors = [score["rmse"] for score in scores if score["split"] == "test"]
    assert all(error < limit for error, limit in zip(errors, most, strict=True)), errors


PAST_THE_LIMITS = """
import numpy as np, torchident as ti
small = ti.data.plants.linear(samples=200).train
with open("huge.csv", "wb") as file:
    file.truncate(3 * 10**9)
for job in [
    lambda: ti.read("huge.csv", [0], [1]),
    lambda: ti.Data(*np.broadcast_to(0.0, (2, 10**9))),
    lambda: ti.Data(np.broadcast_to(0.0, (10**6, 5000)), np.zeros(10**6)),
    lambda: ti.data.plants.wiener(samples=10**10),
    lambda: ti.models.Linear(na=10**9),
    lambda: ti.models.Linear(1000, 1000, n_inputs=256, n_outputs=256),
    lambda: ti.models.NARX(200, 200, degree=6),
    lambda: ti.models.Volterra(order=5, memory=500),
    lambda: ti.models.RNN(hidden=(1024,) * 2000),
    lambda: ti.fit(ti.models.Linear(), small, "pso", population=10**9),
    lambda: ti.fit(ti.models.RNN(hidden=(200, 200)), small, "lm", regularization=1.0),
]:
    try:
        job()
        print("accepted")
    except ti.InputError as error:
        print(error)
"""


def test_input_past_a_limit_is_refused_in_little_memory_and_time(tmp_path):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-c", PAST_THE_LIMITS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == 11
    assert all("limit" in line and any(map(str.isdigit, line)) for line in lines), lines


def test_the_wheel_trains_outside_the_checkout(tmp_path):
    """Built through the sdist. Its dependencies are those of this environment."""
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"torchident/py.typed", "torchident/conf/train.yaml"} < set(archive.namelist())
        assert all(name.startswith("torchident") for name in archive.namelist())
        archive.extractall(tmp_path / "site")
    script = (
        "import torchident.cli as c; c.main('train model=wiener algo=pso'.split());"
        "import torchident.cli.train as t; print(t.CONF)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    assert done.stdout.endswith(f"{tmp_path / 'site' / 'torchident' / 'conf'}\n")
    assert len(list(tmp_path.glob("lightning_logs/*/report.html"))) == 1
