"""Recursive identification of a running plant, a sample or a block at a time."""

import copy
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from torchident import limits
from torchident.arrays import Array
from torchident.errors import InputError, require_count
from torchident.layers.bounded import Bounded
from torchident.models import storage
from torchident.models.base import Model
from torchident.models.loops import FreeRun, Loops, tensors_of
from torchident.models.narx import PolynomialModel
from torchident.models.pwa import PWA
from torchident.models.state import rest_state
from torchident.optim.function import assign, flatten
from torchident.optim.rls import VAGUE, Estimate, dead_zones, first_covariance
from torchident.training.tracking import Predictions

_BLOCK = 32  # samples between linearisations of a model that is not compiled


class Stream:
    """The estimator of `algo="rls"`, on a copy of `model`, in physical units.

    A fitted model keeps its structure and scaling. A new one begins at its present parameters,
    and a new NARX or Volterra model with all its candidate terms.

    Args:
        forgetting: the factor by which a sample's weight falls at each later sample.
        dead_zone: a bound on the noise, for all outputs or for each.
        covariance: the first variance of each parameter, relative to the noise's. By default 1e6
            for a new model that is linear in its parameters, and 1 for any other.
    """

    def __init__(
        self,
        model: Model,
        *,
        forgetting: float = 1.0,
        dead_zone: float | list[float] = 0.0,
        covariance: float | None = None,
    ) -> None:
        self._model = model = _prepared(model)
        source = self._source = Predictions(model, model.focus, estimate_state=True)
        zones = dead_zones(dead_zone)
        covariance = first_covariance(
            covariance, VAGUE if source.linear and not model.fitted else 1.0
        )
        x0 = np.r_[rest_state(model, Loops(FreeRun(model))), np.zeros(source.loops.n_states)]
        start = np.r_[source.loops.p[: source.n_free], x0[: source.n_first]]
        low, high, unit = _ranges(model, start)
        self._estimate = Estimate(
            start, covariance * unit**2, forgetting, bounds=(low, high), **source.noise(zones)
        )
        self._options = {
            "forgetting": float(forgetting),
            "dead_zone": zones.tolist(),
            "covariance": covariance,
        }
        c = model.calibration
        scaling = np.array([np.r_[c.u_offset, c.y_offset], np.r_[c.u_scale, c.y_scale]])
        self._tracker = source.tracker(self._estimate, x0[: source.loops.n_states], scaling, _BLOCK)
        self._scalar = model.n_inputs == model.n_outputs == 1
        self._sample, self._prediction = np.zeros((1, 2)), np.zeros((1, 1))

    def update(self, u: Any, y: Any) -> Any:
        """Learn from one sample or a block, and return what was predicted of y, in y's shape.

        A sample is a number, or (channel,) where there are several. A block is (time, channel),
        or (time,) for one channel. NaN in y marks a missing output.
        """
        if self._scalar and isinstance(u, float) and isinstance(y, float):
            sample = self._sample
            sample[0, 0], sample[0, 1] = u, y
            self._tracker.run(sample, self._prediction)
            return self._prediction.item()
        inputs, outputs = _rows(u, "u", self._model.inputs), _rows(y, "y", self._model.outputs)
        if len(inputs) != len(outputs):
            raise InputError(f"u has {len(inputs)} samples but y has {len(outputs)}")
        samples = np.ascontiguousarray(np.concatenate([inputs, outputs], axis=1))
        predictions = np.empty(outputs.shape)
        self._tracker.run(samples, predictions)
        same = predictions.size == np.size(y)
        return predictions.reshape(np.shape(y))[()] if same else predictions

    @property
    def model(self) -> Model:
        """A copy of the model with the newest parameters."""
        model = copy.deepcopy(self._model)
        assign(_trained(model), self._estimate.theta[: self._source.n_free])
        model.calibration.deviations = model.calibration.blind = None  # they were the old fit's
        return model

    @property
    def covariance(self) -> Array:
        """That of the trained parameters as the model holds them, relative to the noise's."""
        return self._estimate.covariance[: self._source.n_free, : self._source.n_free]

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `Stream.load` needs to go on exactly where this stream is."""
        model = storage.to_plain(self._model)
        storage.write_stored(Path(path), self.__getstate__() | {"model": model})

    @classmethod
    def load(cls, path: str | PathLike[str], own: type[Model] | Model | None = None) -> Self:
        """A class of your own is rebuilt only if you pass it, as with `torchident.load`."""
        saved, stream = storage.read_stored(Path(path)), cls.__new__(cls)
        if "recursion" not in saved:
            raise InputError(f"{path} is not a saved Stream")
        try:
            stream.__setstate__(saved | {"model": storage.from_plain(saved["model"], own)})
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot load {path}: {' '.join(str(error).split())}") from error
        return stream

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: torch.tensor(array) for name, array in self._arrays().items()}
        return {"model": self._model, "options": self._options, "recursion": arrays}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """A copy is built anew, because the compiled loop holds the addresses of its arrays."""
        Stream.__init__(self, saved["model"], **saved["options"])
        for name, array in self._arrays().items():
            if name == "history":
                self._tracker.state[name] = saved["recursion"][name].numpy()
            else:
                array[...] = saved["recursion"][name].numpy()

    def _arrays(self) -> dict[str, np.ndarray]:
        estimate = self._estimate
        return self._tracker.state | {"vectors": estimate.vectors, "factor": estimate.factor}


def _prepared(model: Model) -> Model:
    if not isinstance(model, Model):
        raise InputError("model must be an instance of torchident.Model, such as models.Wiener()")
    model = copy.deepcopy(model).cpu()
    if isinstance(model, PWA) and not (model.fitted or model.polyhedra):
        raise InputError("a stream cannot learn regions: give them, or fit the PWA model first")
    untouched = isinstance(model, PolynomialModel) and not model.polynomial.weight.any()
    if isinstance(model, PolynomialModel) and untouched and not model.fitted:
        terms = model.candidates()
        require_count("the number of terms", len(terms), 1, limits.DENSE_PARAMETERS)
        model.polynomial.set_terms(terms, np.zeros((model.n_outputs, len(terms))))
    return model


def _trained(model: Model) -> list[torch.Tensor]:
    return [tensor for tensor in tensors_of(model).values() if tensor.requires_grad]


def _ranges(model: Model, start: Array) -> tuple[Array, Array, Array]:
    """Each unknown's bounds, and its size: its own for a physical parameter, else one."""
    low, high, unit = np.outer([-np.inf, np.inf, 1], np.ones(len(start)))
    first = 0
    for tensor in _trained(model):
        own = slice(first, first := first + tensor.numel())
        if isinstance(tensor, Bounded):
            low[own], high[own] = (
                flatten([x.expand_as(tensor)]) for x in (tensor.low, tensor.high)
            )
            unit[own] = np.where(start[own] != 0, np.abs(start[own]), 1)
    return low, high, unit


def _rows(values: Any, name: str, channels: tuple[str, ...]) -> Array:
    if set(channels) <= set(getattr(values, "columns", ())):
        values = values[list(channels)]
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers") from error
    count = len(channels)
    if array.ndim > 2 or (array.shape[-1:] != (count,) and (count > 1 or array.ndim == 2)):
        raise InputError(
            f"{name} has shape {array.shape}, but the model takes ({count},) or (time, {count})"
        )
    return array.reshape(-1, count)
