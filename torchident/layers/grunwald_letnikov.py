"""The Grunwald-Letnikov derivative, with its whole memory, at O(N log N) cost."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn

from torchident.errors import require_number
from torchident.layers.bounded import Bounded

_WRAPPED = 1e-11  # what is left of a response that wraps round; less would amplify rounding


class Circle(NamedTuple):
    """Spectra on a circle q^-1 = rho exp(-i omega), just inside the unit one.

    There a product of spectra is a causal convolution, however long the memory: rho^t damps what
    the FFT wraps round. That holds to about 1e-10 unless the response grows exponentially.
    """

    size: int
    damping: Tensor  # rho^t
    log_difference: Tensor  # the real and imaginary parts of log(1 - q^-1)

    @staticmethod
    def around(signal: Tensor) -> "Circle":
        """The circle for a signal (..., time, channel)."""
        size, *arrays = _circle(signal.shape[-2])
        return Circle(size, *(torch.as_tensor(x, device=signal.device) for x in arrays))

    def spectrum(self, signal: Tensor) -> Tensor:
        """(..., time, channel) to (..., channel, frequency)."""
        return torch.fft.rfft(signal.mT * self.damping, self.size)

    def signal(self, spectrum: Tensor) -> Tensor:
        return (torch.fft.irfft(spectrum, self.size)[..., : len(self.damping)] / self.damping).mT


@lru_cache(maxsize=4)
def _circle(length: int) -> tuple[int, np.ndarray, np.ndarray]:
    size = next_fast_len(2 * length, real=True)
    log_delay = (np.log(_WRAPPED) - 2j * np.pi * np.arange(size // 2 + 1)) / size
    logs = np.log(-np.expm1(log_delay))
    return size, _WRAPPED ** (np.arange(length) / size), np.stack([logs.real, logs.imag])


class GrunwaldLetnikov(nn.Module):
    """D^order x[t] = dt^-order sum_j w_j x[t - j],  w_0 = 1,  w_j = (1 - (order + 1) / j) w_(j-1).

    The order is trained, from `low` to `high`; a negative one integrates. Signals are
    (..., time, channel), and zero before their first sample.
    """

    def __init__(
        self, order: float = 0.5, dt: float = 1.0, low: float = -2.0, high: float = 2.0
    ) -> None:
        super().__init__()
        self.order = Bounded(order, low, high)
        self.dt = require_number("dt", dt, 1e-100)

    def transfer(self, circle: Circle) -> Tensor:
        """((1 - q^-1) / dt)^order, whose power series has the weights above."""
        log_size, angle = circle.log_difference
        size, angle = (self.order * (log_size - np.log(self.dt))).exp(), self.order * angle
        return torch.complex(size * angle.cos(), size * angle.sin())  # torch.polar is far slower

    def forward(self, x: Tensor) -> Tensor:
        circle = Circle.around(x)
        return circle.signal(self.transfer(circle) * circle.spectrum(x))
