"""Saves a run as it goes."""

import time
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from torchident.models.storage import write_stored

INTERVAL = 3.0  # seconds
_WORK = 30  # times as long as the last save took, at least, passes before the next


class Checkpoints(Callback):
    """One file, replaced at the start, every few seconds and at the end.

    It holds `header`, the module's state, and the seconds since `began`.
    """

    def __init__(self, path: Path, header: dict[str, Any], began: float) -> None:
        self.path, self.header, self.began, self.due = path, header, began, 0.0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, pl_module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if time.perf_counter() >= self.due:
            self._save(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, pl_module)

    def _save(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            now = time.perf_counter()
            state = {"state": module.state_dict(), "seconds": now - self.began}
            write_stored(self.path, self.header | state)
            self.due = now + max(INTERVAL, _WORK * (time.perf_counter() - now))
