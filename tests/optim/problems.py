"""Problems with known minima, and a driver."""

import numpy as np
import torch

from torchident.optim import NormalEquations


class Squares:
    """A `Problem` from residuals over the last axis, differentiated by the complex step."""

    def __init__(self, residuals):
        self.residuals = residuals
        self.points = []
        self.jacobians = 0

    def losses(self, population):
        self.points.extend(population.copy())
        return (self.residuals(population) ** 2).sum(axis=-1)

    def loss(self, theta):
        return float(self.losses(theta[None])[0])

    def normal_equations(self, theta):
        self.jacobians += 1
        transposed = self.residuals(theta + 1e-40j * np.eye(len(theta))).imag / 1e-40
        gradient = transposed @ self.residuals(theta)
        return NormalEquations(self.loss(theta), gradient, transposed @ transposed.T)

    def gradient(self, theta):
        loss, half_gradient, _ = self.normal_equations(theta)
        return loss, 2 * half_gradient


def rosenbrock(x):
    return np.concatenate([10 * (x[..., 1:] - x[..., :-1] ** 2), 1 - x[..., :-1]], axis=-1)


def vector(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def finish(optimizer, closure=None):
    """Step until the optimizer stops by itself; return the loss after each step."""
    losses = []
    while optimizer.stop_reason is None:
        assert len(losses) < optimizer.default_steps
        losses.append(optimizer.step(closure))
    return losses


def minimise(algorithm, problem, start, **options):
    x = vector(start)
    optimizer = algorithm([x], problem=problem, **options)
    finish(optimizer)
    return x.detach().numpy(), optimizer
