"""Runs each cell in a process of its own, within a time limit, on a cold or a warm cache."""

import multiprocessing
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import torchident
from benchmarks.processes import call, command_line, peak_memory, timed
from benchmarks.scaling.jobs import Cell, Workshop

_LIBRARIES = ("jinja2", "matplotlib.figure", "pandas", "scipy.stats", "torch._dynamo")
_PREPARING = 120  # seconds


class Outcome(NamedTuple):
    """`status` is "done", "over" (then `seconds` is the limit), or an error."""

    status: str
    seconds: float = 0.0
    megabytes: float = 0.0


def import_everything() -> None:
    """So that no child pays for imports. Nothing is run, so there is no thread to lose."""
    modules = [module.name for module in pkgutil.walk_packages(torchident.__path__, "torchident.")]
    for name in (*modules, *_LIBRARIES):
        import_module(name)


def forked(prepare: Callable[[], Callable[[], object]], cache: Path, limit: float) -> Outcome:
    """Time the job that `prepare` returns. The limit begins when the job does."""
    context = multiprocessing.get_context("fork")
    here, there = context.Pipe(duplex=False)

    def work() -> None:
        os.environ["TORCHIDENT_CACHE"] = str(cache)
        try:
            job = prepare()
            there.send(None)
            there.send(Outcome("done", timed(job, 0)[0], peak_memory() / 1e6))
        except Exception as error:
            there.send(Outcome(" ".join(f"{type(error).__name__}: {error}".split())))

    child = context.Process(target=work)
    child.start()
    there.close()
    try:
        if not here.poll(_PREPARING):
            return Outcome(f"not ready after {_PREPARING} s")
        return here.recv() or (here.recv() if here.poll(limit) else Outcome("over", limit))
    except EOFError:
        return Outcome("the process died")
    finally:
        child.kill()
        child.join()


def measure(cell: Cell, workshop: Workshop, limit: float) -> Outcome:
    """A warm cell that had to compile is run again. A cold one leaves its kernels to the warm."""
    warm = workshop.folder / "cache"
    warm.mkdir(exist_ok=True)
    ready = forked(lambda: lambda: workshop.prepare(cell), warm, _PREPARING)
    if ready.status != "done":
        return Outcome(f"not prepared: {ready.status}")
    if cell.cache == "cold":
        with tempfile.TemporaryDirectory() as cold:
            outcome = _once(cell, workshop, Path(cold), limit)
            shutil.copytree(cold, warm, dirs_exist_ok=True)
        return outcome
    before = set(warm.iterdir())
    outcome = _once(cell, workshop, warm, limit)
    return outcome if set(warm.iterdir()) == before else _once(cell, workshop, warm, limit)


def _once(cell: Cell, workshop: Workshop, cache: Path, limit: float) -> Outcome:
    with tempfile.TemporaryDirectory() as output:
        if cell.interface == "python":
            return forked(lambda: workshop.python(cell, Path(output)), cache, limit)
        words, began = workshop.words(cell, Path(output)), time.perf_counter()
        try:
            results = call(sys.executable, command_line, limit, words=words, cache=str(cache))
        except subprocess.TimeoutExpired:
            return Outcome("over", limit)
        except RuntimeError as error:
            return Outcome(str(error).splitlines()[-1])
        return Outcome("done", time.perf_counter() - began, results["memory"] / 1e6)
