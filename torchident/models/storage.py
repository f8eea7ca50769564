"""model.pt: plain containers and tensors, which load without running code from the file."""

import io
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torchident import limits
from torchident.errors import InputError, require_count
from torchident.files import write_atomically
from torchident.models.base import Model

FORMAT = 1
_BUILT_IN = "torchident.models."


def to_plain(model: Model) -> dict[str, Any]:
    kind = type(model)
    arguments = {name: _plain(value) for name, value in model.arguments.items()}
    return {
        "format": FORMAT,
        "class": kind.__name__,
        "built_in": kind.__module__.startswith(_BUILT_IN),
        "arguments": arguments if _storable(arguments) else None,
        "state": {k: v.cpu() if torch.is_tensor(v) else v for k, v in model.state_dict().items()},
    }


def from_plain(saved: dict[str, Any], own: type[Model] | Model | None = None) -> Model:
    from torchident import models

    name = saved["class"]
    if own is None:
        if not (saved["built_in"] and name in models.__all__):
            raise InputError(
                f"it holds the class {name}, which is not torchident's: pass the class, as in "
                f"torchident.load(path, {name}), or --model-class module.{name}"
            )
        own = getattr(models, name)
    if isinstance(own, type):
        if saved["arguments"] is None:
            raise InputError(f"{name}'s arguments were not plain values: pass a new {name}(...)")
        own = own(**{key: _rebuilt(value) for key, value in saved["arguments"].items()})
    assert isinstance(own, Model)
    own.load_state_dict(saved["state"])
    return own


def save(model: Model, path: str | PathLike[str]) -> None:
    write_stored(Path(path), to_plain(model))


def load(path: str | PathLike[str], own: type[Model] | Model | None = None) -> Model:
    """Open a `model.pt`, or the one in a run's folder.

    A class of your own is rebuilt only if you pass it, or an instance of it to fill.
    """
    file = Path(path) / "model.pt" if Path(path).is_dir() else Path(path)
    saved = read_stored(file)
    try:
        return from_plain(saved, own)
    except (InputError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot load {file}: {' '.join(str(error).split())}") from error


def write_stored(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(content | {"format": FORMAT}, buffer)
    write_atomically(path, buffer.getvalue())


def read_stored(path: Path) -> dict[str, Any]:
    """A model or a checkpoint, checked for damage and for its format."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    require_count(f"the size of {path} in bytes", path.stat().st_size, 0, limits.FILE_BYTES)
    content = io.BytesIO(path.read_bytes())
    try:
        if zipfile.ZipFile(content).testzip():  # torch does not verify the checksums it writes
            raise zipfile.BadZipFile
        content.seek(0)
        saved = torch.load(content, map_location="cpu", weights_only=True)
    except Exception as error:  # damage shows as any kind of fault in either reader
        raise InputError(f"{path} is cut short, damaged or not a torchident file") from error
    if not (isinstance(saved, dict) and isinstance(saved.get("format"), int)):
        raise InputError(f"{path} is not a torchident file")
    if saved["format"] > FORMAT:
        raise InputError(
            f"{path} has format {saved['format']}, but this torchident reads up to {FORMAT}: "
            "upgrade it"
        )
    return saved


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Model):
        return to_plain(value)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _rebuilt(value: Any) -> Any:
    if isinstance(value, dict) and "built_in" in value:
        return from_plain(value)
    return type(value)(map(_rebuilt, value)) if type(value) in (list, tuple) else value


def _storable(value: Any) -> bool:
    if type(value) is dict:
        return _storable([*value, *value.values()])
    if type(value) in (list, tuple):
        return all(map(_storable, value))
    return value is None or type(value) in (bool, int, float, str, torch.Tensor)
