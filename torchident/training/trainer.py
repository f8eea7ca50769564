"""Lightning's Trainer, set up to print nothing and to leave nothing behind."""

import contextlib
import itertools
import logging
import warnings
from collections.abc import Iterator, Sequence

from lightning import Callback, Trainer
from lightning.fabric.plugins.environments import LightningEnvironment

from torchident.training.module import Identification


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def run(module: Identification, callbacks: Sequence[Callback]) -> None:
    """One endless epoch, which the module stops."""
    with _quietly():
        trainer = Trainer(
            accelerator="cpu",
            devices=1,
            max_epochs=-1,
            logger=False,
            callbacks=list(callbacks),
            plugins=[LightningEnvironment()],  # a job of a Slurm sweep is not a rank of a cluster
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, itertools.count())
