"""What all optimizers share: the flat vector, its bounds, the best point and the saved state."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import InputError, require_count
from torchident.optim.function import FunctionProblem, assign, flatten
from torchident.optim.problem import Problem

Interval = tuple[ArrayLike, ArrayLike]

_STATE_KEY = "search"  # under a parameter's key, torch would cast the state to that one's dtype
_NOT_STATE = ("defaults", "state", "param_groups", "problem")


class FlatOptimizer(torch.optim.Optimizer):
    """An optimizer of the flat NumPy vector of its parameters.

    A subclass writes `advance`, which reports the points it finds to `offer`, and sets
    `stop_reason` when it cannot go on. The parameters give the start at the first step, and hold
    the best point after each.

    Every public attribute is part of `state_dict()`, so a resumed run continues bit for bit.
    Attributes may be arrays, numbers, strings, None, lists of these, and NumPy generators.

    Args:
        bounds: hard limits (low, high), as scalars or flat arrays; they may be infinite.
        seed: starts `rng`, the only source of randomness.
        problem: what to minimise. Without it, `step` takes a closure: see `FunctionProblem`.
    """

    needs: ClassVar[str] = "losses"  # the method of `Problem` that the algorithm relies on
    default_steps: ClassVar[int] = 100  # the most steps that a default fit should run

    def __init__(
        self,
        params: ParamsT,
        *,
        bounds: Interval | None = None,
        seed: int = 0,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(params, {})
        self.problem = problem
        self.best = flatten(self._params)
        self.best_loss = math.inf
        self.size = require_count("the number of parameters", len(self.best), 1)
        unbounded = (-np.inf, np.inf)
        self.low, self.high = interval("bounds", unbounded if bounds is None else bounds, self.size)
        self.rng = np.random.default_rng(require_count("seed", seed))
        self.steps = 0
        self.stop_reason: str | None = None

    def advance(self, problem: Problem) -> None:
        """Do one step's work, from `best`. At the first step `best_loss` is still infinite."""
        raise NotImplementedError

    def diagnostics(self) -> dict[str, float]:
        """Figures that show how the search is going."""
        return {}

    def offer(self, theta: Array, loss: float) -> None:
        """Keep a point if it is the best so far."""
        if -math.inf < loss < self.best_loss:
            self.best, self.best_loss = theta.copy(), float(loss)

    def clip(self, theta: Array) -> Array:
        """The nearest point, or points, within the bounds."""
        return np.minimum(np.maximum(theta, self.low), self.high)

    def free(self, theta: Array, gradient: Array) -> np.ndarray:
        """A mask of the parameters that descent does not press against a bound."""
        return ~(((theta <= self.low) & (gradient >= 0)) | ((theta >= self.high) & (gradient <= 0)))

    def step(self, closure: Callable[[], Any] | None = None) -> float:  # type: ignore[override]
        """Advance, unless stopped, and return the best loss."""
        problem = self.problem
        if problem is None:
            if closure is None:
                raise InputError(f"{type(self).__name__} needs step(closure), or problem=")
            problem = FunctionProblem(self._params, closure)
        elif closure is not None:
            closure()
        if self.steps == 0:
            self.best = self.clip(flatten(self._params))
        try:
            if self.stop_reason is None:
                # Trial points may overflow; each algorithm rejects what is not finite.
                with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
                    self.advance(problem)
                self.steps += 1
        finally:
            assign(self._params, self.best)
        return self.best_loss

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        saved["state"][_STATE_KEY] = {
            name: _pack(value)
            for name, value in vars(self).items()
            if not (name.startswith("_") or name in _NOT_STATE or callable(value))
        }
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        search = state_dict["state"].get(_STATE_KEY, {})
        names = self.state_dict()["state"][_STATE_KEY].keys()
        if search.get("size") != self.size or names - search.keys():
            raise InputError(
                f"the saved state is not that of {type(self).__name__} on {self.size} parameters"
            )
        super().load_state_dict({**state_dict, "state": {}})
        for name, value in search.items():
            setattr(self, name, _unpack(value))

    @property
    def _params(self) -> list[torch.Tensor]:
        return [param for group in self.param_groups for param in group["params"]]


def interval(name: str, limits: Interval, size: int) -> tuple[Array, Array]:
    """Return an option that must be (low, high), as two flat arrays."""
    try:
        low, high = (np.broadcast_to(np.asarray(side, float), size).copy() for side in limits)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be (low, high), each one number or {size}") from error
    if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
        raise InputError(f"{name} must have low <= high, with a finite point between them")
    return low, high


def _pack(value: Any) -> Any:
    """A copy that `torch.load(weights_only=True)` accepts."""
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    if isinstance(value, list):
        return [_pack(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any) -> Any:
    if isinstance(value, dict) and "bit_generator" in value:
        rng = np.random.default_rng(0)
        rng.bit_generator.state = value
        return rng
    if isinstance(value, torch.Tensor):
        return value.cpu().numpy().copy()
    return [_unpack(item) for item in value] if isinstance(value, list) else value
