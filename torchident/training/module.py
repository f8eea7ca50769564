"""The one LightningModule, which drives every algorithm."""

import copy
import json
import math
from typing import Any

import torch
from lightning import LightningModule
from torch import nn

from torchident.arrays import Array
from torchident.optim.base import FlatOptimizer
from torchident.training.algorithm import Stage
from torchident.training.minibatches import Minibatch, Rank
from torchident.training.objective import Objective
from torchident.training.resuming import plain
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
    def stop_reason(self) -> str:
        reasons = self.stop_reasons + ["The Trainer stopped it early."] * (not self.finished)
        later = zip(self.stages[1:], reasons[1:], strict=False)
        return " ".join([reasons[0], *[f"Then {stage.name}: {reason}" for stage, reason in later]])

    @property
    def stage(self) -> int:
        return min(len(self.stop_reasons), len(self.stages) - 1)

    @property
    def most_steps(self) -> int:
        steps = self.stages[self.stage].steps
        return self.algorithms[self.stage].default_steps if steps is None else steps

    def configure_optimizers(self) -> list[FlatOptimizer]:
        return self.algorithms

    def on_train_start(self) -> None:
        self.place(str(self.device))

    def place(self, device: str) -> None:
        """Send batches and populations to a device, and share batches among the ranks.

        Single runs, as for validation and the polish, stay in the CPU's compiled loop.
        """
        objective = there = self.objective
        if device != "cpu":
            there = copy.copy(objective)
            there.cell = Objective(
                objective.model, objective.records, objective.settings, device=device
            ).cell
            objective.losses = there.losses  # type: ignore[method-assign]
        if isinstance(first := self.algorithms[0], Minibatch):
            rank = Rank(self.global_rank, self.trainer.world_size, self._add_over_ranks)
            first.share(rank if rank.size > 1 else Rank(), there)

    def _add_over_ranks(self, values: Array) -> Array:
        here = torch.from_numpy(values).to(self.device)
        return self.trainer.strategy.reduce(here, reduce_op="sum").cpu().numpy()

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
        row = {name: float(x) for name, x in {"cost": cost, **(diagnostics or {})}.items()}
        if self.history and cost == self.history[-1]["cost"]:
            row |= {"validation": self.history[-1]["validation"]} if self.validator else {}
        else:
            errors = self.validator(self.objective, theta, cost)
            self.keeper.offer(theta, cost, errors)
            row |= {"validation": errors.validation} if self.validator else {}
        self.history.append(row)
        return cost

    def _end_stage(self, reason: str) -> None:
        self.costs[self.stages[self.stage].name] = self.keeper.cost
        self.stop_reasons.append(reason)
        self.keeper.waited = 0
        with torch.no_grad():
            self.theta.copy_(torch.from_numpy(self.keeper.theta))

    def get_extra_state(self) -> dict[str, Any]:
        """With theta, all that a checkpoint needs, and all that a forked rank hands back."""
        return {
            "optimizers": [algorithm.state_dict() for algorithm in self.algorithms],
            "keeper": {k: plain(v) for k, v in vars(self.keeper).items() if k != "theta"},
            "kept": torch.tensor(self.keeper.theta),
            "history": json.dumps(self.history),  # far quicker to store than its many objects
            "stop_reasons": self.stop_reasons,
            "costs": plain(self.costs),
            "evaluations": plain(self.objective.evaluations),
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        for algorithm, saved in zip(self.algorithms, state["optimizers"], strict=True):
            algorithm.load_state_dict(saved)
        self.keeper = Keeper(theta=state["kept"].cpu().numpy(), **state["keeper"])
        self.history = json.loads(state["history"])
        self.stop_reasons, self.costs = state["stop_reasons"], state["costs"]
        self.objective.evaluations.clear()
        self.objective.evaluations.update(state["evaluations"])
