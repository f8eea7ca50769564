"""Lightning's DDP on one machine, with ranks that are forked from the calling process.

A fork inherits the data and the compiled loops, and runs no script a second time.
"""

import os
import pickle
import signal
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch.distributed
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from torch.multiprocessing import ProcessRaisedException

from torchident.scan.threads import cores


class Alone(LightningEnvironment):
    """No cluster: a job of a Slurm sweep is not one of its ranks. Ranks meet at no port."""

    @property
    def main_port(self) -> int:
        return 0


class ForkedDDP(DDPStrategy):
    """The ranks find each other through a file, and talk over loopback."""

    meeting: Path

    def __init__(self) -> None:
        super().__init__(start_method="fork")

    def _configure_launcher(self) -> None:
        self._launcher = _Launcher(self, "fork")

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        os.environ["TORCHIDENT_THREADS"] = str(max(1, cores() // self.world_size))
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback comes first
        torch.distributed.init_process_group(
            self._get_process_group_backend(),
            (self.meeting / "ranks").as_uri(),
            rank=self.global_rank,
            world_size=self.world_size,
        )


class _Launcher(_MultiProcessingLauncher):
    """The first exception of any rank is raised in the caller, and no rank outlives the call."""

    _strategy: ForkedDDP

    def launch(self, function: Callable, *args: Any, **kwargs: Any) -> Any:
        def relayed(*given: Any, **named: Any) -> Any:
            try:
                return function(*given, **named)
            except Exception as error:
                if not failure.exists():
                    failure.write_bytes(pickle.dumps(error))
                raise

        with tempfile.TemporaryDirectory() as private:
            self._strategy.meeting, failure = Path(private), Path(private) / "failure"
            try:
                return super().launch(relayed, *args, **kwargs)
            except ProcessRaisedException as traceback:
                if not failure.exists():
                    raise
                raise pickle.loads(failure.read_bytes()) from traceback
            finally:
                self.kill(signal.SIGKILL)
