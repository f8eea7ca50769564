"""Free runs and k-step predictions, from and to physical units. They may come back non-finite."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from torchident.arrays import Array
from torchident.models.loops import FreeRun, Loops, Predictor, stream
from torchident.models.state import estimate_state, rest_state

if TYPE_CHECKING:
    from torchident.models.base import Model

_VALUES = 2**20  # samples of all windows that are run at once


def simulate(model: "Model", u: Array, y_init: Array | None = None, x0: Any = None) -> Array:
    c, loops = model.calibration, Loops(FreeRun(model))
    start = _start(model, loops, u, y_init) if x0 is None else np.array(x0, dtype=float)
    with np.errstate(over="ignore"):
        return c.restore_y(loops.outputs(start, c.scale_u(u)))


def _start(model: "Model", loops: Loops, u: Array, y_init: Array | None) -> Array:
    if y_init is None:
        return rest_state(model, loops)
    c = model.calibration
    return estimate_state(model, loops, c.scale_u(u[: len(y_init)]), c.scale_y(y_init))


def predict(model: "Model", u: Array, y: Array, horizon: int, y_init: Array | None = None) -> Array:
    if horizon >= len(u) or not (model.feeds_back or model.noise.order):
        return simulate(model, u, y_init)
    if not hasattr(model, "step"):
        from torchident.models.noise import NoiseAlone

        simulated = simulate(model, u)
        return simulated + predict(NoiseAlone(model.noise), u[:, :1], y - simulated, horizon)
    c, loops = model.calibration, Loops(Predictor(model, None, feedback=True))
    measured = stream(c.scale_u(u), c.scale_y(y))
    start = np.r_[_start(model, Loops(FreeRun(model)), u, y_init), np.zeros(model.noise.n_states)]
    run = loops.cell.simulate(loops.p, start[None], measured[None], keep_states=horizon > 1)
    predicted = run.y[0]
    if run.states is not None:
        # From the informed state at each sample, run `horizon` samples on with no output seen.
        blind = stream(c.scale_u(u), np.full_like(y, np.nan))
        windows = sliding_window_view(blind, horizon, axis=0).swapaxes(1, 2)
        predicted[:horizon] = loops.outputs(start, blind[:horizon])
        for first in range(0, len(windows), count := max(8, _VALUES // horizon)):
            batch = windows[first : first + count]
            ahead = loops.cell.simulate(loops.p, run.states[0, first : first + len(batch)], batch)
            predicted[first + horizon - 1 :][: len(batch)] = ahead.y[:, -1]
    with np.errstate(over="ignore"):
        return c.restore_y(predicted)
