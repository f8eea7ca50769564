"""The one LightningModule, which drives every algorithm."""

import math
from dataclasses import asdict
from typing import Any

import torch
from lightning import LightningModule
from torch import nn

from torchident.arrays import Array
from torchident.optim.base import FlatOptimizer
from torchident.training.algorithm import Stage
from torchident.training.objective import Objective
from torchident.training.validation import Keeper, Validator


class Identification(LightningModule):
    """Runs the stages in turn, one optimizer step a training step, each from the point that the
    one before has kept. `history` has a row of figures for the start and for each step."""

    def __init__(self, objective: Objective, validator: Validator, stages: list[Stage]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.objective, self.validator, self.stages = objective, validator, stages
        self.theta = nn.Parameter(torch.tensor(objective.start))
        self.algorithms = [stage.build(self.theta) for stage in stages]
        self.keeper = Keeper(validator.slack, objective.start)
        self.history: list[dict[str, float]] = []
        self.stop_reasons: list[str] = []
        self.costs = {"start": self._record(objective.start, objective.loss(objective.start))}

    @property
    def finished(self) -> bool:
        return len(self.stop_reasons) == len(self.stages)

    @property
    def stage(self) -> int:
        return min(len(self.stop_reasons), len(self.stages) - 1)

    @property
    def most_steps(self) -> int:
        steps = self.stages[self.stage].steps
        return self.algorithms[self.stage].default_steps if steps is None else steps

    def configure_optimizers(self) -> list[FlatOptimizer]:
        return self.algorithms

    def training_step(self, batch: int) -> None:
        if not self.finished:
            self._step()
        self.trainer.should_stop = self.finished

    def _step(self) -> None:
        algorithm, wrapped = self.algorithms[self.stage], self.optimizers()
        if algorithm.steps < self.most_steps:
            (wrapped[self.stage] if isinstance(wrapped, list) else wrapped).step()
            self._record(algorithm.best, algorithm.best_loss, algorithm.diagnostics())
        patience = self.objective.settings.patience
        if algorithm.stop_reason:
            self._end_stage(algorithm.stop_reason)
        elif self.validator and self.keeper.waited >= patience:
            self._end_stage(f"The validation error has not fallen for {patience} steps.")
        elif algorithm.steps >= self.most_steps:
            self._end_stage(
                f"The limit of {self.most_steps} steps was reached: raise steps to go on."
            )

    def _record(
        self, theta: Array, cost: float, diagnostics: dict[str, float] | None = None
    ) -> float:
        cost = cost if math.isfinite(cost) else math.inf
        row = {"cost": cost, **(diagnostics or {})}
        if self.validator:
            unchanged = self.history and cost == self.history[-1]["cost"]
            row["validation"] = (
                self.history[-1]["validation"]
                if unchanged
                else self.validator(self.objective, theta)
            )
        self.keeper.offer(theta, cost, row.get("validation", cost))
        self.history.append(row)
        return cost

    def _end_stage(self, reason: str) -> None:
        self.costs[self.stages[self.stage].name] = self.keeper.cost
        self.stop_reasons.append(reason)
        self.keeper.waited = 0
        with torch.no_grad():
            self.theta.copy_(torch.from_numpy(self.keeper.theta))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = {
            "keeper": asdict(self.keeper) | {"theta": torch.tensor(self.keeper.theta)},
            "history": self.history,
            "stop_reasons": self.stop_reasons,
            "costs": self.costs,
            "evaluations": dict(self.objective.evaluations),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["progress"]
        self.keeper = Keeper(**saved["keeper"] | {"theta": saved["keeper"]["theta"].numpy()})
        self.history, self.stop_reasons, self.costs = (
            saved["history"],
            saved["stop_reasons"],
            saved["costs"],
        )
        self.objective.evaluations.clear()
        self.objective.evaluations.update(saved["evaluations"])
