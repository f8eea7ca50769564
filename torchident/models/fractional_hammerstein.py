"""A polynomial, then a transfer function of fractional order (Jin and others, 2021)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.layers.base import assign, zeros
from torchident.layers.fractional_filter import FractionalFilter
from torchident.layers.grunwald_letnikov import Circle
from torchident.layers.static_maps import Polynomial
from torchident.layers.text import at_lag, linear_combination, number, numbered
from torchident.models.base import Model

_ORDERS = (0.25, 0.5, 0.8, 1.1, 1.5)
_TIMES = (1.0, 6.0, 40.0, 300.0)  # time constants, in samples
_DESCENT = {"ftol": 1e-4, "max_nfev": 25}
_HEAD = 8_000  # measured samples that a start is computed from


class FractionalHammerstein(Model):
    """x = u + g2 u^2 + ...,  y = (b0 + b1 D + ...) / (1 + a1 D + ...) x + offset + C(q)/D(q) e.

    D = s^order is the Grunwald-Letnikov derivative at the data's sample time; `na` counts the a
    and `nb` the b. Its memory has no end, so each record is taken to begin at rest.
    """

    scaled = True
    long_memory = True

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        degree: int = 3,
        *,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.map = Polynomial(n_inputs, degree, constant=False)
        self.filter = FractionalFilter(n_inputs, n_outputs, na, nb)
        self.offset = nn.Parameter(zeros(n_outputs))

    def forward(self, u: Tensor) -> Tensor:
        circle = Circle.around(u)
        # The spectra of u's powers hold no parameter, so a population or a Jacobian shares them.
        powers = torch.view_as_real(circle.spectrum(self.map.basis(u).transpose(-3, -2)))
        mapped = (self.map.weights()[:, None] @ powers.flatten(-2)).squeeze(-2)
        spectra = torch.view_as_complex(mapped.unflatten(-1, (-1, 2)).contiguous())
        return self.filter.respond(circle, spectra) + self.offset

    def impulse_response(self, length: int) -> Tensor:
        """The filter's, as (length, output, input), in the model's own units."""
        pulses = self.offset.new_zeros(self.n_inputs, length, self.n_inputs)
        pulses[:, 0].fill_diagonal_(1)
        return self.filter(pulses).permute(1, 2, 0)

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        """Given the order and the poles, the rest is a linear regression. Search those few on a
        grid, and descend from the best point of each of the best orders."""
        from scipy.optimize import least_squares

        fit, block = _Regression(self, records), self.filter
        sections, pairs = block.log_tau.shape[1], block.log_damping.numel()
        spread = np.tile(np.arange(sections) - (sections - 1) / 2, self.n_outputs)
        grid = [
            np.r_[order, order * (np.log(time) + spread), np.zeros(pairs)]
            for order, time in itertools.product(_ORDERS, _TIMES)
        ]
        costs = np.reshape([np.square(fit.residuals(x)).sum() for x in grid], (len(_ORDERS), -1))
        order, far = block.derivative.order, np.full(len(grid[0]) - 1, 30.0)
        bounds = np.r_[order.low.item(), -far], np.r_[order.high.item(), far]
        points = []
        for row in costs.min(axis=1).argsort()[:3]:
            guess = np.clip(grid[row * len(_TIMES) + costs[row].argmin()], *bounds)
            points.append(least_squares(fit.residuals, guess, bounds=bounds, **_DESCENT).x)
        fit.complete(min(points, key=fit.complete))
        yield self

    def _physical(self) -> tuple[Tensor, Tensor, Tensor]:
        """a and b for time in seconds, and the scale of x that gives the map the slope 1."""
        (a, b), (u_scale, y_scale) = self.filter.polynomials(), self.scales()
        x_scale, step = u_scale / self.map.slope(), self.dt**self.filter.derivative.order
        a, b = (x * step ** torch.arange(x.shape[-1]) for x in (a, b))
        return a, b * y_scale[:, None, None] / x_scale[:, None], x_scale

    def coefficients(self) -> dict[str, Tensor]:
        (a, b, x_scale), (u_scale, y_scale) = self._physical(), self.scales()
        return (
            self.map.coefficients(u_scale, x_scale)
            | numbered("a", a[:, 1:])
            | numbered("b", b, 0)
            | {"order": self.filter.derivative.order.clone()}
            | numbered("offset", (self.offset * y_scale)[:, None], 0)
            | self.noise.coefficients()
        )

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        """`fractional` is the recursion in `torchident.data.plants.fractional`."""
        (a, b, x_scale), (u_scale, y_scale) = self._physical(), self.scales()
        taken = {name.rstrip("0123456789") for name in (*inputs, *outputs)}
        order = f"order={number(self.filter.derivative.order)}, dt={number(self.dt)}"
        letter = "x" + "_" * ("x" in taken)
        mapped = [letter + (str(j + 1) if len(inputs) > 1 else "") for j in range(len(inputs))]
        lines = self.map.equations(inputs, mapped, u_scale, x_scale)
        for output, poles, taps, offset in zip(outputs, a, b, self.offset * y_scale, strict=True):
            terms = [
                (1, f"fractional({x}, b={_listed(own)}, a={_listed(poles)}, {order})[t]")
                for x, own in zip(mapped, taps, strict=True)
            ]
            lines.append(f"{at_lag(output)} = {linear_combination([*terms, (offset, '')])}")
        return lines


def _listed(values: Tensor) -> str:
    return f"[{', '.join(map(number, values))}]"


class _Regression:
    """The output error at a point (order, log_tau, log_damping), with a numerator of its own for
    each power of each input, and the offset, fitted by least squares."""

    def __init__(self, model: FractionalHammerstein, records: Sequence[Data]) -> None:
        self.model, self.spectra, outputs, left = model, [], [], _HEAD
        for record in sorted(records, key=len, reverse=True):
            measured = np.flatnonzero(~np.isnan(record.y).all(axis=1))[:left]
            if len(measured):
                head, left = record[: measured[-1] + 1], left - len(measured)
                powers = model.map.basis(torch.tensor(head.u)).flatten(1)
                circle = Circle.around(powers)
                self.spectra.append((circle, circle.spectrum(powers)))
                outputs.append(head.y)
        self.y = np.concatenate(outputs).T

    def terms(self, point: Array) -> Array:
        """(output, nb, input and power, time). It leaves the filter at the point."""
        block = self.model.filter
        tensors = block.derivative.order, block.log_tau, block.log_damping
        parts = np.split(point, [1, 1 + block.log_tau.numel()])
        for tensor, part in zip(tensors, parts, strict=True):
            assign(tensor, part.reshape(tensor.shape))
        with torch.no_grad():
            return torch.cat([block.terms(*record).mT for record in self.spectra], -1).numpy()

    def solve(self, terms: Array) -> tuple[Array, Array, Array]:
        """The taps, shaped as the terms less their time; the offsets; and all the residuals."""
        solutions, residuals = [], []
        for own, y in zip(terms, self.y, strict=True):
            seen = ~np.isnan(y)
            rows = np.vstack([own.reshape(-1, len(y)), np.ones(len(y))]).compress(seen, axis=1)
            solutions.append(np.linalg.lstsq(rows @ rows.T, rows @ y[seen], rcond=1e-14)[0])
            residuals.append(y[seen] - solutions[-1] @ rows)
        solved = np.array(solutions)
        return solved[:, :-1].reshape(terms.shape[:-1]), solved[:, -1], np.concatenate(residuals)

    def residuals(self, point: Array) -> Array:
        return self.solve(self.terms(point))[2]

    def complete(self, point: Array) -> float:
        """Set the whole model, and return its squared error. The map comes from the best rank-one
        approximation of the taps."""
        model, terms = self.model, self.terms(point)
        taps = self.solve(terms)[0].reshape(*terms.shape[:2], model.n_inputs, -1)
        terms = terms.reshape(*taps.shape, -1)
        # Weigh the taps by what they do to the output, which makes light of those that cancel.
        responses = np.einsum("okjp,okjt->jpot", taps, terms[:, :, :, 0])
        directions = np.linalg.svd(responses.reshape(*taps.shape[2:], -1), full_matrices=False)[0]
        model.map.set_weights(directions[..., 0])
        taps, offset, errors = self.solve(np.einsum("okjpt,jp->okjt", terms, directions[..., 0]))
        assign(model.filter.taps, taps.swapaxes(1, 2))
        assign(model.offset, offset)
        return float(errors @ errors)
