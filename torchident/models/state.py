"""Where a simulation starts: at rest, or at the state that explains the first outputs."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.models.loops import FreeRun, Loops
from torchident.scan.compiled import CompiledCell

if TYPE_CHECKING:
    from torchident.models.base import Model

_ITERATIONS = 15
_DAMPINGS = np.array([1e-30, 1e-12, 1e-8, 1e-5, 1e-3, 0.03, 0.5, 10])
_DOUBTS = np.geomspace(1, 1e-4, 9)
_SETTLING = (64, 512, 4096, 32768)  # samples, tried in turn


class Visit(NamedTuple):
    """A state that a training run went through, and the signals from there on."""

    state: Array
    u: Array
    y: Array


def rest_state(model: "Model", loops: Loops) -> Array:
    """The state at which a fitted, scaled model settles under its input at rest.

    It is zero for any other model, and for one that never settles.
    """
    zero = x = np.zeros(model.n_states)
    if not (model.scaled and model.fitted and model.n_states):
        return zero
    for length in _SETTLING if isinstance(loops.cell, CompiledCell) else _SETTLING[:2]:
        run = loops.cell.simulate(loops.p, x[None], np.zeros((1, length, model.n_inputs)))
        x, before = run.final[0], x
        if not np.isfinite(x).all():
            return zero
        if np.abs(x - before).max() <= 1e-11:
            return x
    # An integrator drifts on, and a limit cycle has no rest; a slow pole has nearly come to one.
    return (
        x
        if np.ptp(run.y[0, length // 2 :]) < 0.01 * np.ptp(run.y[0, : length // 2]) + 1e-9
        else zero
    )


def _prior(states: Array) -> tuple[Array, Array]:
    """The mean of some states, and the matrix that whitens a deviation from it."""
    centre, covariance = states.mean(axis=0), np.atleast_2d(np.cov(states.T, bias=True))
    variances = covariance.diagonal()
    floor = 1e-6 * variances + 1e-12 * (variances.max() + centre**2) + 1e-30
    return centre, np.linalg.inv(np.linalg.cholesky(covariance + np.diag(floor)))


def _weights(model: "Model") -> Array:
    c = model.calibration
    return c.y_scale / (1e-9 * c.y_spread + (0 if c.error is None else c.error))


def choose_doubt(model: "Model", loops: Loops, visits: Sequence[Visit], warmup: int) -> float:
    """The doubt whose estimates, linearised, best predict what follows a warm-up in training.

    A slow drift makes the error of a long run far larger than what a warm-up has to allow for.
    """
    assert model.calibration.states is not None
    (centre, prior), weight = _prior(model.calibration.states), _weights(model)
    costs, variances = np.zeros(len(_DOUBTS)), _DOUBTS[:, None] ** 2
    for state, u, y in visits:
        chunks = list(loops.cell.jacobian(loops.p, state, u, 0))
        simulated, rows = (np.concatenate([chunk[i] for chunk in chunks]) for i in (0, 1))
        seen, early = ~np.isnan(y), np.arange(len(y))[:, None] < warmup
        e, rows = (simulated - y) * weight, rows * weight[:, None]
        head, tail = seen & early, seen & ~early
        if not (np.abs(rows).max() < 1e50 and np.isfinite(e[seen]).all()):
            continue
        matrix = rows[head].T @ rows[head] + variances[..., None] * (prior.T @ prior)
        pull = e[head] @ rows[head] + variances * (prior.T @ prior @ (state - centre))
        with contextlib.suppress(np.linalg.LinAlgError):
            moves = np.linalg.solve(matrix, -pull[..., None])[..., 0]
            costs += np.square(e[tail] + moves @ rows[tail].T).sum(axis=1)
    return float(_DOUBTS[np.argmax(costs <= 1.03 * np.nanmin(costs))])


def estimate_state(model: "Model", loops: Loops, u: Array, y: Array) -> Array:
    """The most probable state at the first sample, given signals in the model's own units.

    The prior is a Gaussian fitted to the states that training visited. It holds what the few
    outputs say little about.
    """
    if members := getattr(model, "members", None):  # only their mean would be seen, taken together
        return np.concatenate([estimate_state(m, Loops(FreeRun(m)), u, y) for m in members])
    c, n, seen = model.calibration, model.n_states, ~np.isnan(y)
    if n == 0 or not seen.any():
        return rest_state(model, loops)
    guess = getattr(model, "guess_state")(u, y)  # noqa: B009
    guesses = np.reshape(np.zeros(n) if guess is None else guess, (1, n)).astype(float)
    weight = np.broadcast_to(_weights(model) / c.doubt, y.shape)[seen]
    centre, prior = guesses[0], np.eye(n)
    if c.states is not None:
        guesses, (centre, prior) = np.concatenate([guesses, c.states]), _prior(c.states)

    def residuals(states: Array) -> Array:
        inputs = np.broadcast_to(u, (len(states), *u.shape))
        errors = (loops.cell.simulate(loops.p, states, inputs).y - y)[:, seen] * weight
        return np.concatenate([errors, (states - centre) @ prior.T], axis=1)

    def jacobian(x: Array) -> Array:
        rows = np.concatenate([chunk[1] for chunk in loops.cell.jacobian(loops.p, x, u, 0)])
        return np.concatenate(
            [np.nan_to_num(rows[seen], posinf=0, neginf=0) * weight[:, None], prior]
        )

    with np.errstate(all="ignore"):
        return _descend(residuals, jacobian, guesses)


def _descend(
    residuals: Callable[[Array], Array], jacobian: Callable[[Array], Array], candidates: Array
) -> Array:
    """Gauss-Newton from the best candidate. Each step tries all its dampings in one batch."""
    x, least = candidates[0], np.inf
    for _ in range(_ITERATIONS):
        errors = residuals(candidates)
        costs = np.nan_to_num(np.square(errors).sum(axis=1), nan=np.inf, posinf=np.inf)
        best, before = costs.argmin(), least
        if costs[best] < least:
            x, least = candidates[best], costs[best]
        if not least < min((1 - 1e-6) * before, 1e100):
            break
        left, sizes, right = np.linalg.svd(jacobian(x).clip(-1e100, 1e100), full_matrices=False)
        gains = sizes / (sizes**2 + _DAMPINGS[:, None] * sizes[0] ** 2)
        candidates = x - (gains * (errors[best] @ left)) @ right
    return x
