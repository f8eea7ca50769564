"""One step of a model in physical units, traced once for every format."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from torchident.errors import InputError
from torchident.export.fractional import Approximation, approximate
from torchident.export.program import Program
from torchident.files import write_atomically
from torchident.models.base import Model
from torchident.models.fractional_hammerstein import FractionalHammerstein
from torchident.models.loops import FreeRun, Loops, tensors_of
from torchident.models.state import rest_state
from torchident.scan.graph import Cell, Graph
from torchident.scan.loop import flatten
from torchident.scan.tracer import NotCompilableError, check_step_result, trace

Destination = str | PathLike[str]


class Step:
    """(x, u) -> (x_next, y), with the scaling inside. `notes` are sentences for its user."""

    def __init__(self, model: Model) -> None:
        self.model = model = with_state(model)
        self.kind = model.kind if isinstance(model, Approximation) else type(model).__name__
        self.notes = notes_on(model)
        free_run = FreeRun(model)
        self.cell = _trace(free_run)
        self.parameters = flatten(list(tensors_of(free_run).values()))
        self.program = self.program_for(self.cell.graph, self.cell.next_state + self.cell.outputs)
        self.loops = Loops(free_run)
        self.rest = rest_state(model, self.loops)

    def program_for(self, graph: Graph, results: Sequence[int]) -> Program:
        """For nodes of the step's graph, or of one that extends it."""
        x, u = (
            [scalar.index for scalar in graph.inputs(name, count)]
            for name, count in (("x", self.model.n_states), ("u", self.model.n_inputs))
        )
        return Program(graph, self.parameters, x, u, results)


def with_state(model: Model) -> Model:
    """The model, or a finite approximation of a fractional one."""
    if not isinstance(model, Model):
        raise InputError(f"export takes a model, such as result.model, not {type(model).__name__}")
    if isinstance(model, FractionalHammerstein):
        return approximate(model)
    if not hasattr(model, "step"):
        raise InputError(
            f"{type(model).__name__} cannot be exported, because it maps whole sequences and has "
            "no state: make it a RecurrentModel with step(x, u)"
        )
    return model


def notes_on(model: Model) -> list[str]:
    """Where the export of a model with a state differs from what its user may expect."""
    notes = [model.statement()] if isinstance(model, Approximation) else []
    if model.calibration.preparation.detrend:
        notes.append("The model was fitted to detrended signals; the export does not detrend.")
    return notes


def require_free(paths: Sequence[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(
                f"{path} exists: choose another name, or pass --overwrite (overwrite=True)"
            )


def write(files: dict[Path, bytes | str]) -> None:
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def _trace(free_run: FreeRun) -> Cell:
    model = free_run.model
    c = model.calibration
    u_offset, u_scale, y_offset, y_scale = map(
        torch.tensor, (c.u_offset, c.u_scale, c.y_offset, c.y_scale)
    )

    def physical(x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        x_next, y = check_step_result(free_run.step(x, (u - u_offset) / u_scale), x)
        return x_next, y * y_scale + y_offset

    tensors = list(tensors_of(free_run).values())
    try:
        cell, again = (trace(physical, tensors, model.n_states, model.n_inputs) for _ in range(2))
        if (cell.graph.nodes, *cell[1:]) != (again.graph.nodes, *again[1:]):
            raise NotCompilableError("it keeps state of its own between calls")
    except NotCompilableError as cause:
        name = type(model).__name__
        raise InputError(f"{name}.step cannot be exported, because {cause}") from None
    return cell
