"""A linear filter that is stable by construction."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count
from torchident.layers.base import Block, assign, zeros
from torchident.layers.stable import free_parameters, stable_polynomial
from torchident.layers.text import at_lag, linear_combination, numbered
from torchident.scan.loop import scan


def delays(nk: int | Sequence[int], n_inputs: int) -> list[int]:
    """The option nk, as one delay for each input."""
    given = list(nk) if isinstance(nk, list | tuple) else [nk] * n_inputs
    if len(given) != n_inputs:
        raise InputError(f"nk has {len(given)} delays for {n_inputs} inputs")
    return [require_count("nk", delay, 0, limits.ORDER) for delay in given]


class LinearFilter(Block):
    """A_i(q) (1 - q^-1)^integrators y_i = sum_j B_ij(q) u_j.

    A_i = 1 + a_1 q^-1 + ... + a_na q^-na is set by reflection coefficients, so it is stable.
    B_ij has `nb` taps, the first at lag nk_j. The taps are stored relative to the noise gain of
    1 / A_i, so that moving a pole leaves the size of the output much as it was. An integrating
    filter also has a constant input, `drift`.
    """

    def __init__(
        self,
        n_inputs: int = 1,
        n_outputs: int = 1,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        integrators: int = 0,
    ) -> None:
        super().__init__()
        self.n_outputs = n_outputs
        self.na = require_count("na", na, 0, limits.ORDER)
        self.nb = require_count("nb", nb, 1, limits.ORDER)
        self.nk = delays(nk, n_inputs)
        self.integrators = require_count("integrators", integrators, 0, 3)
        self.order = max(na + integrators, max(self.nk) + nb - 1)
        self.n_states = n_outputs * self.order
        self.reflection = nn.Parameter(zeros(n_outputs, na))
        self.taps = nn.Parameter(zeros(n_outputs, n_inputs, nb) + 0.1)
        self.drift = nn.Parameter(zeros(n_outputs, 1)) if integrators else None

    def _gain(self) -> Tensor:
        per_integrator = 1e-3  # so that taps near one suit records of thousands of samples
        return per_integrator**self.integrators / self.reflection.cosh().prod(-1)[:, None, None]

    def polynomials(self) -> tuple[Tensor, Tensor]:
        """a (output, order), integrators included, and b (output, input, order + 1) from lag 0."""
        a = pad(stable_polynomial(self.reflection), (1, 0), value=1.0)
        for _ in range(self.integrators):
            a = pad(a, (0, 1)) - pad(a, (1, 0))
        taps = self.taps * self._gain()
        b = [pad(taps[:, j], (k, self.order + 1 - self.nb - k)) for j, k in enumerate(self.nk)]
        return pad(a[:, 1:], (0, self.order + 1 - a.shape[1])), torch.stack(b, 1)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """The transposed direct form, whose state is as small as the order allows."""
        a, b = self.polynomials()
        state = x.reshape(*x.shape[:-1], self.n_outputs, self.order)
        driven = (b * u[..., None, :, None]).sum(-2)
        if self.drift is not None:
            driven = driven + pad(self.drift * self._gain()[:, 0], (0, self.order))
        sums = driven + pad(state, (0, 1))
        y = sums[..., 0]
        return (sums[..., 1:] - a * y[..., None]).flatten(-2), y

    def forward(self, u: Tensor) -> Tensor:
        """The response from rest to u (batch, time, input)."""
        return scan(self.step, [*self.parameters()], u.new_zeros(len(u), self.n_states), u, self)

    def set_polynomials(self, a: Array, taps: Array) -> None:
        """From a (output, na), integrators left out, and taps (output, input, nb)."""
        assign(self.reflection, free_parameters(np.asarray(a, dtype=float)))
        assign(self.taps, np.asarray(taps) / self._gain().detach().numpy())

    def transfer_function(self, output: int = 0, input: int = 0) -> tuple[Array, Array]:
        """That path's taps from lag nk on, and its monic denominator, integrators included."""
        a, b = (polynomial.detach().numpy() for polynomial in self.polynomials())
        taps = b[output, input, self.nk[input] :][: self.nb]
        return taps, np.r_[1.0, a[output, : self.na + self.integrators]]

    def set_drift(self, drift: Array) -> None:
        """The constant on the right of each output's equation. Set the polynomials first."""
        assert self.drift is not None
        assign(self.drift, drift[:, None] / self._gain()[:, 0].detach().numpy())

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        gain = self._gain() * out_scale[:, None, None]
        named = numbered("a", stable_polynomial(self.reflection))
        named |= numbered("b", self.taps * gain / in_scale[:, None])
        return named if self.drift is None else named | numbered("drift", self.drift * gain[:, 0])

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        a, b = self.polynomials()
        b = b * out_scale[:, None, None] / in_scale[:, None]
        lines = []
        for i, output in enumerate(outputs):
            terms = [(-value, at_lag(output, lag)) for lag, value in enumerate(a[i], start=1)]
            for name, taps in zip(inputs, b[i], strict=True):
                terms += [(value, at_lag(name, lag)) for lag, value in enumerate(taps)]
            if self.drift is not None:
                terms.append((self.drift[i, 0] * self._gain()[i, 0, 0] * out_scale[i], ""))
            lines.append(f"{at_lag(output)} = {linear_combination(terms)}")
        return lines
