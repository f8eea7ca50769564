"""Block models as regressions on their hidden signals, which an auxiliary model simulates."""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn.utils import vector_to_parameters

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.layers.base import assign
from torchident.layers.grunwald_letnikov import Circle
from torchident.layers.stable import free_parameters
from torchident.scan.loop import flatten
from torchident.training.objective import Objective

_MOST_RADIUS = 1 - 1e-4


class Auxiliary:
    """The objective, and a copy of its model to move between theta and coefficients with.

    Like the papers, it takes each record to begin at rest.
    """

    def __init__(self, objective: Objective) -> None:
        if objective.regularization or (objective.settings.shooting and objective.model.n_states):
            raise InputError("an auxiliary model takes no regularization or shooting: use lm")
        self.objective, self.loss, self.gradient = objective, objective.loss, objective.gradient
        self.model: Any = copy.deepcopy(objective.model)
        self.trained = [p for p in self.model.parameters() if p.requires_grad]
        self.y = np.concatenate([record.y for record in objective.records]).T

    def load(self, theta: Array) -> None:
        vector_to_parameters(torch.tensor(self.objective.parameters(theta)), self.trained)

    def theta(self) -> Array:
        theta, objective = np.zeros_like(self.objective.start), self.objective
        theta[: objective.n_free] = flatten(self.trained) / objective.unit
        return theta


class WienerRegression(Auxiliary):
    """y = [-x[t-1..], u[t-nk..], 1, x^2.., e[t-1..], -w[t-1..]] . [a, b, g0, g2.., c, d] + e

    for each output, where w = y - g(x) is the coloured noise and x has the slope of g in it.
    """

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        block, noise = self.model.filter, self.model.noise
        self.slope = self.model.map.slope().numpy()[:, None]
        self.powers = np.r_[0, 2 : self.model.map.degree + 1]
        taps = block.nb * self.model.n_inputs
        self.edges = np.cumsum([block.na, taps, len(self.powers), noise.ma.shape[1]])
        self.inputs = [
            np.vstack([_lags(u, nk, block.nb) for u, nk in zip(r.u.T, block.nk, strict=True)])
            for r in objective.records
        ]

    @torch.no_grad()
    def coefficients(self, theta: Array) -> Array:
        self.load(theta)
        block, noise = self.model.filter, self.model.noise
        (a, b), (c, d) = block.polynomials(), noise.polynomials()
        taps = np.hstack([b[:, j, nk : nk + block.nb] for j, nk in enumerate(block.nk)])
        g = self.model.map.weights().numpy()[:, self.powers] / self.slope**self.powers
        c, d = c[:, : noise.ma.shape[1]], d[:, : noise.ar.shape[1]]
        return np.hstack([a[:, : block.na], taps * self.slope, g, c, d])

    def point(self, coefficients: Array) -> Array:
        a, b, g, c, d = np.split(coefficients, self.edges, axis=1)
        model = self.model
        model.filter.set_polynomials(_stable(a), (b / self.slope).reshape(model.filter.taps.shape))
        model.map.set_weights(np.insert(g * self.slope**self.powers, [1], self.slope, axis=1))
        assign(model.noise.ma, free_parameters(_stable(c)))
        assign(model.noise.ar, free_parameters(d))
        return self.theta()

    def moments(self, coefficients: Array) -> tuple[Array, Array]:
        from scipy.signal import lfilter

        size = coefficients.shape[1]
        gram, moment = np.zeros((len(coefficients), size, size)), np.zeros_like(coefficients)
        a, b, g, c, d = np.split(coefficients, self.edges, axis=1)
        a, c = _stable(a), _stable(c)
        for record, inputs in zip(self.objective.records, self.inputs, strict=True):
            for i, y in enumerate(record.y.T):
                x, seen = lfilter([1.0], [1.0, *a[i]], b[i] @ inputs), ~np.isnan(y)
                powers = np.vstack([np.ones_like(x), *np.cumprod([x] * len(g[i]), axis=0)[1:]])
                w = np.where(seen, y - x - g[i] @ powers, 0)
                e = lfilter([1.0, *d[i]], [1.0, *c[i]], w)
                noise = _lags(e, 1, c.shape[1]), _lags(-w, 1, d.shape[1])
                rows = np.vstack([_lags(-x, 1, a.shape[1]), inputs, powers, *noise])
                rows[:, ~seen] = 0
                gram[i] += rows @ rows.T
                moment[i] += rows @ np.where(seen, y, 0)
        return gram, moment


class FractionalRegression(Auxiliary):
    """y = [-D z, -D^2 z.., D^j u^k.., 1] . [a1, a2.., b_j g_k.., offset] + e for each output,

    where z is the filter's output, and each product b_j g_k is a coefficient of its own.
    """

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        order = self.model.filter.derivative.order
        before = self.trained[: [p is order for p in self.trained].index(True)]
        self.order = sum(p.numel() for p in before)

    @torch.no_grad()
    def regression(self, theta: Array) -> tuple[Array, Array, Array]:
        self.load(theta)
        model, rows = self.model, []
        block, n = model.filter, model.n_outputs
        for record in self.objective.records:
            u = torch.tensor(record.u)
            circle = Circle.around(u)
            d = block.derivative.transfer(circle)
            z, powers = map(
                circle.spectrum, (model.offset - model(u), model.map.basis(u).flatten(1))
            )
            past = [circle.signal(z * d**i).T[..., None] for i in range(1, block.na + 1)]
            driven = [circle.signal(powers * d**j).expand(n, -1, -1) for j in range(block.nb)]
            rows.append(torch.cat([*past, *driven, u.new_ones(n, len(u), 1)], -1))
        a, b = block.polynomials()
        products = (b.mT[..., None] * model.map.weights()).flatten(1)
        coefficients = torch.cat([a[:, 1:], products, model.offset[:, None]], 1)
        return coefficients.numpy(), torch.cat(rows, 1).numpy(), self.y

    def point(self, coefficients: Array, theta: Array) -> Array:
        """b comes from the products with u itself, whose g is fixed; the other g from b."""
        self.load(theta)
        model = self.model
        a, products, offset = np.split(coefficients, [model.filter.na, -1], axis=1)
        products = products.reshape(model.n_outputs, model.filter.nb, model.n_inputs, -1)
        b = products[..., 0] / model.map.slope().numpy()
        squares = np.square(b).sum(axis=(0, 1))[:, None] + np.finfo(float).tiny
        assign(model.map.higher, np.einsum("ojik,oji->ik", products[..., 1:], b) / squares)
        model.filter.set_polynomials(a, b.swapaxes(1, 2))
        assign(model.offset, offset[:, 0])
        return self.theta()


def _lags(signal: Array, first: int, count: int) -> Array:
    """The signal delayed by first, first + 1, ... samples, as rows."""
    rows = np.zeros((count, len(signal)))
    for row, lag in zip(rows, range(first, len(signal)), strict=False):
        row[lag:] = signal[: len(signal) - lag]
    return rows


def _stable(a: Array) -> Array:
    """Polynomials 1 + a[0] q^-1 + ..., a row each, with their roots drawn inside the circle."""
    radii = np.array([np.abs(np.roots([1, *row])).max(initial=_MOST_RADIUS) for row in a])
    return a * (_MOST_RADIUS / radii[:, None]) ** np.arange(1, a.shape[1] + 1)
