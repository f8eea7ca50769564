"""How far to trust a fitted model, and the report that says so."""

from pathlib import Path

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.training.board import Board
from torchident.training.objective import Objective
from torchident.training.result import Result


def assess(
    result: Result, objective: Objective, theta: Array, splits: dict[str, list[Data]]
) -> None:
    pass


def publish(result: Result, splits: dict[str, list[Data]], folder: Path, board: Board) -> None:
    board.finish(result)
