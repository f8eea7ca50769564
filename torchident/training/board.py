"""What TensorBoard shows of a run."""

import math
import textwrap
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from torchident.analysis.canvas import Picture
from torchident.training.module import Identification
from torchident.training.result import Result, parameter_error

_TRACED = 40  # coefficients; a model with more has no traces


class Board(Callback):
    def __init__(self, folder: Path, truth: dict[str, float]) -> None:
        self.folder, self.truth = folder, truth
        self.writer: SummaryWriter | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.writer = SummaryWriter(str(self.folder), flush_secs=2)
            self.on_train_batch_end(trainer, pl_module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        assert isinstance(pl_module, Identification)
        step, objective = len(pl_module.history) - 1, pl_module.objective
        if self.writer is None:
            return
        groups = {"cost": "loss/training", "validation": "loss/validation"}
        scalars = {groups.get(k, f"algorithm/{k}"): v for k, v in pl_module.history[-1].items()}
        if objective.n_free <= _TRACED:
            objective.assign(pl_module.theta.detach().cpu().numpy())
            with torch.no_grad():
                values = {name: x.item() for name, x in objective.model.coefficients().items()}
            scalars |= {f"parameters/{name}": value for name, value in values.items()}
            if (error := parameter_error(values, self.truth)) is not None:
                scalars["error/relative"] = error
                scalars |= {f"error/{k}": values[k] - true for k, true in self.truth.items()}
        for tag, value in scalars.items():
            if math.isfinite(value):
                self.writer.add_scalar(tag, value, step)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.writer:
            self.writer.flush()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        if self.writer:
            self.writer.close()

    def finish(self, result: Result, pictures: dict[str, Picture]) -> None:
        self.writer = self.writer or SummaryWriter(str(self.folder))  # DDP trained elsewhere
        assert self.writer.file_writer
        step = len(result.history) - 1
        for name, (png, width, height, _) in pictures.items():
            image = Summary.Image(height=height, width=width, encoded_image_string=png)
            summary = Summary(value=[Summary.Value(tag=f"report/{name}", image=image)])
            self.writer.file_writer.add_summary(summary, step)
        known = [f"{k} = {x.value:.8g} ± {x.error:.2g}" for k, x in result.estimates.items()]
        texts = {"equations": result.model.equations(), "coefficients": known}
        for name, lines in (texts | {"cautions": result.cautions}).items():
            if lines:  # indented, since Markdown leaves a block of code as it is
                self.writer.add_text(name, textwrap.indent("\n".join(lines), "    "), step)
        chosen = {"model": type(result.model).__name__, "algo": result.algo, "seed": result.seed}
        chosen |= {f"model.{k}": v for k, v in result.model.arguments.items()} | result.options
        plain = {k: v if isinstance(v, int | float | str) else str(v) for k, v in chosen.items()}
        finals = {
            f"final/{s.split}_fit": s.fit for s in reversed(result.scores) if math.isfinite(s.fit)
        }
        finals["final/cost"] = result.costs["final"]
        finals |= {f"final/{k}": result.criteria[k] for k in ("aic", "bic") if result.criteria}
        for summary in hparams(plain, finals):
            self.writer.file_writer.add_summary(summary)
        for tag, value in finals.items():
            self.writer.add_scalar(tag, value, step)
        self.writer.close()
