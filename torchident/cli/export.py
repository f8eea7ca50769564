"""`torchident export`: write a saved model as C, ONNX or python-control."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from torchident.cli.saved import add_model_class, open_model
from torchident.errors import InputError

_FORMATS = {".c": "c", ".h": "c", ".onnx": "onnx", ".py": "control"}
_OWN_OPTIONS = {"precision": "c", "at_input": "control", "at_state": "control"}


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    kind = _format(options)

    from torchident import export
    from torchident.export.step import notes_on, with_state

    model = open_model(options.run, options.model_class)
    asked = {"horizon": options.horizon, "tolerance": options.tolerance}
    asked["input_range"] = options.input_range and list(zip(*options.input_range, strict=True))
    asked = {name: value for name, value in asked.items() if value is not None}
    model = export.approximate(model, **asked) if asked else with_state(model)
    path, overwrite = options.output, options.overwrite
    written: Sequence[Path]
    if kind == "c":
        precision = options.precision or "double"
        written = export.to_c(model, path, precision=precision, overwrite=overwrite)
    elif kind == "onnx":
        written = [export.to_onnx(model, path, overwrite=overwrite)]
    else:
        point = options.at_input, options.at_state
        written = [export.to_module(model, path, *point, overwrite=overwrite)]
    print(f"Wrote {' and '.join(map(str, written))}")
    for note in notes_on(model):
        print(f"Note: {note}")
    return 0


def _format(options: argparse.Namespace) -> str:
    implied = _FORMATS.get(options.output.suffix)
    kind = options.format or implied
    if kind is None:
        raise InputError(f"give --format, or end {options.output} in .c, .onnx or .py")
    if implied not in (None, kind):
        raise InputError(f"--format is {kind}, but the ending of {options.output} means {implied}")
    for name, owner in _OWN_OPTIONS.items():
        if getattr(options, name) is not None and owner != kind:
            raise InputError(f"--{name.replace('_', '-')} is for --format {owner}, not {kind}")
    return kind


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="torchident export",
        description="Write one step of a saved model, in physical units, for use without "
        "torchident: C99 (a source and a header), ONNX, or a Python module with the nonlinear "
        "and the linearised python-control system.",
        epilog="Example: torchident export RUN --output plant.c",
    )
    parser.add_argument("run", metavar="RUN", help="a run's folder, or a model.pt")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--format",
        choices=["c", "onnx", "control"],
        help="by default, from the ending of FILE: .c, .onnx or .py",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    add_model_class(parser)
    parser.add_argument_group("C").add_argument(
        "--precision", choices=["double", "single"], help="by default, double"
    )
    point = parser.add_argument_group("python-control: where to linearise")
    point.add_argument(
        "--at-input", type=float, nargs="+", metavar="U", help="by default, the input at rest"
    )
    point.add_argument(
        "--at-state", type=float, nargs="+", metavar="X", help="by default, the equilibrium"
    )
    bound = parser.add_argument_group("a fractional model: what its error bound covers")
    bound.add_argument("--horizon", type=int, metavar="SAMPLES", help="by default, 100000")
    bound.add_argument(
        "--input-range",
        type=float,
        nargs=2,
        action="append",
        metavar=("LOW", "HIGH"),
        help="once, or once for each input; by default, the range of the training data",
    )
    bound.add_argument(
        "--tolerance", type=float, help="the relative error to aim for; by default, 1e-6"
    )
    return parser
