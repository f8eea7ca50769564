"""What the blocks of a block-oriented model share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from torchident import limits
from torchident.errors import require_count


class Block(nn.Module):
    """A filter or a static map. Its reports are for signals that are the block's own times
    `in_scale` and `out_scale`, one factor a channel."""

    n_states: int = 0
    n_outputs: int

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        raise NotImplementedError


def zeros(*shape: int) -> Tensor:
    require_count("the number of parameters", math.prod(shape), 0, limits.PARAMETERS)
    return torch.zeros(shape, dtype=torch.float64)


def assign(tensor: Tensor, values: Any) -> None:
    """Set a parameter or a buffer from an array."""
    with torch.no_grad():
        tensor.copy_(values if isinstance(values, Tensor) else torch.from_numpy(np.array(values)))
