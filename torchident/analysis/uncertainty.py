"""Standard errors of a model's coefficients, from the covariance that its fit left with it."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from torchident.arrays import Array
from torchident.models import GRU, LSTM, RNN, StateSpace
from torchident.models.base import Model
from torchident.models.ensemble import Ensemble
from torchident.models.loops import count_trained, tensors_of
from torchident.scan.loop import flatten

Z95 = 1.959964
_UNSEEN = 1e-3  # a coefficient with this share of its gradient in blind directions is undetermined
_HOPELESS = 10.0  # and so is one whose error is this many times its natural size


@dataclass(frozen=True)
class Estimate:
    """A coefficient in physical units. `error` is infinite if the data cannot determine it."""

    value: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        return self.value - Z95 * self.error, self.value + Z95 * self.error


def is_black_box(model: Model) -> bool:
    """Whether many sets of weights give the same model, so that no weight means anything."""
    return isinstance(model, RNN | GRU | LSTM | StateSpace | Ensemble)


def directions(model: Model) -> tuple[Array, Array] | None:
    """The calibration's `deviations` and `blind`, if the fit computed them."""
    c, count = model.calibration, count_trained(model)
    if c.deviations is None or c.blind is None or len(c.deviations) != count:
        return None
    return c.deviations, c.blind


def estimates(model: Model) -> dict[str, Estimate]:
    """`model.coefficients()` with standard errors, by the delta method.

    A network's weights are left out, and so is everything if the model has no covariance.
    """
    if (known := directions(model)) is None:
        return {}
    networks = tuple(f"{name}." for name, m in model.named_modules() if isinstance(m, nn.Linear))
    trained = [tensor for tensor in tensors_of(model).values() if tensor.requires_grad]
    with torch.enable_grad():
        named = (model.noise if is_black_box(model) else model).coefficients()
        named = {k: v for k, v in named.items() if v.requires_grad and not k.startswith(networks)}
        if not named:
            return {}
        values = torch.stack(list(named.values()))
        seeds = torch.eye(len(values), dtype=values.dtype)
        parts = torch.autograd.grad(
            values, trained, seeds, is_grads_batched=True, allow_unused=True
        )
    slopes = np.zeros((len(values), len(known[0])))
    edges = np.cumsum([tensor.numel() for tensor in trained])
    for columns, part in zip(np.split(slopes, edges[:-1], axis=1), parts, strict=True):
        columns[:] = 0 if part is None else part.numpy().reshape(columns.shape)
    errors, unseen = (np.linalg.norm(slopes @ each, axis=1) for each in known)
    size = np.linalg.norm(slopes * natural_size(flatten(trained), model), axis=1)
    determined = (unseen <= _UNSEEN * size) & (
        errors <= (_HOPELESS * size if model.scaled else 1e300)
    )
    return {
        name: Estimate(value, float(error) if good else math.inf)
        for name, value, error, good in zip(named, values.tolist(), errors, determined, strict=True)
    }


def in_doubt(model: Model) -> bool:
    """Whether any coefficient may be undetermined, which is quicker to tell than which."""
    if (known := directions(model)) is None or is_black_box(model):
        return False
    return bool(known[1].size or np.linalg.norm(known[0]) > _HOPELESS)


def natural_size(parameters: Array, model: Model) -> Array:
    """How large each parameter may be expected to be. In physical units, only its value tells."""
    size = np.abs(parameters)
    return np.maximum(size, 1.0) if model.scaled else np.where(size > 0, size, 1.0)
