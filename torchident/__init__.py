"""Nonlinear system identification in PyTorch.

Names are imported when they are first used, so that simulating never waits for Lightning.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchident import analysis, data, export, layers, models, optim
    from torchident.analysis.scores import evaluate
    from torchident.data.reading import read
    from torchident.data.record import Data
    from torchident.errors import DivergenceError, InputError, TorchidentWarning
    from torchident.layers.bounded import Bounded
    from torchident.layers.runge_kutta import runge_kutta
    from torchident.models.base import Model, RecurrentModel
    from torchident.models.storage import load
    from torchident.training.fitting import fit
    from torchident.training.searching import search
    from torchident.training.streaming import Stream

_HOMES = {
    "Bounded": "layers.bounded",
    "Data": "data.record",
    "DivergenceError": "errors",
    "InputError": "errors",
    "Model": "models.base",
    "RecurrentModel": "models.base",
    "TorchidentWarning": "errors",
    "Stream": "training.streaming",
    "evaluate": "analysis.scores",
    "fit": "training.fitting",
    "load": "models.storage",
    "read": "data.reading",
    "runge_kutta": "layers.runge_kutta",
    "search": "training.searching",
}

__all__ = [
    "Bounded",
    "Data",
    "DivergenceError",
    "InputError",
    "Model",
    "RecurrentModel",
    "Stream",
    "TorchidentWarning",
    "analysis",
    "data",
    "evaluate",
    "export",
    "fit",
    "layers",
    "load",
    "models",
    "optim",
    "read",
    "runge_kutta",
    "search",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
