"""Calls a function in a fresh process of any environment, and times a job.

Both sides import this file, so it needs NumPy alone. Arguments and results travel as .npz files.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / ".venv-peers"
Values = dict[str, Any]


def peers_python(folder: Path) -> str:
    """The interpreter of the peers' environment, which is made if the folder is missing."""
    python = str(folder.absolute() / "bin" / "python")
    if not folder.exists():
        requirements = str(ROOT / "benchmarks" / "peers" / "requirements.txt")
        try:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return python


def call(
    python: str, function: Callable[..., Values], limit: float | None = None, **arguments: Any
) -> Values:
    """The function's results, with the process's peak `memory` in bytes. Every process inherits
    this one's environment, so settings of BLAS are the same for both sides."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arguments"), **arguments)
        done = subprocess.run(
            [python, "-m", "benchmarks.processes", function.__module__, function.__name__],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=limit,
        )
        if done.returncode:
            raise RuntimeError(f"{function.__name__} failed:\n{done.stderr[-3000:]}")
        return _load(Path(folder, "results.npz"))


def command_line(words: Any, cache: str) -> Values:
    """`torchident WORDS`, on that kernel cache. It is for `call` to run."""
    os.environ["TORCHIDENT_CACHE"] = cache
    from torchident.cli import main

    if status := main(words.tolist()):
        sys.exit(status)
    return {}


def timed(job: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The best seconds and the last result. An untimed call comes first, which leaves compiling
    out. With no repeats, that call is the one that counts."""
    seconds = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - began)
    return min(seconds[1:] or seconds), result


def peak_memory() -> int:
    """In bytes. getrusage would not do: its peak includes the parent's."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _load(path: Path) -> Values:
    with np.load(path) as file:
        return {name: value if value.ndim else value.item() for name, value in file.items()}


if __name__ == "__main__":
    results = getattr(import_module(sys.argv[1]), sys.argv[2])(**_load(Path("arguments.npz")))
    np.savez("results", **results, memory=peak_memory())
