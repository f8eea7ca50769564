"""A model's predictor, run beside an RLS estimate of its parameters and its first state."""

import ctypes
from functools import partial
from typing import Any

import numpy as np

from torchident.arrays import Array
from torchident.errors import DivergenceError, InputError
from torchident.models.base import Model
from torchident.models.lagged import LaggedModel
from torchident.models.loops import FreeRun, Loops, Predictor, stream
from torchident.models.narx import PolynomialModel
from torchident.models.pwa import PWA
from torchident.optim.rls import Estimate
from torchident.scan.compiled import CompiledCell
from torchident.scan.kernel import aligned

_BAD_SAMPLE = "u must be finite, and y finite or NaN for a missing output"
_DIVERGED = "the recursive estimate diverged: lower covariance, or begin from a fitted model"


def is_linear(model: Model) -> bool:
    """Whether its prediction from measured regressors is linear in its parameters."""
    return isinstance(model, PolynomialModel | PWA) and not model.noise.order


class Predictions:
    """What RLS needs of a model. The estimate holds the `n_free` trained parameters, then `n_first`
    entries of the first state. The first `skipped` samples only fill the regressors, and so do the
    `spoiled` ones after a missing output."""

    def __init__(self, model: Model, focus: str | None, estimate_state: bool) -> None:
        self.model, self.linear, self.recurrent = model, is_linear(model), hasattr(model, "step")
        weights = None if self.recurrent else np.ones(model.n_outputs)
        self.loops = Loops(Predictor(model, weights, self.linear or focus == "prediction"))
        self.n_free = sum(t.numel() for t in self.loops.tensors.values() if t.requires_grad)
        self.n_first = model.n_states * (estimate_state and not (self.linear or model.transient))
        self.skipped, self.spoiled = model.transient * estimate_state, 0
        if self.linear and isinstance(model, LaggedModel):
            self.skipped, self.spoiled = max(model.depths) * estimate_state, model.na

    def noise(self, dead_zone: Array) -> dict[str, Any]:
        """The options of an `Estimate` that depend on the outputs' units."""
        c, count = self.model.calibration, self.model.n_outputs
        if len(dead_zone) not in (1, count):
            raise InputError(f"dead_zone has {len(dead_zone)} bounds for {count} outputs")
        return {"dead_zone": dead_zone / c.y_scale, "variance": (c.y_spread / c.y_scale) ** 2}

    def tracker(self, estimate: Estimate, x0: Array, scaling: Array, block: int) -> "Tracker":
        kind = CompiledTracker if isinstance(self.loops.cell, CompiledCell) else BlockTracker
        return kind(self, estimate, x0, scaling, block)


class Tracker:
    """Follows one record from the state x0. `scaling` holds each signal's offset and scale.
    `state` names the arrays that, with the estimate, say all about the past."""

    state: dict[str, np.ndarray]

    def __init__(
        self, source: Predictions, estimate: Estimate, x0: Array, scaling: Array, block: int
    ) -> None:
        self.source, self.estimate, self.scaling, self.block = source, estimate, scaling, block
        self.p, self.x = source.loops.p.copy(), np.array(x0)
        self.prepare()

    def prepare(self) -> None:
        raise NotImplementedError

    def run(self, samples: Array, predictions: Array) -> None:
        """Learn from samples (time, input + output), and write what was predicted of each."""
        raise NotImplementedError


class CompiledTracker(Tracker):
    """Linearises the predictor afresh at every sample."""

    def prepare(self) -> None:
        from torchident.optim.recursion import track

        source, estimate, model = self.source, self.estimate, self.source.model
        assert isinstance(source.loops.cell, CompiledCell)
        kernel, work = source.loops.cell.jacobian_kernel(source.n_free)
        own = {
            "w": aligned(len(kernel.packed)),
            "u": np.zeros(model.n_inputs + 2 * model.n_outputs),
            "y": np.zeros(model.n_outputs),
            "jacobian": aligned(model.n_outputs, work["direct"].shape[-1]),
            "p": self.p,
            "x": self.x,
        }
        table = kernel.table(1, 1, work | {name: array[None] for name, array in own.items()})
        self._pointed_to = kernel, table, work
        function = ctypes.cast(kernel.function, ctypes.c_void_p).value
        counts = source.n_free, source.spoiled, source.skipped
        plan = np.array([function, table.ctypes.data, *counts], dtype=np.int64)
        sensitivity = work["sensitivity"][0]
        self.state = {"x": self.x, "sensitivity": sensitivity, "skipped": plan[-1:]}
        self._track = partial(
            track,
            *(estimate.vectors, estimate.factor, estimate.noise, estimate.forgetting, plan),
            *(self.p, np.maximum(kernel.packed, 0), own["w"], self.x, sensitivity),
            *(own["u"], own["y"], own["jacobian"], self.scaling),
        )

    def run(self, samples: Array, predictions: Array) -> None:
        if fault := self._track(samples, predictions):
            from torchident.optim.recursion import BAD_INPUT

            raise InputError(_BAD_SAMPLE) if fault == BAD_INPUT else DivergenceError(_DIVERGED)


class BlockTracker(Tracker):
    """For a model that torch must run: linearises it afresh every `block` samples. A model of
    whole sequences is run over its whole history each time."""

    def prepare(self) -> None:
        source, size = self.source, len(self.estimate.theta)
        self.state = {
            "x": self.x,
            "sensitivity": np.eye(len(self.x), size, source.n_free),
            "origin": self.estimate.theta.copy(),
            "count": np.zeros(1, dtype=np.int64),
            "history": np.zeros((0, source.model.n_inputs + 2 * source.model.n_outputs)),
        }

    def run(self, samples: Array, predictions: Array) -> None:
        state, n_inputs = self.state, self.source.model.n_inputs
        if np.isinf(samples).any() or np.isnan(samples[:, :n_inputs]).any():
            raise InputError(_BAD_SAMPLE)
        scaled, done = (samples - self.scaling[0]) / self.scaling[1], 0
        while done < len(samples):
            count = int(state["count"][0])
            if count % self.block == 0:
                state["x"] += state["sensitivity"] @ (self.estimate.theta - state["origin"])
                state["origin"][:] = self.estimate.theta
            u, y = np.hsplit(scaled[done : done + self.block - count % self.block], [n_inputs])
            self.p[: self.source.n_free] = state["origin"][: self.source.n_free]
            predicted, rows = (self._step if self.source.recurrent else self._whole)(u, y)
            if not (np.isfinite(predicted).all() and np.isfinite(rows).all()):
                raise DivergenceError(_DIVERGED)
            errors = y - predicted
            errors[: max(self.source.skipped - count, 0)] = np.nan
            predicted += self.estimate.update(rows, errors, state["origin"])
            offset, scale = self.scaling[:, n_inputs:]
            predictions[done : done + len(u)] = predicted * scale + offset
            state["count"] += len(u)
            done += len(u)

    def _step(self, u: Array, y: Array) -> tuple[Array, Array]:
        state, n = self.state, self.source.n_free
        [(predicted, rows, final, by_final)] = self.source.loops.cell.jacobian(
            self.p, state["x"], stream(u, y), n
        )
        chain = np.vstack([np.eye(n, len(self.estimate.theta)), state["sensitivity"]])
        state["x"][:], state["sensitivity"][:] = final, by_final @ chain
        return predicted, rows @ chain

    def _whole(self, u: Array, y: Array) -> tuple[Array, Array]:
        source = self.source
        history = self.state["history"] = np.concatenate([self.state["history"], stream(u, y)])
        [(errors, rows, _, _)] = source.loops.cell.jacobian(self.p, self.x, history, source.n_free)
        predicted = y - errors[-len(u) :]
        if (missing := np.isnan(y)).any():
            free = Loops(FreeRun(source.model))
            free.p[: source.n_free] = self.p[: source.n_free]
            predicted[missing] = free.outputs(self.x, history[:, : u.shape[1]])[-len(u) :][missing]
        return predicted, -rows[-len(u) :]
