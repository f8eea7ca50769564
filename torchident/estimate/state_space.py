"""Starts for a linear state-space model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import require_count
from torchident.estimate.dynamics import Dynamics, DynamicsEstimator, rising_orders, spare_poles
from torchident.estimate.free_run import distinct, least_squares, run_states, solve, triangle
from torchident.estimate.stretches import Stretch, affordable, as_stretches


class LinearSystem(NamedTuple):
    """x(t+1) = A x + B u, y = C x + D u + offset; `error` is the free run's RMS error."""

    A: Array
    B: Array
    C: Array
    D: Array
    offset: Array
    error: float


def state_space_starts(
    records: Sequence[Data], order: int, *, feedthrough: bool
) -> list[LinearSystem]:
    """A few different systems with no pole outside the unit circle, the best first.

    Their states are uncorrelated and of about unit size on the records.
    """
    require_count("order", order, 1, limits.ORDER)
    stretches = as_stretches(records)
    nu, ny = stretches[0].u.shape[1], stretches[0].y.shape[1]
    part = affordable(stretches, order * (nu + 1) * ny)
    estimator = DynamicsEstimator(stretches, order)
    systems: list[LinearSystem] = []
    for size in rising_orders(order):
        pairs = [*estimator.candidates(size), *(_extended(best, size) for best in systems[:1])]
        systems = sorted((fit_inputs(part, *p, feedthrough) for p in pairs), key=lambda s: s.error)
    return [_whitened(s, part) for s in distinct(systems, lambda s: np.linalg.eigvals(s.A))]


def fit_inputs(stretches: Sequence[Stretch], A: Array, C: Array, feedthrough: bool) -> LinearSystem:
    """The least-squares B, D and offset in free run, with an initial state for each stretch."""
    (ny, order), nu = C.shape, stretches[0].u.shape[1]
    direct, dynamic = nu * feedthrough, order * (nu + 1)
    size = dynamic + ny * (direct + 1) + 1
    triangles = []
    for u, y in stretches:
        # The transposed system gives an output's sensitivity to a whole column of B in one run.
        pulses = np.zeros((nu + 1, len(u), 1))
        pulses[0, 0], pulses[1:, 1:, 0] = 1.0, u[:-1].T
        blocks = np.zeros((ny, dynamic + direct + 2, size))
        for i in range(ny):
            responses = run_states(A.T, pulses * C[i]).transpose(0, 2, 1).reshape(dynamic, -1)
            columns = np.vstack([responses, u.T[:direct], np.ones(len(u)), y[:, i]]).T
            places = np.r_[:dynamic, dynamic + i * direct + np.arange(direct), i - ny - 1, -1]
            blocks[i][:, places] = triangle(columns)
        triangles.append(triangle(blocks.reshape(-1, size)))
    parameters, rss = solve(triangles, order, ny)
    B, D, offset = np.split(parameters, [order * nu, -ny])
    D = D.reshape(ny, nu) if feedthrough else np.zeros((ny, nu))
    count = max(sum(np.count_nonzero(~np.isnan(y)) for _, y in stretches), 1)
    return LinearSystem(A, B.reshape(nu, order).T, C, D, offset, float(np.sqrt(rss / count)))


def _extended(system: LinearSystem, order: int) -> Dynamics:
    spare, ny = order - len(system.A), len(system.C)
    seen = np.eye(ny)[:, np.arange(spare) % ny]
    return block_diag(system.A, np.diag(spare_poles(spare))), np.hstack([system.C, seen])


def _whitened(system: LinearSystem, stretches: Sequence[Stretch]) -> LinearSystem:
    A, B, C = system[:3]
    states = np.vstack([run_states(A, (u @ B.T)[None])[0] for u, _ in stretches])
    variances, axes = np.linalg.eigh(states.T @ states / len(states))
    # A state that the input hardly moves keeps a moderate scale.
    sizes = np.sqrt(np.maximum(variances, 1e-8 * max(variances[-1], 1.0)))[::-1]
    basis, inverse = axes[:, ::-1] * sizes, (axes[:, ::-1] / sizes).T
    return system._replace(A=inverse @ A @ basis, B=inverse @ B, C=C @ basis)


def fitted_states(system: LinearSystem, u: Array, y: Array) -> Array:
    """The states (time, order) of a free run, from the first state that fits y best."""
    A, B, C, D, offset, _ = system
    drives = np.zeros((len(A) + 1, len(u), len(A)))
    drives[:-1, 0], drives[-1, 1:] = np.eye(len(A)), u[:-1] @ B.T
    *free, driven = run_states(A, drives)
    columns = [*[x @ C.T for x in free], y - driven @ C.T - u @ D.T - offset]
    # The ridge holds a first state that has decayed before any output is measured.
    table = np.vstack(
        [np.stack(columns, -1).reshape(y.size, -1), 0.01 * np.eye(len(A), len(A) + 1)]
    )
    return driven + np.tensordot(least_squares(table), free, 1)
