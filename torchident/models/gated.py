"""Gated recurrent networks."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from torchident.data.record import Data
from torchident.errors import require_count
from torchident.layers.base import assign
from torchident.layers.network import MOST_UNITS, blank, fit_readout
from torchident.layers.text import at_lag
from torchident.models.base import RecurrentModel
from torchident.models.loops import FreeRun, Loops


class GatedModel(RecurrentModel):
    """h[t] = cell(u[t], h[t-1]),  y[t] = W h[t] + c, with `hidden` units.

    It starts with a random cell whose units remember for different times, and a least-squares W.
    """

    scaled = True
    regularization = "auto"
    cell_kind: ClassVar[type[nn.Module]]
    states_per_unit: ClassVar[int]

    def __init__(
        self,
        hidden: int = 8,
        *,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        self.hidden = require_count("hidden", hidden, 1, MOST_UNITS)
        n_states = self.states_per_unit * hidden
        super().__init__(n_inputs, n_outputs, n_states, noise_ma=noise_ma, noise_ar=noise_ar)
        self.cell = blank(self.cell_kind, n_inputs, hidden)
        self.readout = blank(nn.Linear, hidden, n_outputs)
        self._draw(np.random.default_rng(0), 10)

    def _draw(self, rng: np.random.Generator, memory: float) -> None:
        for parameter in self.cell.parameters():
            assign(parameter, rng.uniform(-1, 1, parameter.shape) / np.sqrt(self.hidden))
        assign(
            self.readout.get_parameter("weight"), rng.normal(0, 0.1, (self.n_outputs, self.hidden))
        )
        # In torch's order the second gate is the one that keeps the state, in a GRU and an LSTM.
        keep = self.cell.get_parameter("bias_hh")[self.hidden : 2 * self.hidden]
        assign(keep, np.log(np.geomspace(0.3, memory, self.hidden)))

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        record = max(records, key=len)[:20_000]
        for memory in (3, 30):
            self._draw(rng, memory)
            loops = Loops(FreeRun(self))
            run = loops.cell.simulate(
                loops.p, np.zeros((1, self.n_states)), record.u[None], keep_states=True
            )
            assert run.states is not None
            fit_readout(self.readout, run.states[0, 1:, : self.hidden], record.y[:-1])
            yield self

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        u, y = (", ".join(map(at_lag, names)) for names in (inputs, outputs))
        name = type(self).__name__.lower()
        return [f"h[t] = {name}(h[t-1], {u})  # {self.hidden} units", f"{y} = W @ h[t] + c"]


class GRU(GatedModel):
    """A gated recurrent unit; see `GatedModel`."""

    cell_kind, states_per_unit = nn.GRUCell, 1

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        h = self.cell(u, x)
        return h, self.readout(h)


class LSTM(GatedModel):
    """A long short-term memory cell, whose state is h and then c; see `GatedModel`."""

    cell_kind, states_per_unit = nn.LSTMCell, 2

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        h, c = self.cell(u, x.chunk(2, -1))
        return torch.cat([h, c], -1), self.readout(h)
