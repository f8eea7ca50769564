"""A model of coloured measurement noise."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchident import limits
from torchident.errors import require_count
from torchident.layers.base import zeros
from torchident.layers.stable import stable_polynomial
from torchident.layers.text import at_lag, linear_combination, numbered


class NoiseFilter(nn.Module):
    """D(q) w = C(q) e on each channel, with white e and monic, stable C (MA) and D (AR)."""

    def __init__(self, channels: int, ma: int = 0, ar: int = 0) -> None:
        super().__init__()
        self.ma = nn.Parameter(zeros(channels, require_count("noise_ma", ma, 0, limits.ORDER)))
        self.ar = nn.Parameter(zeros(channels, require_count("noise_ar", ar, 0, limits.ORDER)))
        self.channels, self.order = channels, max(ma, ar)
        self.n_states = channels * self.order

    def polynomials(self) -> list[Tensor]:
        """The coefficients of C and D after the leading one: (channel, order) each."""
        pair = (self.ma, self.ar)
        return [pad(stable_polynomial(x), (0, self.order - x.shape[1])) for x in pair]

    def step(self, x: Tensor, w: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the prediction of w, and its error e, which is 0 where `seen` is."""
        if not self.order:
            return x, torch.zeros_like(w), seen * w
        c, d = self.polynomials()
        state = x.reshape(*x.shape[:-1], self.channels, self.order)
        predicted = state[..., 0]
        # Grouped so that the next state waits for only one product with this one.
        gain = (c - d) * seen[..., None]
        driven = pad(state[..., 1:], (0, 1)) + gain * w[..., None]
        following = driven - (d + gain) * predicted[..., None]
        return following.flatten(-2), predicted, seen * (w - predicted)

    def whiten(self, w: Tensor, seen: Tensor) -> Tensor:
        """e for whole sequences (..., time, channel), with no loop. A missing w counts as 0."""
        if not self.order:
            return seen * w
        from torchident.layers.series import convolve, invert

        length = w.shape[-2]
        c, d = (pad(x, (1, 0), value=1.0) for x in self.polynomials())
        response = convolve(d, invert(c, length), length)
        return seen * convolve(response, (seen * w).mT, length).mT

    def coefficients(self) -> dict[str, Tensor]:
        return numbered("c", stable_polynomial(self.ma)) | numbered("d", stable_polynomial(self.ar))

    def equations(self, outputs: tuple[str, ...]) -> list[str]:
        lines = []
        for output, c, d in zip(outputs, *self.polynomials(), strict=True):
            terms = [(-value, at_lag("w", lag)) for lag, value in enumerate(d, start=1)]
            terms += [(value, at_lag("e", lag)) for lag, value in enumerate([1.0, *c])]
            lines.append(f"# noise on {output}: w[t] = {linear_combination(terms)}")
        return lines if self.order else []
