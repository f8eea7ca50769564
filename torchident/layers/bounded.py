"""A parameter in physical units, with limits that every algorithm keeps to."""

import math
from typing import Any, Self

import torch
from torch import nn

from torchident.errors import InputError


class Bounded(nn.Parameter):
    """`Bounded(0.5, low=0, high=2)`: a first guess and its limits, as numbers or sequences."""

    low: torch.Tensor
    high: torch.Tensor

    def __new__(cls, value: Any, low: Any = -math.inf, high: Any = math.inf) -> Self:
        guess, *limits = (torch.as_tensor(x, dtype=torch.float64) for x in (value, low, high))
        parameter = torch.Tensor._make_subclass(cls, guess.detach().clone(), True)
        parameter.low, parameter.high = (limit.expand_as(guess) for limit in limits)
        if not ((parameter.low <= guess) & (guess <= parameter.high)).all():
            raise InputError(f"the guess {value} lies outside its bounds, {low} to {high}")
        return parameter

    def __init__(self, value: Any, low: Any = -math.inf, high: Any = math.inf) -> None:
        pass

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if id(self) not in memo:
            twin = torch.Tensor._make_subclass(type(self), self.data.clone(), self.requires_grad)
            twin.low, twin.high = self.low, self.high
            memo[id(self)] = twin
        return memo[id(self)]
