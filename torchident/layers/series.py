"""Power series in the delay q^-1, on the last axis, at O(N log N) cost."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor


def convolve(a: Tensor, b: Tensor, length: int) -> Tensor:
    """The first `length` coefficients of the product."""
    a, b = a[..., :length], b[..., :length]
    size = next_fast_len(max(a.shape[-1] + b.shape[-1] - 1, length), real=True)
    return torch.fft.irfft(torch.fft.rfft(a, size) * torch.fft.rfft(b, size), size)[..., :length]


def invert(a: Tensor, length: int) -> Tensor:
    """The first `length` coefficients of 1 / a. Each Newton step doubles those that are known."""
    inverse = 1 / a[..., :1]
    while (known := inverse.shape[-1]) < length:
        size = 2 * known
        spectrum = torch.fft.rfft(inverse, size)
        # What wraps round falls on the first half, which is known to be 1, 0, 0, ...
        defect = torch.fft.irfft(torch.fft.rfft(a[..., :size], size) * spectrum, size)[..., known:]
        correction = torch.fft.irfft(torch.fft.rfft(defect, size) * spectrum, size)[..., :known]
        inverse = torch.cat([inverse, -correction], -1)
    return inverse[..., :length]
