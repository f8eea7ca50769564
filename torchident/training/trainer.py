"""Lightning's Trainer, set up to print nothing and to leave nothing behind."""

import contextlib
import itertools
import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from torchident.errors import InputError, require_choice, require_count
from torchident.optim.population import PopulationOptimizer
from torchident.training.algorithm import Algorithm
from torchident.training.minibatches import Minibatch
from torchident.training.module import Identification
from torchident.training.ranks import Alone, ForkedDDP
from torchident.training.settings import defaults_of, require_known
from torchident.training.signals import Signals

_FIXED: dict[str, Any] = {
    "max_epochs": -1,
    "num_nodes": 1,
    "precision": None,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


class Engine:
    """A Trainer for one endless epoch, which the module stops. `options` are passed on to it."""

    def __init__(self, options: Mapping[str, Any], name: str, algorithm: Algorithm) -> None:
        chosen = {"accelerator": "cpu", "devices": 1, "logger": False, **options}
        ours = {*_FIXED, "callbacks", "plugins"}
        require_known(options, [key for key in defaults_of(Trainer) if key not in ours], "trainer")
        require_choice("trainer.strategy", chosen.pop("strategy", "ddp"), ("ddp", "auto"))
        accelerator = require_choice(
            "trainer.accelerator", chosen["accelerator"], ("cpu", "gpu", "cuda")
        )
        devices, self.on_gpu = chosen["devices"], accelerator != "cpu"
        listed = self.on_gpu and isinstance(devices, list)
        self.ranks = len(devices) if listed else require_count("trainer.devices", devices, 1, 256)
        if self.ranks > 1 and not issubclass(algorithm.optimizer, Minibatch):
            raise InputError(
                f"{name} would drift apart between {self.ranks} processes; only gradient takes "
                "trainer.devices above 1"
            )
        if self.on_gpu and not issubclass(algorithm.optimizer, Minibatch | PopulationOptimizer):
            raise InputError(f"{name} runs on the CPU; a GPU serves gradient and populations")
        if self.on_gpu and not torch.cuda.device_count():
            raise InputError(
                f"trainer.accelerator is {accelerator}, but torch {torch.__version__} finds no "
                "CUDA GPU on this machine"
            )
        self._signals = Signals()
        with _quietly():
            try:
                self.trainer = Trainer(
                    strategy=ForkedDDP() if self.ranks > 1 else "auto",
                    plugins=[Alone()],
                    **chosen | _FIXED,
                )
            except (MisconfigurationException, TypeError, ValueError) as error:
                raise InputError(f"Lightning refuses the trainer's options: {error}") from error

    def run(self, module: Identification, callbacks: Sequence[Callback]) -> None:
        if isinstance(first := module.algorithms[0], Minibatch) and (self.on_gpu or self.ranks > 1):
            first.use_batches()
        self.trainer.callbacks += [*callbacks, self._signals]  # type: ignore[attr-defined]
        with self._signals.deferred(), _quietly():
            self.trainer.fit(module, itertools.count())


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    variables = {name: os.environ.get(name) for name in ("MASTER_PORT", "WORLD_SIZE")}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        for name, value in variables.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
