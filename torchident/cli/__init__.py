"""The command line. A command is imported only when it runs, so each starts as fast as it can."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from torchident.errors import DivergenceError, InputError, TorchidentWarning

COMMANDS = {
    "inspect": "show what a file holds, its likely delay and order, and its excitation",
    "design": "write an input signal for the rig",
    "train": "identify a model from data",
    "evaluate": "score a saved model on a file",
    "simulate": "run a saved model on a file of inputs",
    "compare": "score several saved models on the same data",
    "export": "write a saved model as C, ONNX or python-control",
}
USER_FAULTS = (InputError, DivergenceError, OSError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `torchident COMMAND ...`, and return its exit status."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        prog="torchident",
        description="Nonlinear system identification. Each command has its own --help.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose, add_help=False)
    command = parser.parse_args(given[:1] or ["--help"]).command
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return import_module(f"{__name__}.{command}").main(given[1:])
        except USER_FAULTS as error:
            print(f"error: {one_line(error)}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **_: Any) -> None:
    ours = issubclass(category, TorchidentWarning)
    text = (
        f"warning: {message}\n" if ours else warnings.formatwarning(message, category, *place[:2])
    )
    sys.stderr.write(text)
