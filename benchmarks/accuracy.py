"""Free-run test RMSE and the time to fit, beside dynoNet, jax-sysid and SysIdentPy.

Every fit has a fresh process. Its time includes compiling, from a cold cache, and leaves out
imports. A model sees a test record's inputs and its warm-up outputs, which are not scored. The
rows of torchident are medians over seeds; a peer runs once. --quick puts an example plant in the
place of every data set.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import torchident as ti
from benchmarks import tables
from benchmarks.peers.recipes import RECIPES, identify
from benchmarks.processes import PEERS, call, command_line, peers_python
from torchident.arrays import Array
from torchident.data.benchmarks import benchmark
from torchident.data.dataset import Dataset
from torchident.data.writing import write_table
from torchident.errors import require_count


class Task(NamedTuple):
    """`factor` takes an error to `unit`. `peers` has the options of each peer's recipe."""

    unit: str
    factor: float
    experiments: list[str]
    peers: dict[str, dict[str, Any]]


GENERAL: dict[str, dict[str, Any]] = {
    "dynoNet": {"iterations": 2000, "order": 3, "channels": 2},
    "jax-sysid": {"iterations": 1000, "order": 4, "hidden": 8},
    "SysIdentPy": {"lags": 5, "degree": 2, "terms": 15},
}
TASKS = {
    "wiener_hammerstein": Task(
        "mV",
        1e3,
        ["wiener_hammerstein"],
        {
            "dynoNet": {"iterations": 4000, "order": 8, "channels": 1},
            "jax-sysid": {"iterations": 3000, "order": 6, "hidden": 8, "samples": 20_000},
            "SysIdentPy": {"lags": 10, "degree": 3, "terms": 30},
        },
    ),
    "silverbox": Task(
        "mV",
        1e3,
        ["silverbox", "silverbox_quintic"],
        {
            "jax-sysid": {"iterations": 1000, "order": 4, "hidden": 8},
            "SysIdentPy": {"lags": 14, "degree": 3, "terms": 40},
        },
    ),
    "cascaded_tanks": Task(
        "V",
        1,
        ["cascaded_tanks", "cascaded_tanks_physical"],
        {
            "jax-sysid": {"iterations": 2000, "order": 2, "hidden": 8},
            "SysIdentPy": GENERAL["SysIdentPy"],
        },
    ),
    "emps": Task(
        "mm",
        1e3,
        ["emps", "emps_physical"],
        GENERAL | {"dynoNet": {"iterations": 2000, "order": 3, "channels": 8, "integrator": True}},
    ),
    "cstr": Task("mol/l and K", 1, [], GENERAL),
    "drone": Task("degrees", 1, [], GENERAL),
}
FILES: dict[str, tuple[str, dict[str, Any]]] = {
    "cstr": ("cstr.dat", {"inputs": [1], "outputs": [2, 3], "time": 0}),
    "drone": ("drone.csv", {"inputs": ["u_pct"], "outputs": ["angulo_deg"]}),
}
METHODS = ["experiment", "auto", *RECIPES]
Fit = tuple[float, list[Array]]  # the seconds, and a free run for each test record


def load(name: str) -> Dataset | None:
    """A benchmark's official split, or a file cut at 70%. None if the file is absent."""
    if name not in FILES:
        return benchmark(name)
    file, columns = FILES[name]
    folder = os.environ.get("TORCHIDENT_DATA")
    if not folder or not (path := Path(folder).parent / "files" / file).exists():
        return None
    record = ti.read(path, **columns)
    cut = round(0.7 * len(record))
    return Dataset([record[:cut]], [record[cut:]])


def errors(data: Dataset, runs: Sequence[Array]) -> Array:
    """The RMSE after the warm-up, for each test record and output. Divergence makes it infinite."""
    with np.errstate(all="ignore"):
        rmse = np.concatenate(
            [
                np.sqrt(np.mean((record.y - run)[data.warmup :] ** 2, axis=0))
                for record, run in zip(data.test, runs, strict=True)
            ]
        )
    return np.where(np.isnan(rmse), np.inf, rmse)


def fit_ours(data: Dataset, words: Sequence[str], seed: int) -> Fit:
    """`torchident train WORDS`. Unless that is an experiment, it gets the training record alone."""
    with tempfile.TemporaryDirectory() as folder:
        run, path, train = Path(folder, "run"), Path(folder, "train.csv"), data.train[0]
        if not words[0].startswith("experiment="):
            write_table(path, {f"c{i}": x for i, x in enumerate([*train.u.T, *train.y.T])})
            m, p = len(train.inputs), len(train.outputs)
            words = [*words, "data=file", f"data.path='{path}'", f"data.dt={train.dt}"]
            words += [f"data.inputs={[*range(m)]}", f"data.outputs={[*range(m, m + p)]}"]
            words += [f"data.warmup={data.warmup}"]
        words = ["train", *words, f"seed={seed}", f"hydra.run.dir='{run}'"]
        call(sys.executable, command_line, words=words, cache=f"{folder}/cache")
        model = ti.load(run / "model.pt")
        seconds = json.loads((run / "metrics.json").read_text())["seconds"]
    return seconds, [_free_run(model, record, data.warmup) for record in data.test]


def _free_run(model: ti.Model, record: ti.Data, warmup: int) -> Array:
    try:
        return model.simulate(record.u, record.y[:warmup])
    except ti.DivergenceError:
        return np.full_like(record.y, np.nan)


def fit_peer(python: str, data: Dataset, peer: str, options: dict[str, Any]) -> Fit:
    tests: dict[str, Any] = {f"test_{k}": record.u for k, record in enumerate(data.test)}
    y_init = [record.y[: data.warmup] for record in data.test]
    u, y = data.train[0].u, data.train[0].y
    results = call(python, identify, peer=peer, u=u, y=y, y_init=y_init, **tests, **options)
    return results["seconds"], [results[name] for name in tests]


def main(arguments: Sequence[str]) -> int:
    parser = tables.options("accuracy", __doc__, TASKS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=5, help="of each experiment")
    parser.add_argument("--auto-seeds", type=int, default=5, help="of model=auto")
    parser.add_argument("--peers", type=Path, default=PEERS, help="the peers' environment")
    given = parser.parse_args(arguments)
    names = tables.chosen(given.rows, TASKS)
    require_count("the number of seeds", min(given.seeds, given.auto_seeds), 1)
    header = ["Data", "Method", "Test RMSE", "Seconds", "Seeds"]
    table = tables.Table("accuracy", header, 2, tables.DOCS if given.write else None)

    def add(name: str, data: Dataset, method: str, fits: list[Fit]) -> None:
        rmse = TASKS[name].factor * np.median([errors(data, runs) for _, runs in fits], axis=0)
        seconds = tables.figure(np.median([seconds for seconds, _ in fits]))
        label = "example plant" if given.quick else f"{name}, {TASKS[name].unit}"
        table.add(label, method, " / ".join(map(tables.figure, rmse)), seconds, str(len(fits)))

    for name in names[:1] if given.quick else names:
        data = ti.data.plants.wiener_hammerstein(1000) if given.quick else load(name)
        if data is None:
            print(f"{FILES[name][0]} is not in $TORCHIDENT_DATA/../files: skipped", file=sys.stderr)
            continue
        experiments = [f"experiment={each}" for each in TASKS[name].experiments]
        ours = {"model=wiener": 1} if given.quick else dict.fromkeys(experiments, given.seeds)
        ours = ours if "experiment" in given.methods else {}
        if "auto" in given.methods:
            ours["model=auto"] = given.auto_seeds
        for word, seeds in ours.items():
            add(name, data, f"`{word}`", [fit_ours(data, [word], seed) for seed in range(seeds)])
        for peer, options in TASKS[name].peers.items():
            if given.quick and "iterations" in options:
                options = options | {"iterations": 100}
            if peer in given.methods:
                add(name, data, peer, [fit_peer(peers_python(given.peers), data, peer, options)])
    return 0
