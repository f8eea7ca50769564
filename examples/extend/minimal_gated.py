"""A new architecture: the minimal gated unit, a GRU with one gate."""

import torch
from torch import Tensor, nn

import torchident as ti


class MinimalGated(ti.RecurrentModel):
    scaled = True  # step sees signals of about unit size

    def __init__(self, hidden: int = 4, n_inputs: int = 1, n_outputs: int = 1) -> None:
        super().__init__(n_inputs, n_outputs, n_states=hidden)
        self.gate = nn.Linear(hidden + n_inputs, hidden)
        self.candidate = nn.Linear(hidden + n_inputs, hidden)
        self.readout = nn.Linear(hidden, n_outputs)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        forget = torch.sigmoid(self.gate(torch.cat([x, u], -1)))
        new = torch.tanh(self.candidate(torch.cat([forget * x, u], -1)))
        return x + forget * (new - x), self.readout(x)
