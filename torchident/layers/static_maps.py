"""Static nonlinearities, one for each channel. Each is a weighted sum of basis functions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchident import limits
from torchident.arrays import Array
from torchident.errors import require_choice, require_count
from torchident.layers.base import Block, assign, zeros
from torchident.layers.text import at_lag, linear_combination, number, numbered


class StaticMap(Block):
    """y_i = sum_k weights[i, k] basis_k(x_i). It starts as the identity."""

    def basis(self, x: Tensor) -> Tensor:
        """(..., channel) to (..., channel, function)."""
        raise NotImplementedError

    def weights(self) -> Tensor:
        raise NotImplementedError

    def set_weights(self, weights: Array) -> None:
        raise NotImplementedError

    def cover(self, x: Array) -> None:
        """Spread the basis over the values x (sample, channel)."""

    def slope(self) -> Tensor:
        """The gain that reports leave to the filter beside this map."""
        return zeros(self.n_outputs) + 1

    def forward(self, x: Tensor) -> Tensor:
        return (self.basis(x) * self.weights()).sum(-1)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        return x, self(u)

    def features(self, x: Array) -> Array:
        """`basis`, on arrays."""
        with torch.no_grad():
            return self.basis(torch.tensor(x)).numpy()

    def on_array(self, x: Array) -> Array:
        with torch.no_grad():
            return torch.cat([self(part) for part in torch.tensor(x).split(2**15)]).numpy()

    def fit(self, x: Array, y: Array) -> None:
        """Least squares on samples (sample, channel), skipping NaN in y."""
        stride = max(1, len(x) // 20_000)
        self.cover(x)
        features, weights = self.features(x[::stride]), []
        for channel, target in enumerate(y[::stride].T):
            known = ~np.isnan(target)
            weights.append(np.linalg.lstsq(features[known, channel], target[known], rcond=1e-8)[0])
        self.set_weights(np.array(weights))


class Polynomial(StaticMap):
    """g0 + g1 x + ... + g_degree x^degree.

    g1 is not trained, because a filter beside the map holds the same gain. Without `constant`,
    g0 is zero.
    """

    linear: Tensor

    def __init__(self, channels: int = 1, degree: int = 3, constant: bool = True) -> None:
        super().__init__()
        self.n_outputs, self.degree = channels, require_count("degree", degree, 1, 30)
        self.constant = nn.Parameter(zeros(channels, 1)) if constant else None
        self.register_buffer("linear", zeros(channels, 1) + 1)
        self.higher = nn.Parameter(zeros(channels, degree - 1))

    def basis(self, x: Tensor) -> Tensor:
        first = 1 if self.constant is None else 0
        return torch.stack([x**power for power in range(first, self.degree + 1)], -1)

    def weights(self) -> Tensor:
        parts = [self.constant, self.linear, self.higher]
        return torch.cat([part for part in parts if part is not None], -1)

    def set_weights(self, weights: Array) -> None:
        if self.constant is not None:
            assign(self.constant, weights[:, :1])
        assign(self.linear, weights[:, -self.degree, None])
        assign(self.higher, weights[:, weights.shape[1] - self.degree + 1 :])

    def slope(self) -> Tensor:
        return torch.where(self.linear.abs() > 1e-6, self.linear, 1.0)[:, 0]

    def _in_units(self, in_scale: Tensor, out_scale: Tensor) -> Tensor:
        g = pad(self.weights(), (int(self.constant is None), 0))
        return g * out_scale[:, None] / in_scale[:, None] ** torch.arange(self.degree + 1)

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        g = self._in_units(in_scale, out_scale)
        constant = {} if self.constant is None else numbered("g", g[:, :1], 0)
        return constant | numbered("g", g[:, 2:], 2)

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        lines = []
        for x, y, g in zip(inputs, outputs, self._in_units(in_scale, out_scale), strict=True):
            powers = ["", at_lag(x), *[f"{at_lag(x)}**{n}" for n in range(2, self.degree + 1)]]
            lines.append(f"{at_lag(y)} = {linear_combination(zip(g, powers, strict=True))}")
        return lines


class Spline(StaticMap):
    """`units` cubic B-splines on even knots, continued beyond the data by straight lines, which are
    tangents unless it is `flat`."""

    span: Tensor

    def __init__(self, channels: int = 1, units: int = 12) -> None:
        super().__init__()
        self.n_outputs, self.units = channels, require_count("units", units, 4, limits.ORDER)
        self.flat = False
        self.register_buffer("span", zeros(2, channels))
        self.values = nn.Parameter(zeros(channels, units))
        self.cover(np.array([[-3.0], [3.0]]))

    def cover(self, x: Array) -> None:
        low, high = np.quantile(x, [0.0005, 0.9995], axis=0)
        high = np.where(high > low, high, low + 1)
        assign(self.span, [low, high])
        centres = (np.arange(self.units) - 1) / (self.units - 3)
        assign(self.values, low[:, None] + (high - low)[:, None] * centres)

    def basis(self, x: Tensor) -> Tensor:
        low, high = self.span
        pieces = self.units - 3
        z = ((x - low) * (pieces / (high - low)))[..., None]
        inside = z.clamp(0, pieces)
        # A cubic B-spline is the fourth difference of truncated cubes.
        splines = pad((inside - torch.arange(-3, pieces, device=x.device)).relu() ** 3, (0, 4))
        for _ in range(4):
            splines = splines[..., :-1] - splines[..., 1:]
        if self.flat:
            return splines * (1 / 6)
        slope = z.new_tensor([-3.0, 0.0, 3.0])
        below, above = (z - inside).clamp(max=0) * slope, (z - inside).clamp(min=0) * slope
        return (splines + pad(below, (0, pieces)) + pad(above, (pieces, 0))) * (1 / 6)

    def weights(self) -> Tensor:
        return self.values

    def set_weights(self, weights: Array) -> None:
        assign(self.values, weights)

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        return numbered("g", self.values * out_scale[:, None])

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        rows = zip(
            inputs, outputs, (self.span * in_scale).T, self.values * out_scale[:, None], strict=True
        )
        lines = []
        for x, y, span, values in rows:
            (low, high), listed = map(number, span), ", ".join(map(number, values))
            at = f"min(max({at_lag(x)}, {low}), {high})" if self.flat else at_lag(x)
            lines.append(f"{at_lag(y)} = bspline({at}, {low}, {high}, [{listed}])")
        return lines


class MLP(StaticMap):
    """g0 + g1 x + sum_k g_k tanh(gain_k x + bias_k), with `units` hidden units."""

    def __init__(self, channels: int = 1, units: int = 12) -> None:
        super().__init__()
        self.n_outputs, self.units = channels, require_count("units", units, 1, limits.ORDER)
        self.gain = nn.Parameter(zeros(channels, units))
        self.bias = nn.Parameter(zeros(channels, units))
        self.readout = nn.Parameter(pad(zeros(channels, 1) + 1, (1, units)))
        self.cover(np.array([[-3.0], [3.0]]))

    def cover(self, x: Array) -> None:
        low, high = np.quantile(x, [0.005, 0.995], axis=0)[..., None]
        width = np.where(high > low, high - low, 1.0) / self.units
        assign(self.gain, 1 / width)
        assign(self.bias, -low / width - np.arange(self.units) - 0.5)

    def basis(self, x: Tensor) -> Tensor:
        x = x[..., None]
        return torch.cat([x**0, x, torch.tanh(self.gain * x + self.bias)], -1)

    def weights(self) -> Tensor:
        return self.readout

    def set_weights(self, weights: Array) -> None:
        assign(self.readout, weights)

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        g = self.readout * out_scale[:, None]
        named = numbered("g", torch.cat([g[:, :1], g[:, 1:2] / in_scale[:, None], g[:, 2:]], -1), 0)
        return (
            named
            | numbered("gain", self.gain / in_scale[:, None], 2)
            | numbered("bias", self.bias, 2)
        )

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        lines = []
        for i, (x, y) in enumerate(zip(map(at_lag, inputs), outputs, strict=True)):
            g = self.readout[i] * out_scale[i]
            inner = zip(self.gain[i] / in_scale[i], self.bias[i], strict=True)
            units = [f"tanh({linear_combination([(k, x), (bias, '')])})" for k, bias in inner]
            terms = [(g[0], ""), (g[1] / in_scale[i], x), *zip(g[2:], units, strict=True)]
            lines.append(f"{at_lag(y)} = {linear_combination(terms)}")
        return lines


def static_map(
    kind: str, channels: int, degree: int, units: int, constant: bool = True
) -> StaticMap:
    """The map that a model's options `nonlinearity`, `degree` and `units` ask for."""
    if require_choice("nonlinearity", kind, ("polynomial", "spline", "mlp")) == "polynomial":
        return Polynomial(channels, degree, constant)
    return Spline(channels, units) if kind == "spline" else MLP(channels, units)
