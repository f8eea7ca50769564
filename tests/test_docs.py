"""The docs' code runs, their links lead somewhere, and the examples of extending work."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch

import torchident as ti
from torchident.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def outside(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return tmp_path


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.stem
)
def test_python_blocks_run_without_a_warning(page, outside):
    namespace = {"__name__": "page"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for code in blocks(page, "python"):
            exec(compile(code, str(page), "exec"), namespace)
    assert not [w.message for w in caught if not issubclass(w.category, DeprecationWarning)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_commands_for_extending(outside, monkeypatch):
    for line in "".join(blocks(ROOT / "docs" / "extending.md", "sh")[::-1]).splitlines():
        command, *words = shlex.split(line)
        if command == "cd":
            monkeypatch.chdir(*words)
        else:
            assert main(words) == 0
    assert {"report.html", "model.pt"} < {path.name for path in (outside / "gated").iterdir()}
    assert list((outside / "gated").glob("events.out.tfevents.*"))
    subprocess.run(
        ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "gated.c"], cwd=outside, check=True
    )
    (swarm,) = (outside / "lightning_logs").iterdir()
    assert ti.evaluate(ti.load(swarm), ti.data.plants.wiener().test)[0].rmse < 0.12
    for name in ("minimal_gated", "cross_entropy"):
        assert len((ROOT / "examples" / "extend" / f"{name}.py").read_text().splitlines()) < 30


@pytest.mark.filterwarnings("error::torchident.TorchidentWarning")
@pytest.mark.parametrize("algo", ["gradient", "lbfgs", "lm", "rls", "pso", "de", "ga"])
def test_a_new_architecture_has_every_algorithm(algo):
    kind = importlib.import_module("examples.extend.minimal_gated").MinimalGated
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = kind()
    plant = ti.data.plants.pendulum(samples=1000)
    steps = 3 if algo in ("pso", "de", "ga") else 30
    assert ti.fit(model, plant.train, algo, test=plant.test, steps=steps).scores[-1].fit > 85


def test_a_new_optimizer_finds_the_plant_without_help():
    kind = importlib.import_module("examples.extend.cross_entropy").CrossEntropy
    plant = ti.data.plants.linear(samples=1000)
    result = ti.fit(
        ti.models.Linear(), plant.train, kind, start=False, polish=False, truth=plant.truth
    )
    assert result.metrics["parameter_error"] < 0.02
