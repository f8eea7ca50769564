"""A model's time loops on arrays: its free run, and its predictor."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.scan.compiled import CompiledCell
from torchident.scan.eager import EagerCell
from torchident.scan.loop import compile_step, flatten, plain_loop
from torchident.scan.tracer import check_step_result

if TYPE_CHECKING:
    from torchident.models.base import Model


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """What a loop takes as its parameter vector, in order: the trained tensors come first."""
    named = [*module.named_parameters(), *module.named_buffers()]
    floats = [(name, tensor) for name, tensor in named if tensor.is_floating_point()]
    return dict(sorted(floats, key=lambda pair: not pair[1].requires_grad))


def count_trained(module: nn.Module) -> int:
    return sum(p.numel() for p in module.parameters() if p.requires_grad)


class FreeRun(nn.Module):
    """Inputs to outputs, for a model of either kind."""

    def __init__(self, model: "Model") -> None:
        super().__init__()
        self.model: Any = model
        self.recurrent = hasattr(model, "step")
        self.n_states, self.n_inputs = model.n_states, model.n_inputs

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model.step(x, u)
        if isinstance(result, tuple) and len(result) == 2:
            self._check(result[1], u)
        return result

    def whole(self, u: Tensor) -> Tensor:
        return self._check(self.model(u), u)

    def forward(self, x0: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        return plain_loop(self.step, x0, u) if self.recurrent else (self.whole(u), u[..., :0])

    def _check(self, y: Tensor, u: Tensor) -> Tensor:
        if y.shape != (expected := (*u.shape[:-1], self.model.n_outputs)):
            raise InputError(
                f"{type(self.model).__name__} gave an output of shape {tuple(y.shape)} where "
                f"{expected} was due; keep the features on the last axis, as in x[..., :1]"
            )
        return y


class Predictor(FreeRun):
    """From `stream` (inputs, outputs, and whether each was seen) to one-step prediction errors,
    each times its output's weight; or, without `weights`, to the predictions.

    Its state is the model's, then the noise model's. With `feedback`, a model that feeds its
    outputs back gets the measured ones.
    """

    weights: Tensor | None

    def __init__(self, model: "Model", weights: Array | None, feedback: bool) -> None:
        super().__init__(model)
        self.feedback = feedback and model.feeds_back
        self.register_buffer("weights", None if weights is None else torch.tensor(weights))
        self.widths = [model.n_inputs, model.n_outputs, model.n_outputs]
        self.n_inputs = sum(self.widths)
        self.n_states += model.noise.n_states * self.recurrent

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        model, (inputs, y, seen) = self.model, u.split(self.widths, -1)
        own, coloured = x.split([model.n_states, model.noise.n_states], -1)
        own, simulated = check_step_result(super().step(own, inputs), own)
        coloured, noise, error = model.noise.step(coloured, y - simulated, seen)
        if self.feedback:
            own = model.observe(own, torch.where(seen > 0, y, simulated + noise))
        result = simulated + noise if self.weights is None else error * self.weights
        return torch.cat([own, coloured], -1), result

    def whole(self, u: Tensor) -> Tensor:
        inputs, y, seen = u.split(self.widths, -1)
        return self.model.noise.whiten(y - super().whole(inputs), seen) * self.weights


def stream(u: Array, y: Array) -> Array:
    """A predictor's input."""
    seen = ~np.isnan(y)
    return np.concatenate([u, np.where(seen, y, 0.0), seen], axis=-1)


def signals(streamed: Array, n_inputs: int) -> tuple[Array, Array]:
    """The inverse of `stream`."""
    y, seen = np.hsplit(streamed[:, n_inputs:], 2)
    return streamed[:, :n_inputs], np.where(seen, y, np.nan)


class Loops:
    """The loops of a free run or a predictor, with the present values of its tensors, `p`."""

    def __init__(self, module: FreeRun, device: str = "cpu") -> None:
        self.tensors = tensors_of(module)
        tensors, self.n_states = list(self.tensors.values()), module.n_states
        self.p = flatten(tensors)
        compiled = None
        if module.recurrent and device == "cpu" and not any(t.is_cuda for t in tensors):
            compiled = compile_step(
                module.step, tensors, module.n_states, module.n_inputs, module.model
            )
        if compiled is None:
            module = copy.deepcopy(module).to(device)  # functional_call edits it for a while

        def run(values: list[Tensor], x0: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
            named = dict(zip(self.tensors, values, strict=True))
            return torch.func.functional_call(module, named, (x0, u))

        self.cell: CompiledCell | EagerCell = compiled or EagerCell(run, tensors, device)

    def outputs(self, x0: Array, u: Array) -> Array:
        """For one sequence (time, input)."""
        return self.cell.simulate(self.p, x0[None], u[None]).y[0]
