"""Whole processes: their start, their memory, and two of them at once."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback

import torchident as ti
from benchmarks.processes import ROOT, Values, call, timed
from benchmarks.speed.comparison import Bench, Check, Comparison, agree

_STEPS = 3


def start(bench: Bench, cold: bool) -> Comparison:
    repeats, words = min(bench.repeats, 3), ["model=wiener", "algo=pso"]
    ours, metrics = timed(lambda: _train(words, cold), repeats)
    lightning = [sys.executable, "-c", "import lightning"]
    theirs, _ = timed(lambda: subprocess.run(lightning, check=True), repeats)
    error = metrics["parameter_error"]
    return Comparison(ours, theirs, "s", Check(error < 0.05, f"parameter error {error:.1%}"))


def two_jobs(bench: Bench) -> Comparison:
    """Each job spends much of its time on training, and would use both cores."""
    words = ["model=rnn", "algo=lm", f"data.samples={bench.size(50_000)}", "fit.steps=10"]
    repeats = 0 if bench.quick else 1
    with ThreadPoolExecutor(2) as pool:
        together, first = timed(lambda: list(pool.map(_train, [words, words])), repeats)
    in_turn, second = timed(lambda: [_train(words), _train(words)], repeats)
    costs = [[metrics["costs"]["final"] for metrics in runs] for runs in (first, second)]
    return Comparison(together, in_turn, "s", agree("costs", *costs))


def memory(bench: Bench) -> Comparison:
    fit = _fit(bench.size(1_000_000))
    check = Check(fit["parameters"] >= 200, f"{fit['parameters']} parameters")
    return Comparison(fit["memory"] / 1e9, 2, "GB", check)


def growth(bench: Bench) -> Comparison:
    large, small = _fit(bench.size(1_000_000)), _fit(bench.size(100_000))
    check = Check(large["steps"] == small["steps"], f"{large['steps']} and {small['steps']} steps")
    return Comparison(large["iteration"], small["iteration"], "s an iteration", check)


class _Clock(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, *_: Any) -> None:
        self.times.append(time.perf_counter())


def long_fit(samples: int) -> Values:
    """A few steps of Levenberg-Marquardt. The first, which may compile, is not timed."""
    record, clock = ti.data.plants.wiener(samples).train[0], _Clock()
    model = ti.models.RNN(hidden=(11, 11), nb=3)
    result = ti.fit(model, record, "lm", steps=1 + _STEPS, callbacks=[clock])
    steps = np.diff(clock.times)
    count = sum(parameter.numel() for parameter in model.parameters())
    return {"iteration": steps.min(), "steps": len(result.history) - 1, "parameters": count}


@cache
def _fit(samples: int) -> Values:
    return call(sys.executable, long_fit, samples=samples)


def _train(words: list[str], cold: bool = False) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        run, script = Path(folder, "run"), ROOT / "scripts" / "train.py"
        subprocess.run(
            [sys.executable, str(script), *words, f"hydra.run.dir='{run}'"],
            env=os.environ | ({"TORCHIDENT_CACHE": f"{folder}/cache"} if cold else {}),
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return json.loads((run / "metrics.json").read_text())
