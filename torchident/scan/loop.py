"""Runs a step over time: compiled where that can be done, in the plain loop elsewhere."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.errors import TorchidentWarning
from torchident.scan.compiled import CompiledCell
from torchident.scan.graph import Cell
from torchident.scan.recipes import recipe
from torchident.scan.tracer import NotCompilableError, Step, check_step_result, trace

_REMEMBERED = 512  # keys
_cells: OrderedDict[tuple, CompiledCell] = OrderedDict()
_warned: set[tuple[type, str]] = set()
_lock = threading.RLock()


def plain_loop(step: Step, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
    """Outputs (..., time, output) and the state after each sample (..., time, state)."""
    outputs, states = [], []
    for sample in u.unbind(-2):
        x, y = check_step_result(step(x, sample), x)
        outputs.append(y)
        states.append(x)
    return torch.stack(outputs, dim=-2), torch.stack(states, dim=-2)


def compile_step(
    step: Step, tensors: Sequence[Tensor], n_states: int, n_inputs: int, owner: object = None
) -> CompiledCell | None:
    """The loops of `step`, or None, with one warning for each class of `owner` and cause.

    A user's step is traced at every call, since anything that it reads may have changed. The values
    of `tensors` are arguments of the loops, and are never compiled in.
    """
    known = recipe(step)
    if known is not None and (remembered := _cells.get((known, len(tensors)))):
        return remembered
    try:
        with _lock:  # torch keeps some of a tracing mode's flags in globals
            cell = trace(step, tensors, n_states, n_inputs)
            key = _identity(cell)
            if key not in _cells and key != _identity(trace(step, tensors, n_states, n_inputs)):
                raise NotCompilableError("it keeps state of its own between calls")
    except NotCompilableError as cause:
        if (type(owner), str(cause)) not in _warned:
            _warned.add((type(owner), str(cause)))
            name = "the step" if owner is None else f"{type(owner).__name__}.step"
            message = f"{name} runs in the plain loop, far slower than compiled, because {cause}"
            warnings.warn(message, TorchidentWarning, stacklevel=2)
        return None
    with _lock:
        compiled = _cells.get(key) or _cells.setdefault(key, CompiledCell(cell))
        _cells.move_to_end(key)
        if known is not None:
            _cells[known, len(tensors)] = compiled
        while len(_cells) > _REMEMBERED:
            _cells.popitem(last=False)
    return compiled


def _identity(cell: Cell) -> tuple:
    graph = cell.graph
    return graph.n_parameters, tuple(graph.nodes[graph.n_parameters :]), *cell[1:]


def flatten(tensors: Sequence[Tensor]) -> Array:
    """The parameter vector that a compiled cell takes."""
    return np.concatenate([np.zeros(0), *[t.detach().cpu().numpy().ravel() for t in tensors]])


def scan(
    step: Step, tensors: Sequence[Tensor], x0: Tensor, u: Tensor, owner: object = None
) -> Tensor:
    """Outputs (batch, time, output), differentiable in `tensors`, `x0` and `u`.

    Devices other than the CPU, other precisions and torch.func's transforms get the plain loop.
    """
    native = all(t.device.type == "cpu" and t.dtype == torch.float64 for t in (x0, u, *tensors))
    if native and not torch._C._are_functorch_transforms_active():
        cell = compile_step(step, tensors, x0.shape[-1], u.shape[-1], owner)
        if cell and torch.is_grad_enabled():
            return _Scan.apply(cell, x0, u, *tensors)
        if cell:
            return torch.from_numpy(cell.simulate(flatten(tensors), _array(x0), _array(u)).y)
    return plain_loop(step, x0, u)[0]


def _array(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cell: CompiledCell, x0: Tensor, u: Tensor, *tensors: Tensor) -> Tensor:
        run, ctx.pull = cell.linearize(
            flatten(tensors), _array(x0), _array(u), for_inputs=u.requires_grad
        )
        ctx.save_for_backward(x0, u, *tensors)  # so that torch notices a change in place
        return torch.from_numpy(run.y)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, y_bar: Tensor) -> tuple[Tensor | None, ...]:
        x0, _, *tensors = ctx.saved_tensors
        flat, x0_bar, u_bar = ctx.pull(_array(y_bar), np.zeros(x0.shape))
        parts = torch.from_numpy(flat).split([tensor.numel() for tensor in tensors])
        shaped = [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]
        u_gradient = None if u_bar is None else torch.from_numpy(u_bar)
        return None, torch.from_numpy(x0_bar), u_gradient, *shaped
