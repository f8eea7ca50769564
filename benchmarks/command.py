"""The benchmarks. Each has its own --help."""

import argparse
import subprocess
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from benchmarks.processes import ROOT
from torchident.errors import InputError, TorchidentWarning

TABLES = {
    "accuracy": "benchmarks.accuracy",
    "rigs": "benchmarks.rigs.table",
    "speed": "benchmarks.speed.table",
    "scaling": "benchmarks.scaling.table",
}
PROGRAMS = {
    "plants": "benchmarks.plants",
    "coverage": "benchmarks.coverage",
    "functions": "benchmarks.standard_functions",
    "ray": "benchmarks.ray_cluster",
}


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="benchmark.py", description=__doc__)
    parser.add_argument("benchmark", choices=[*TABLES, *PROGRAMS])
    name = parser.parse_args(arguments[:1]).benchmark
    if name in PROGRAMS:
        return subprocess.call([sys.executable, "-m", PROGRAMS[name], *arguments[1:]], cwd=ROOT)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TorchidentWarning)  # test inputs pass training's range
        try:
            return import_module(TABLES[name]).main(arguments[1:])
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
