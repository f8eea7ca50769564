"""The faults that a user can mend, each reported as one line."""

import importlib
import math
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Data, a file or an option that cannot be used. The message names the cause."""


class DivergenceError(ArithmeticError):
    """A simulation or a search that left the finite numbers."""


class TorchidentWarning(UserWarning):
    """The job goes on, but the user should know."""


def require_count(name: str, value: object, least: int = 0, most: int | None = None) -> int:
    """Return an option that must be a whole number within limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, above the limit of {most:,}")
    return int(value)


def require_number(name: str, value: float, least: float = 0, most: float = math.inf) -> float:
    """Return an option that must be a finite number within limits."""
    if not (isinstance(value, Real) and math.isfinite(value) and least <= value <= most):
        raise InputError(f"{name} must be a finite number from {least} to {most}, not {value!r}")
    return float(value)


def require_choice(name: str, value: object, choices: list[str] | tuple[str, ...]) -> str:
    """Return an option that must be one of a few words."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return str(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{module} is not installed: run pip install ".[{extra}]" in the torchident checkout'
        ) from error
