"""A torch closure seen as a `Problem`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.optim.problem import NormalEquations


def flatten(tensors: Sequence[Tensor]) -> Array:
    """A copy of the tensors, end to end."""
    return torch.cat([t.detach().reshape(-1).cpu().double() for t in tensors]).numpy()


@torch.no_grad()
def assign(params: Sequence[Tensor], theta: Array) -> None:
    """Write a flat vector into the tensors, in place."""
    pieces = torch.tensor(theta).split([p.numel() for p in params])
    for param, piece in zip(params, pieces, strict=True):
        param.copy_(piece.view(param.shape))


class FunctionProblem:
    """The closure reads `params` and returns a scalar loss, or residuals r for the loss r'r.

    Derivatives come from autograd. A closure that returns a scalar may call `backward` itself.
    """

    def __init__(self, params: Sequence[Tensor], closure: Callable[[], Any]) -> None:
        self.params = params
        self.closure = closure

    def loss(self, theta: Array) -> float:
        return _total(self._evaluate(theta)).item()

    def losses(self, population: Array) -> Array:
        return np.array([self.loss(theta) for theta in population])

    @torch.enable_grad()
    def gradient(self, theta: Array) -> tuple[float, Array]:
        loss = _total(self._evaluate(theta))
        if not loss.isfinite():
            return loss.item(), np.full_like(theta, np.nan)
        if all(p.grad is None for p in self.params):
            self._require_graph(loss)
            loss.backward(inputs=self.params)
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.params]
        return loss.item(), flatten(grads)

    def normal_equations(self, theta: Array) -> NormalEquations:
        r, jacobian = self.linearize(theta)
        with np.errstate(over="ignore", invalid="ignore"):
            return NormalEquations(float(r @ r), r @ jacobian, jacobian.T @ jacobian)

    @torch.enable_grad()
    def linearize(self, theta: Array) -> tuple[Array, Array]:
        """The residuals (row,) and their Jacobian (row, parameter)."""
        output = self._evaluate(theta)
        if output.ndim == 0:
            raise InputError("least squares needs a closure that returns residuals, not their sum")
        self._require_graph(output)
        # J'v is linear in v, so its derivative gives J in one pass a parameter, not one a residual.
        v = torch.zeros_like(output, requires_grad=True)
        pulled = torch.autograd.grad(
            output, self.params, v, create_graph=True, materialize_grads=True
        )
        columns = [
            flatten(torch.autograd.grad(entry, v, retain_graph=True, materialize_grads=True))
            for entry in torch.cat([part.reshape(-1) for part in pulled])
        ]
        return flatten([output]), np.array(columns).T

    @torch.enable_grad()
    def _evaluate(self, theta: Array) -> Tensor:
        assign(self.params, theta)
        for param in self.params:
            param.grad = None
        output = self.closure()
        if output is None:
            raise InputError("the closure must return the loss or the residuals, not None")
        return torch.as_tensor(output, dtype=torch.float64)

    def _require_graph(self, output: Tensor) -> None:
        if not (output.requires_grad and all(p.requires_grad for p in self.params)):
            raise InputError(
                "derivatives need parameters with requires_grad=True, "
                "and a closure that computes its result from them in torch"
            )


def _total(output: Tensor) -> Tensor:
    return output if output.ndim == 0 else output.square().sum()
