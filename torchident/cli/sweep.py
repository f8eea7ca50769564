"""`torchident train -m`: jobs that each leave a row in their folder, and the leaderboard."""

import contextlib
import json
import math
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf

from torchident.analysis.scores import relative_error
from torchident.cli import USER_FAULTS, one_line
from torchident.cli.job import assemble
from torchident.cli.summary import print_table
from torchident.errors import DivergenceError, InputError
from torchident.scan.threads import cores
from torchident.training.folder import locked, write_json
from torchident.training.result import Result

_ROW = "job.json"
_ORDER = ("done", "diverged", "failed")


def run_job(composed: DictConfig, places: list[Path]) -> None:
    """One job, wherever the launcher puts it. If it is started again, it resumes."""
    hydra = HydraConfig.get()
    folder, launcher = Path(hydra.runtime.output_dir), hydra.runtime.choices["hydra/launcher"]
    typed = [override.lstrip("+") for override in hydra.overrides.task]
    row = {"job": hydra.job.num, "overrides": typed, "status": "failed", "cause": "it did not end"}
    write_json(folder / _ROW, row)
    threads = {"TORCHIDENT_THREADS": os.environ.get("TORCHIDENT_THREADS", str(_share(hydra)))}
    try:
        with contextlib.chdir(hydra.runtime.cwd), env_override(threads):
            config: Any = OmegaConf.to_container(composed, resolve=True)
            job = assemble(config, places)
            row |= _figures(job.run(folder, resume=True, progress=launcher == "basic"))
    except DivergenceError as error:
        row |= {"status": "diverged", "cause": one_line(error)}
    except USER_FAULTS as error:
        row["cause"] = one_line(error)
    except Exception as error:
        traceback.print_exc()
        row["cause"] = f"{type(error).__name__}: {one_line(error)}"
    write_json(folder / _ROW, row)
    print(f"job {hydra.job.num} {row['status']}: {' '.join(typed)}", file=sys.stderr)


def _share(hydra: Any) -> int:
    """The cores that are this job's, among the jobs that run beside it."""
    launcher = hydra.launcher
    if "n_jobs" in launcher:
        return max(1, cores() // launcher.n_jobs)
    if "ray" in launcher:
        return max(1, int(launcher.ray.remote.get("num_cpus", 1)))
    return (launcher.cpus_per_task or 1) if "cpus_per_task" in launcher else cores()


def _figures(result: Result) -> dict[str, Any]:
    model, metrics = result.model, result.metrics
    scores = [score for score in result.scores if score.split == "validation"]
    spreads = dict(zip(model.outputs, model.calibration.y_spread, strict=True))
    error = relative_error(scores, spreads)
    figures = {name: metrics[name] for name in ("model", "algo", "parameters", "seconds")}
    if error == math.inf:
        cause = next((s.note for s in scores if s.note), "its validation error is not finite")
        return figures | {"status": "diverged", "cause": cause}
    return figures | {"status": "done", "error": error, "cause": "" if scores else "not validated"}


@contextlib.contextmanager
def sweeping(folder: Path, resume: bool) -> Iterator[None]:
    """Hold the sweep's folder, and end with the leaderboard, whatever befalls the launcher."""
    with locked(folder):
        marker = folder / "multirun.yaml"
        if marker.exists() and not resume:
            raise InputError(f"{folder} holds an earlier sweep: choose another, or resume it")
        if resume and not marker.exists():
            raise InputError(f"cannot resume {folder}: it holds no sweep")
        try:
            yield
        finally:
            rows = _leaderboard(folder)
            if not rows:
                marker.unlink(missing_ok=True)
    if failed := sum(row["status"] != "done" for row in rows):
        raise InputError(f"{failed} of {len(rows)} jobs failed or diverged")


def _leaderboard(folder: Path) -> list[dict[str, Any]]:
    blank = dict.fromkeys(("job", "overrides", "model", "algo", "parameters", "error", "seconds"))
    rows: list[dict[str, Any]] = [
        blank | json.loads(file.read_bytes()) | {"folder": str(file.parent.relative_to(folder))}
        for file in folder.rglob(_ROW)
    ]
    if not rows:
        return rows
    rows.sort(key=lambda r: (_ORDER.index(r["status"]), r["error"] is None, r["error"], r["job"]))
    write_json(folder / "leaderboard.json", rows)
    common = set.intersection(*[set(row["overrides"]) for row in rows])
    print("\nFree-run validation error, relative to each output's spread\n")
    print_table(
        ["job", "options", "error", "parameters", "seconds", "note"],
        [
            (
                row["job"],
                " ".join(typed for typed in row["overrides"] if typed not in common),
                *["" if row[k] is None else row[k] for k in ("error", "parameters", "seconds")],
                row["cause"] if row["status"] == "done" else f"{row['status']}: {row['cause']}",
            )
            for row in rows
        ],
    )
    print(f"\nSweep folder: {folder}")
    return rows
