"""Gradient descent by any torch optimizer."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import (
    DivergenceError,
    InputError,
    require_choice,
    require_count,
    require_number,
)
from torchident.optim.base import FlatOptimizer, Interval
from torchident.optim.problem import Problem

_PROGRESS = 1e-3  # the fraction by which a step must lower the loss
_PATIENCE = 3  # steps without progress, before the rate decays
_LEAST_RATE = 1e-3  # of the first
_SPIKE = 10.0  # a gradient is cut to so many times the usual length


class Gradient(FlatOptimizer):
    """Many updates of a torch optimizer a step, at a rate that decays whenever the loss stalls.

    An update that leaves the finite numbers is undone: descent goes on from the best point, at
    half the rate.

    Args:
        optimizer: a class, or the name of one in `torch.optim`.
        lr: the first learning rate.
        options: the optimizer's other arguments, such as {"momentum": 0.9}.
        updates: how many make one step.
        decay: the factor on the rate at each stall; 1 keeps it constant.
    """

    needs = "gradient"
    default_steps = 100

    def __init__(
        self,
        params: ParamsT,
        *,
        optimizer: str | type[Optimizer] = "Adam",
        lr: float = 0.01,
        options: Mapping[str, Any] | None = None,
        updates: int = 50,
        decay: float = 0.4,
        bounds: Interval | None = None,
        seed: int = 0,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, bounds=bounds, seed=seed, problem=problem)
        self.lr = self.first_lr = require_number("lr", lr, 1e-300)
        self.updates = require_count("updates", updates, 1)
        self.decay = require_number("decay", decay, 0.01, 1)
        self.point, self.lowest, self.stalls, self.usual = self.best.copy(), math.inf, 0, 0.0
        self._vector = torch.zeros(self.size, dtype=torch.float64)
        kind = _torch_optimizer(optimizer)
        try:
            self._inner = kind([self._vector], lr=self.lr, **(options or {}))  # type: ignore[call-arg]
        except (TypeError, ValueError) as error:
            raise InputError(f"{kind.__name__} refuses its options: {error}") from error

    def diagnostics(self) -> dict[str, float]:
        return {"lr": self.lr}

    def slope(self, problem: Problem, theta: Array) -> tuple[float, Array]:
        """The loss and gradient that one update follows."""
        return problem.gradient(theta)

    def advance(self, problem: Problem) -> None:
        if self.steps == 0:
            self.point = self.best.copy()
            self.offer(self.point, problem.loss(self.point))
            if self.best_loss == math.inf:
                raise DivergenceError("the loss is not finite at the start: begin elsewhere")
        loss = problem.loss(self.point) if self._descend(problem) else math.inf
        self.offer(self.point, loss)
        if not math.isfinite(loss):
            self.point, self.lr, self.usual = self.best.copy(), self.lr / 2, 0.0
            self._inner.state.clear()
        elif loss + _PROGRESS * abs(loss) < self.lowest:
            self.lowest, self.stalls = loss, 0
        elif (stalls := self.stalls + 1) < _PATIENCE:
            self.stalls = stalls
        else:
            self.lr, self.stalls = self.lr * self.decay, 0
            if self.decay < 1 and loss - self.best_loss > abs(self.best_loss):
                self.point, self.lowest = self.best.copy(), math.inf  # it has lost its way
        if self.lr < _LEAST_RATE * self.first_lr:
            self.stop_reason = (
                "The loss no longer falls."
                if math.isfinite(loss)
                else "The gradient is not finite: try a lower lr, another start, or pso."
            )

    def _descend(self, problem: Problem) -> bool:
        """Move `point` by one step's updates, and tell whether all went well."""
        theta = self._vector.numpy()
        theta[:] = self.point
        self._inner.param_groups[0]["lr"] = self.lr

        def closure() -> float:
            loss, gradient = self.slope(problem, self.clip(theta))
            length = float(np.linalg.norm(gradient))
            if not math.isfinite(loss + length):
                raise FloatingPointError
            allowed = min(length, _SPIKE * self.usual or length)
            self.usual = 0.9 * self.usual + 0.1 * allowed if self.usual else allowed
            self._vector.grad = torch.from_numpy(gradient * (allowed / length if length else 0))
            return loss

        try:
            for _ in range(self.updates):
                self._inner.step(closure)
                theta[:] = self.clip(theta)
        except FloatingPointError:
            return False
        self.point = theta.copy()
        return True

    def state_dict(self) -> dict[str, Any]:
        # torch's own load_state_dict would change the dtype of some optimizers' counters.
        return super().state_dict() | {"inner": copy.deepcopy(self._inner.state[self._vector])}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._inner.state[self._vector] = copy.deepcopy(state_dict["inner"])


def _torch_optimizer(optimizer: str | type[Optimizer]) -> type[Optimizer]:
    if isinstance(optimizer, type) and issubclass(optimizer, Optimizer):
        return optimizer
    kinds = {kind.__name__: kind for kind in vars(torch.optim).values() if isinstance(kind, type)}
    names = sorted(kinds.keys() - {"Optimizer", "SparseAdam", "Muon"})  # these take no dense vector
    return kinds[require_choice("optimizer", optimizer, names)]
