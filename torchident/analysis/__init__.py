"""The evidence on data and on models. Names are imported when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchident.analysis.bands import band
    from torchident.analysis.comparison import compare
    from torchident.analysis.inspection import inspect
    from torchident.analysis.residuals import residual_tests
    from torchident.analysis.uncertainty import estimates

_HOMES = {
    "band": "bands",
    "compare": "comparison",
    "estimates": "uncertainty",
    "inspect": "inspection",
    "residual_tests": "residuals",
}

__all__ = ["band", "compare", "estimates", "inspect", "residual_tests"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
