"""What a fit gives back."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from torchident.analysis.residuals import ResidualTest, residual_tests
from torchident.analysis.scores import Score
from torchident.analysis.uncertainty import Estimate, estimates
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model
from torchident.models.loops import count_trained


@dataclass
class Result:
    """
    costs: the objective at the start, after each stage, and at the kept point ("final").
    scores: in free run, for each split, record and output.
    initial_states: the estimated state at the start of each training record, for `simulate(x0=)`.
    evaluations: how many losses, gradients and Jacobians the algorithm asked for.
    leaderboard: the candidates that `model=auto` tried, best first, as rows with equal keys.
    criteria: "aic" and "bic" of the training residuals, and the number of "estimated" values.
    cautions: what the training data cannot determine, and why.
    splits: the records behind the scores.
    """

    model: Model
    algo: str
    seed: int
    options: dict[str, Any]
    stop_reason: str
    costs: dict[str, float]
    scores: list[Score]
    initial_states: list[Array]
    evaluations: dict[str, int]
    history: list[dict[str, float]]
    notes: list[str]
    seconds: float
    truth: dict[str, float] = field(default_factory=dict)
    folder: Path | None = None
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    criteria: dict[str, float] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    splits: dict[str, list[Data]] = field(default_factory=dict, repr=False)

    @property
    def coefficients(self) -> dict[str, float]:
        return {name: value.item() for name, value in self.model.coefficients().items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The coefficients with their standard errors and intervals; not a network's weights."""
        return estimates(self.model)

    @property
    def held_out(self) -> str:
        """The split that is furthest from training."""
        return next((name for name in ("test", "validation") if self.splits.get(name)), "train")

    @cached_property
    def residual_tests(self) -> list[ResidualTest]:
        """On the `held_out` split, for the errors that the fit minimised."""
        if not (records := self.splits.get(self.held_out)):
            return []
        predicts = self.options["focus"] == "prediction" and self.model.feeds_back
        warmup, horizon = self.options["warmup"], 1 if predicts else None
        return residual_tests(self.model, records, warmup=warmup, horizon=horizon)

    @property
    def metrics(self) -> dict[str, Any]:
        """The plain values that metrics.json holds."""
        coefficients = self.coefficients
        return {
            "model": type(self.model).__name__,
            "algo": self.algo,
            "seed": self.seed,
            "parameters": count_trained(self.model),
            "stop_reason": self.stop_reason,
            "seconds": self.seconds,
            "steps": len(self.history) - 1,
            "evaluations": self.evaluations,
            "regularization": self.options["regularization"],
            "costs": self.costs,
            "scores": [asdict(score) for score in self.scores],
            "coefficients": coefficients,
            "standard_errors": {name: each.error for name, each in self.estimates.items()},
            "criteria": self.criteria,
            "residual_tests": [
                {key: getattr(test, key) for key in ("output", "kind", "signal", "p", "verdict")}
                for test in self.residual_tests
            ],
            "cautions": self.cautions,
            "parameter_error": parameter_error(coefficients, self.truth),
            "initial_states": [state.tolist() for state in self.initial_states],
            "notes": self.notes,
        } | ({"leaderboard": self.leaderboard} if self.leaderboard else {})


def parameter_error(estimate: dict[str, float], truth: dict[str, float]) -> float | None:
    """|estimate - truth| / |truth|, if the model has every true coefficient."""
    if not truth or truth.keys() - estimate.keys():
        return None
    errors = [estimate[name] - value for name, value in truth.items()]
    return math.hypot(*errors) / float(np.linalg.norm(list(truth.values())))
