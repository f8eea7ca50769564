"""Opening the saved model that a command names."""

import argparse
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from torchident.errors import InputError

if TYPE_CHECKING:
    from torchident.models.base import Model


def add_model_class(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model-class",
        metavar="MODULE.CLASS",
        help="the class of a model of your own, imported from the present folder",
    )


def open_model(path: str, model_class: str | None) -> "Model":
    from torchident.models.storage import load

    if model_class is None:
        return load(path)
    sys.path.append(str(Path.cwd()))
    try:
        own = pkgutil.resolve_name(model_class)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {model_class}: {error}") from error
    return load(path, own)
