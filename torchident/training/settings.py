"""The options of a fit that hold for every algorithm."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from typing import Any

from torchident.analysis.scores import WARMUP
from torchident.errors import InputError, require_choice, require_count


@dataclass(frozen=True)
class Settings:
    """
    start: begin from the data, unless the model is fitted already. Without it, the fit begins at
        the model's present parameters.
    draws: how many times over to draw the model's starts, which then race side by side.
    average: keep so many of the starts, train each, and return their mean as an Ensemble.
    polish: follow a population search with Levenberg-Marquardt.
    steps: the most steps of the algorithm; by default its own limit.
    patience: stop after so many steps that lower the cost but not the validation error.
    focus: minimise the error of the free run, or of one-step prediction. By default, what the
        model asks for.
    initial_state: estimate each record's first state, or take it as zero.
    shooting: cut records into windows of this length, each with a state of its own.
    regularization: the weight of the parameters' squares, or "auto" to choose it on the
        validation data. By default, what the model asks for.
    warmup: the first samples of a validation or test record, which set its state.
    refit: end with a few iterations on all records, the validation data among them.
    """

    start: bool = True
    draws: int = 1
    average: int = 1
    polish: bool = True
    steps: int | None = None
    patience: int = 20
    focus: str | None = None
    initial_state: str = "estimate"
    shooting: int | None = None
    regularization: float | str | None = None
    warmup: int = WARMUP
    refit: bool = False

    def __post_init__(self) -> None:
        for name in ("start", "polish", "refit"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}")
        for name, least in {
            "draws": 1,
            "average": 1,
            "steps": 0,
            "patience": 1,
            "shooting": 2,
            "warmup": 0,
        }.items():
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        if self.focus is not None:
            require_choice("focus", self.focus, ("simulation", "prediction"))
        require_choice("initial_state", self.initial_state, ("estimate", "zero"))
        weight = self.regularization
        if weight not in (None, "auto") and not (
            isinstance(weight, Real) and 0 <= float(weight) < 1e100
        ):
            raise InputError(f'regularization must be "auto" or a number from 0, not {weight!r}')


def defaults_of(target: Callable[..., Any]) -> dict[str, Any]:
    """The arguments of a function or class with their defaults, those passed to a base included."""
    found: dict[str, Any] = {}
    owners = [vars(c)["__init__"] for c in getattr(target, "__mro__", []) if "__init__" in vars(c)]
    for owner in owners or [target]:
        parameters = inspect.signature(owner).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        found |= {p.name: p.default for p in named if p.name != "self" and p.name not in found}
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    return found


def require_known(given: Iterable[str], known: Iterable[str], owner: str) -> None:
    options = list(known)
    for name in given:
        if name not in options:
            guess = "".join(f" (did you mean {x}?)" for x in get_close_matches(name, options, 1))
            raise InputError(
                f"{owner} has no option {name!r}{guess}; it has {', '.join(options) or 'none'}"
            )
