"""Ctrl-C and SIGTERM, held back until a step has ended and been saved."""

import contextlib
import mmap
import signal
import threading
from collections.abc import Iterator
from typing import Any

from lightning import Callback, LightningModule, Trainer


class Signals(Callback):
    """It stops the Trainer after the step in which a signal came. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self._number = mmap.mmap(-1, 1)  # forked ranks share it
        self._interrupted = False
        self._before: dict[signal.Signals, Any] = {}

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """On leaving, the handlers are put back, and get the signal that they missed."""
        if threading.current_thread() is threading.main_thread():
            handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}
            self._before = {n: h for n, h in handlers.items() if h is not None}
        self._listen()
        try:
            yield
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning made it an exit
                raise stop.__context__ from None
            raise
        finally:
            for number, handler in self._before.items():
                signal.signal(number, handler)
        if self._number[0]:
            signal.raise_signal(self._number[0])
            raise KeyboardInterrupt  # the handler returned, but the fit is unfinished

    def _listen(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler if handler == signal.SIG_IGN else self._note)

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGINT and self._interrupted:
            raise KeyboardInterrupt
        self._interrupted |= number == signal.SIGINT
        self._number[0] = number

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._listen()  # in place of Lightning's handler, which would exit with status 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if trainer.strategy.reduce_boolean_decision(bool(self._number[0]), all=False):
            trainer.should_stop = True
