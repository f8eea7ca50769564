"""A transfer function in s^order that is stable by construction."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchident.arrays import Array
from torchident.errors import require_count
from torchident.layers.base import assign, zeros
from torchident.layers.grunwald_letnikov import Circle, GrunwaldLetnikov

_MOST_TERMS = 20  # powers of s^order; higher ones overflow
_OCTAVES = 20  # below the Nyquist frequency, over which a term's size is measured


class FractionalFilter(nn.Module):
    """y_i = sum_j B_ij(D) / A_i(D) u_j, where D is the `derivative` s^order, with time in samples.

    A = 1 + a_1 D + ... + a_na D^na is a product of sections 1 + 2 zeta tau D + (tau D)^2, and of
    1 + tau D if na is odd. They have tau > 0 and zeta > -cos(order pi / 2), which are just the
    stable ones. B = b_0 + b_1 D + ... has `nb` terms. The taps are stored relative to the size of
    D^k / A, so that moving a pole or the order leaves the size of the output much as it was.
    """

    def __init__(
        self, n_inputs: int = 1, n_outputs: int = 1, na: int = 2, nb: int = 2, order: float = 0.5
    ) -> None:
        super().__init__()
        self.na = require_count("na", na, 0, _MOST_TERMS)
        self.nb = require_count("nb", nb, 1, _MOST_TERMS)
        self.derivative = GrunwaldLetnikov(order, low=0.02, high=1.98)
        self.log_tau = nn.Parameter(zeros(n_outputs, 1) + 1.5 + torch.arange((na + 1) // 2))
        self.log_damping = nn.Parameter(zeros(n_outputs, na // 2))
        self.taps = nn.Parameter(pad(zeros(n_outputs, n_inputs, 1) + 0.5, (0, nb - 1)))

    def polynomials(self) -> tuple[Tensor, Tensor]:
        """a (output, na + 1), which begins with 1, and b (output, input, nb)."""
        tau = self.log_tau.exp()
        zeta = self.log_damping.exp() - torch.cos(self.derivative.order * (math.pi / 2))
        a = pad(tau[:, self.na // 2 :], (1, 0), value=1.0)
        for k in range(self.na // 2):
            t, z = tau[:, k, None], zeta[:, k, None]
            a = pad(a, (0, 2)) + 2 * z * t * pad(a, (1, 1)) + t * t * pad(a, (2, 0))
        return a, self.taps / self.sizes()[:, None]

    def sizes(self) -> Tensor:
        """A smooth stand-in for the noise gain of each D^k / A, as (output, nb)."""
        device = self.taps.device
        omega = 2.0 ** (1 - torch.arange(_OCTAVES, dtype=torch.float64, device=device))
        d = omega**self.derivative.order
        sections = 1 + (self.log_tau.exp()[..., None] * d).square()
        squared = sections.prod(1) * sections[:, : self.na // 2].prod(1)
        powers = d ** (2 * torch.arange(self.nb, device=device)[:, None])
        return (powers * omega / (4 * squared[:, None])).sum(-1).sqrt()

    def set_polynomials(self, a: Array, b: Array) -> None:
        """From a (output, na), without its 1, and b (output, input, nb), for the present order.

        Unstable roots are first drawn in.
        """
        least = -math.cos(self.derivative.order.item() * math.pi / 2)
        log_tau, log_damping = [], []
        for row in np.asarray(a, dtype=float):
            taus = -np.roots([1, *row])
            real, pairs = np.sort(np.abs(taus[taus.imag == 0]) + 1e-100), taus[taus.imag > 0]
            first, second = real[:-1:2], real[1::2]
            tau = np.r_[np.abs(pairs), np.sqrt(first * second)]
            zeta = np.r_[pairs.real, (first + second) / 2] / tau
            log_tau.append(np.log(np.r_[tau, real[2 * len(first) :]]))
            log_damping.append(np.log(np.maximum(zeta - least, 1e-9)))
        assign(self.log_tau, log_tau)
        assign(self.log_damping, log_damping)
        assign(self.taps, np.asarray(b) * self.sizes().detach().numpy()[:, None])

    def respond(self, circle: Circle, spectra: Tensor) -> Tensor:
        """The outputs (..., time, output) for the inputs' spectra (..., input, frequency)."""
        (a, b), d = self.polynomials(), self.derivative.transfer(circle)
        parts = (_horner(b, d) * spectra[..., None, :, :]).unbind(-2)
        return circle.signal(sum(parts[1:], parts[0]) / _horner(a, d))

    def terms(self, circle: Circle, spectra: Tensor) -> Tensor:
        """What multiplies each tap in the outputs: (output, nb, time, input)."""
        d = self.derivative.transfer(circle)
        terms = [1 / _horner(self.polynomials()[0], d)]
        for _ in range(self.nb - 1):
            terms.append(terms[-1] * d)
        scaled = torch.stack(torch.broadcast_tensors(*terms), 1) * (1 / self.sizes()[..., None])
        return circle.signal(scaled[:, :, None] * spectra)

    def forward(self, u: Tensor) -> Tensor:
        """The response from rest to u (..., time, input)."""
        circle = Circle.around(u)
        return self.respond(circle, circle.spectrum(u))


def _horner(coefficients: Tensor, d: Tensor) -> Tensor:
    """Polynomials (..., power) at the points d."""
    *lower, value = coefficients.to(d.dtype)[..., None].unbind(-2)
    for coefficient in reversed(lower):
        value = (value * d).add_(coefficient)
    return value
