"""One filter for each channel, with their outputs summed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchident.layers.base import Block
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.text import at_lag


class ParallelFilters(Block):
    """y = sum_k B_k(q)/A_k(q) x_k. Unlike the inputs of one filter, each has its own poles."""

    def __init__(
        self, branches: int, n_outputs: int, na: int, nb: int, integrators: int = 0
    ) -> None:
        super().__init__()
        self.branches = [
            LinearFilter(1, n_outputs, na, nb, 0, integrators) for _ in range(branches)
        ]
        self.filters = nn.ModuleList(self.branches)
        self.n_outputs, self.n_states = n_outputs, branches * self.branches[0].n_states

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        states = x.split([branch.n_states for branch in self.branches], -1)
        steps = map(LinearFilter.step, self.branches, states, u.split(1, -1))
        following, outputs = zip(*steps, strict=True)
        return torch.cat(following, -1), torch.stack(outputs).sum(0)

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        return {
            name + (f"_{k + 1}" if len(self.branches) > 1 else ""): value
            for k, branch in enumerate(self.branches)
            for name, value in branch.coefficients(in_scale[k : k + 1], out_scale).items()
        }

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        if len(self.branches) == 1:
            return self.branches[0].equations(inputs, outputs, in_scale, out_scale)
        parts = [[f"{y}_{k + 1}" for y in outputs] for k in range(len(self.branches))]
        lines = []
        for k, branch in enumerate(self.branches):
            lines += branch.equations(inputs[k : k + 1], parts[k], in_scale[k : k + 1], out_scale)
        sums = zip(outputs, zip(*parts, strict=True), strict=True)
        return lines + [f"{at_lag(y)} = {' + '.join(map(at_lag, terms))}" for y, terms in sums]
