"""A polynomial in several variables, with any set of terms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from torchident.layers.base import zeros


class Monomials(nn.Module):
    """y = weight @ terms(v). A row of `terms` lists a product's factors, padded with -1."""

    terms: Tensor

    def __init__(self, terms: np.ndarray, n_outputs: int) -> None:
        super().__init__()
        self.set_terms(terms, zeros(n_outputs, len(terms)))

    def set_terms(self, terms: Any, weight: Any) -> None:
        self.register_buffer("terms", torch.as_tensor(terms, dtype=torch.int64).clone())
        self.weight = nn.Parameter(
            torch.as_tensor(weight, dtype=torch.float64).clone().contiguous()
        )

    def forward(self, v: Tensor) -> Tensor:
        return linear(pad(v, (0, 1), value=1.0)[..., self.terms].prod(-1), self.weight)

    def names(self, variables: Sequence[str]) -> list[str]:
        """Each term as a product of these variables; "" for the constant."""
        powers = [Counter(i for i in term if i >= 0) for term in self.terms.tolist()]
        return [
            "*".join(variables[i] + (f"**{n}" if n > 1 else "") for i, n in term.items())
            for term in powers
        ]

    def in_units(self, in_scale: Tensor, out_scale: Tensor) -> Tensor:
        """The weights for variables and outputs that are these times larger."""
        return (
            self.weight * out_scale[:, None] / pad(in_scale, (0, 1), value=1.0)[self.terms].prod(-1)
        )

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        self.set_terms(state[f"{prefix}terms"], state[f"{prefix}weight"])  # a fit chose how many
        super()._load_from_state_dict(state, prefix, *rest)
