"""A run's folder: the model, its metrics and TensorBoard's events."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

from lightning import Callback

from torchident.data.record import Data
from torchident.errors import InputError
from torchident.files import write_atomically
from torchident.training.board import Board
from torchident.training.evidence import publish
from torchident.training.result import Result


class RunFolder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        if (self.path / "model.pt").exists():
            raise InputError(f"{self.path} holds an earlier run's model: choose another folder")

    def callbacks(self, truth: dict[str, float]) -> list[Callback]:
        self.path.mkdir(parents=True, exist_ok=True)
        self.board = Board(self.path, truth)
        return [self.board]

    def finish(self, result: Result, splits: dict[str, list[Data]]) -> None:
        result.folder = self.path
        result.model.save(self.path / "model.pt")
        write_atomically(self.path / "metrics.json", json.dumps(_strict(result.metrics), indent=2))
        publish(result, splits, self.path, self.board)


def _strict(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
