"""What a fit gives back."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from torchident.analysis.scores import Score
from torchident.arrays import Array
from torchident.models.base import Model


@dataclass
class Result:
    """
    costs: the objective at the start, after each stage, and at the kept point ("final").
    scores: in free run, for each split, record and output.
    initial_states: the estimated state at the start of each training record, for `simulate(x0=)`.
    evaluations: how many losses, gradients and Jacobians the algorithm asked for.
    leaderboard: the candidates that `model=auto` tried, best first, as rows with equal keys.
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

    @property
    def coefficients(self) -> dict[str, float]:
        return {name: value.item() for name, value in self.model.coefficients().items()}

    @property
    def metrics(self) -> dict[str, Any]:
        """The plain values that metrics.json holds."""
        coefficients = self.coefficients
        return {
            "model": type(self.model).__name__,
            "algo": self.algo,
            "seed": self.seed,
            "parameters": sum(p.numel() for p in self.model.parameters() if p.requires_grad),
            "stop_reason": self.stop_reason,
            "seconds": self.seconds,
            "steps": len(self.history) - 1,
            "evaluations": self.evaluations,
            "regularization": self.options["regularization"],
            "costs": self.costs,
            "scores": [asdict(score) for score in self.scores],
            "coefficients": coefficients,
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
