"""A linear state-space model with a nonlinear part beside it."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from torchident.data.record import Data
from torchident.errors import require_choice, require_count
from torchident.estimate.saturation import sensor_limits
from torchident.estimate.state_space import LinearSystem, fitted_states, state_space_starts
from torchident.estimate.stretches import aligned, as_stretches
from torchident.estimate.terms import monomials
from torchident.layers.base import assign, zeros
from torchident.layers.linear_filter import delays
from torchident.layers.monomials import Monomials
from torchident.layers.network import Network
from torchident.layers.text import at_lag, number
from torchident.models.base import RecurrentModel

_SAMPLES = 30_000  # on which the states are sized


class StateSpace(RecurrentModel):
    """x[t+1] = x + pace * (A x + B u + drift + f(x, u)),  y = C x + D u + offset + g(x).

    There are `na` states. f and g are networks with `hidden` units, polynomials of `degree`, or
    absent (`nonlinearity="none"`). D is there only for nk = 0; a larger nk delays the input.
    `pace` is each state's typical change in a sample, so that weights are of about unit size
    however fast the sampling. It starts as the best linear model, with f and g at zero.

    Args:
        linear_input: leave u out of f, which is safer for inputs larger than in training.
        linear_output: leave g out.
        saturation: clamp y at the limits where the training outputs stick, if there are any.
    """

    scaled = True
    regularization = "auto"
    pace: Tensor
    limits: Tensor | None

    def __init__(
        self,
        na: int = 3,
        nk: int | Sequence[int] = 1,
        hidden: int | Sequence[int] = 12,
        activation: str = "tanh",
        *,
        nonlinearity: str = "mlp",
        degree: int = 3,
        linear_input: bool = False,
        linear_output: bool = False,
        saturation: bool = False,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.na = require_count("na", na, 1, 200)
        self.feedthrough = min(delays(nk, n_inputs)) == 0
        self.waits = [delay - (not self.feedthrough) for delay in delays(nk, n_inputs)]
        self.n_states = na + sum(self.waits)
        self.register_buffer("pace", zeros(na) + 1)
        self.AB = nn.Parameter(-0.5 * torch.eye(na, na + n_inputs))
        self.CD = nn.Parameter(torch.eye(n_outputs, na + n_inputs * self.feedthrough))
        self.drift = nn.Parameter(zeros(na))
        self.offset = nn.Parameter(zeros(n_outputs))
        self.parts = nn.ModuleList()
        kind = require_choice("nonlinearity", nonlinearity, ("mlp", "polynomial", "none"))
        unlimited = torch.tensor([[-torch.inf], [torch.inf]]).repeat(1, n_outputs)
        self.register_buffer("limits", unlimited if saturation else None)
        self.f_width = na if linear_input else na + n_inputs
        shapes = [(self.f_width, na), (na, n_outputs)]
        for n_in, n_out in shapes[: 0 if kind == "none" else 1 if linear_output else 2]:
            if kind == "mlp":
                self.parts.append(Network(n_in, hidden, n_out, activation))
            else:
                terms = monomials(n_in, require_count("degree", degree, 2, 30))
                self.parts.append(Monomials(terms[n_in + 1 :], n_out))

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        x, *waiting = x.split([self.na, *self.waits], -1)
        lines = [torch.cat(pair, -1) for pair in zip(u.split(1, -1), waiting, strict=True)]
        xu = torch.cat([x, *[line[..., -1:] for line in lines]], -1)
        change, y = (
            linear(xu, self.AB, self.drift),
            linear(xu if self.feedthrough else x, self.CD, self.offset),
        )
        if self.parts:
            change = change + self.parts[0](xu[..., : self.f_width])
        if len(self.parts) > 1:
            y = y + self.parts[1](x)
        if self.limits is not None:
            y = y.clamp(*self.limits)
        return torch.cat([x + self.pace * change, *[line[..., :-1] for line in lines]], -1), y

    def penalized(self) -> Iterator[nn.Parameter]:
        return self.parts.parameters()

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        stretches = aligned(as_stretches(records), self.waits)
        delayed = [records[0].replace(u=u, y=y) for u, y in stretches]
        systems = state_space_starts(delayed, self.na, feedthrough=self.feedthrough)
        if self.limits is not None:
            assign(self.limits, sensor_limits(np.concatenate([record.y for record in records])))
        networks = [part for part in self.parts if isinstance(part, Network)]
        for system in (systems[:2] * 4)[:4] if networks else systems:
            self._set_linear(system, max(delayed, key=len))
            for network in networks:
                network.draw(rng)
            yield self

    def _set_linear(self, system: LinearSystem, record: Data) -> None:
        """In a basis where the states on the record have zero mean and unit size, as f needs."""
        A, B, C, D, offset, _ = system
        states = fitted_states(system, record.u[:_SAMPLES], record.y[:_SAMPLES])
        mean, size = states.mean(axis=0), states.std(axis=0)
        size = np.maximum(size, 1e-3 * size.max()) if size.any() else size + 1
        pace = np.clip(np.sqrt(np.mean(np.diff(states, axis=0) ** 2, axis=0)) / size, 1e-5, 1)
        change = A - np.eye(self.na)
        assign(self.pace, pace)
        assign(self.AB, np.c_[change * size, B] / (size * pace)[:, None])
        assign(self.drift, change @ mean / (size * pace))
        assign(self.CD, np.c_[C * size, D] if self.feedthrough else C * size)
        assign(self.offset, offset + C @ mean)

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        u, y = ", ".join(map(at_lag, inputs, self.waits)), ", ".join(map(at_lag, outputs))
        arguments = f"x[t], {u}" if self.f_width > self.na else "x[t]"
        f, g = f" + f({arguments})" * bool(self.parts), " + g(x[t])" * (len(self.parts) > 1)
        direct = f" + D @ [{u}]" if self.feedthrough else ""
        size = f", {self.parts[0]}" if self.parts and isinstance(self.parts[0], Network) else ""
        lines = [
            f"x[t+1] = A @ x[t] + B @ [{u}] + drift{f}  # {self.na} states{size}",
            f"{y} = C @ x[t]{direct} + offset{g}",
        ]
        if self.limits is not None:
            for output, (low, high) in zip(
                outputs, (self.limits * self.scales()[1]).T, strict=True
            ):
                lines.append(
                    f"{at_lag(output)} = clip({at_lag(output)}, {number(low)}, {number(high)})"
                )
        return lines
