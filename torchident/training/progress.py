"""A progress bar for a terminal."""

from contextlib import AbstractContextManager
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich import progress
from rich.console import Console

from torchident.training.module import Identification


class Progress(Callback):
    """It shows only on a terminal, and vanishes when the fit ends."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        console = Console(stderr=True)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not (console.is_terminal and trainer.is_global_zero),
        )
        self.task = self.bar.add_task("training")
        self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        assert isinstance(pl_module, Identification)
        figures = "  ".join(
            f"{name} {value:<9.4g}" for name, value in pl_module.history[-1].items()
        )
        self.bar.update(
            self.task,
            description=f"{pl_module.stages[pl_module.stage].name}  {figures}",
            completed=pl_module.algorithms[pl_module.stage].steps,
            total=pl_module.most_steps,
        )

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.stop()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        if hasattr(self, "bar"):
            self.bar.stop()


def searching(shown: bool) -> AbstractContextManager[Any]:
    """A spinner with a clock, while a search runs."""
    console = Console(stderr=True)
    columns = progress.SpinnerColumn(), "searching", progress.TimeElapsedColumn()
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not (shown and console.is_terminal)
    )
    bar.add_task("")
    return bar
