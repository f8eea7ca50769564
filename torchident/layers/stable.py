"""Monic polynomials in q^-1 whose roots stay inside the unit circle, whatever the parameters."""

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array


def stable_polynomial(free: Tensor) -> Tensor:
    """a of 1 + a[0] q^-1 + ..., whose reflection coefficients are tanh(free), on the last axis."""
    reflection = free.tanh()
    a = reflection[..., :0]
    for order in range(free.shape[-1]):
        k = reflection[..., order : order + 1]
        a = torch.cat([a + k * a.flip(-1), k], -1)
    return a


def free_parameters(a: Array) -> Array:
    """The inverse of `stable_polynomial`. Roots on or outside the circle are first drawn in."""
    radius = max((np.abs(np.roots([1, *row])).max(initial=0) for row in a), default=0)
    a = a * (min(1, (1 - 1e-7) / max(radius, 0.5)) ** np.arange(1, a.shape[-1] + 1))
    free = np.zeros_like(a)
    for order in reversed(range(a.shape[-1])):
        k = np.clip(a[:, -1:], -1 + 1e-14, 1 - 1e-14)
        free[:, order] = np.arctanh(k[:, 0])
        a = (a[:, :-1] - k * a[:, :-1][:, ::-1]) / (1 - k**2)
    return free
