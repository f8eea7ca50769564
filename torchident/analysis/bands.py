"""95% bands on a free run."""

from typing import Any, NamedTuple

import numpy as np

from torchident.analysis.uncertainty import Z95, directions
from torchident.arrays import Array
from torchident.errors import InputError
from torchident.models.base import Model
from torchident.models.loops import FreeRun, Loops
from torchident.models.state import estimate_state, rest_state


class Band(NamedTuple):
    y: Array
    low: Array
    high: Array


def band(model: Model, u: Any, y_init: Any = None, *, noise: bool = True) -> Band:
    """`model.simulate(u, y_init)`, with the band that should hold 95% of new measurements.

    Its variance is that of the parameters and the first state, carried through the linearised
    model, plus the training error's. Without `noise`, it is a band for the noise-free output.
    """
    if not model.fitted:
        raise InputError("a band needs a fitted model")
    if not noise and directions(model) is None:
        raise InputError("this model's fit computed no covariance, so its band is noise alone")
    y = model.simulate(u, y_init)
    first = None if y_init is None else model._outputs(y_init, "y_init", len(y))
    half = half_width(model, model._inputs(u), first, noise).reshape(y.shape)
    return Band(y, y - half, y + half)


def half_width(model: Model, u: Array, y_init: Array | None, noise: bool = True) -> Array:
    """Half the band's width (time, output), for arrays in physical units."""
    c, known = model.calibration, directions(model)
    assert c.error is not None
    variance = np.zeros((len(u), model.n_outputs)) + noise * c.error**2
    if known is not None:
        loops, moves, inputs = Loops(FreeRun(model)), np.hstack(known), c.scale_u(u)
        with np.errstate(all="ignore"):
            x0, joint = _start(model, loops, moves, inputs, y_init)
            done = 0
            for y, rows, *_ in loops.cell.jacobian(loops.p, x0, inputs, len(moves)):
                changes = rows.reshape(y.size, -1) @ joint
                squares = np.einsum("ij,ij->i", changes, changes).reshape(y.shape)
                variance[done : done + len(y)] += squares * c.y_scale**2
                done += len(y)
    return Z95 * np.sqrt(np.where(np.isnan(variance), np.inf, variance))


def _start(
    model: Model, loops: Loops, moves: Array, u: Array, y_init: Array | None
) -> tuple[Array, Array]:
    """The first state, and a root of the covariance of the parameters and that state together.

    Other parameters would rest at another state, or explain the first outputs by another.
    """
    c, p, n = model.calibration, len(moves), model.n_states
    if n == 0 or y_init is None or np.isnan(y_init).all():
        x0, shift = rest_state(model, loops), np.zeros((n, p))
        if x0.any():
            step = next(loops.cell.jacobian(loops.p, x0, 0 * u[:1], p))[3]
            shift = np.linalg.pinv(np.eye(n) - step[:, p:]) @ step[:, :p]
        return x0, np.vstack([moves, shift @ moves])
    head, y = u[: len(y_init)], c.scale_y(y_init)
    x0 = estimate_state(model, loops, head, y)
    rows = np.concatenate([chunk[1] for chunk in loops.cell.jacobian(loops.p, x0, head, p)])
    assert c.error is not None
    weight = c.y_scale / (c.error + 1e-9 * c.y_spread)
    rows = np.nan_to_num((rows * weight[:, None])[~np.isnan(y)], posinf=0, neginf=0)
    prior = np.eye(n) if c.states is None else (c.states - c.states.mean(axis=0)).T
    prior = prior / np.sqrt(1 if c.states is None else len(c.states))
    stacked = np.vstack([rows[:, p:] @ prior, np.eye(prior.shape[1])])
    basis, singular, turn = np.linalg.svd(stacked, full_matrices=False)
    own = prior @ turn.T / singular
    shift = -own @ basis[: len(rows)].T @ rows[:, :p]
    return x0, np.block([[moves, np.zeros((p, own.shape[1]))], [shift @ moves, own]])
