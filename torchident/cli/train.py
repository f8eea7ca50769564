"""`torchident train`: one fit or a sweep, composed by Hydra."""

import argparse
import contextlib
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from torchident.cli import one_line, stored
from torchident.cli.overrides import quoted, to_hydra
from torchident.cli.stored import CONF
from torchident.errors import InputError, import_extra

_LAUNCHERS = {"joblib": "joblib", "ray": "ray", "submitit": "slurm"}  # and their extras
_FOLDERS = ("resume", "hydra.run.dir", "hydra.sweep.dir")


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run as Ctrl-C does."""


class Command:
    """What was typed, less the parts that Hydra is not to see."""

    def __init__(self, arguments: Sequence[str]) -> None:
        parser = argparse.ArgumentParser("torchident train", add_help=False, allow_abbrev=False)
        parser.add_argument("-m", "--multirun", action="store_true")
        parser.add_argument("-cd", "--config-dir", type=Path)
        flags, rest = parser.parse_known_args(arguments)
        self.sweep, self.configs = flags.multirun, flags.config_dir
        if self.configs and not self.configs.is_dir():
            raise InputError(f"--config-dir {self.configs} is not a folder")
        self.places = [Path.cwd()]
        if self.configs:
            self.configs = self.configs.resolve()
            self.places = list(dict.fromkeys([self.configs, self.configs.parent, Path.cwd()]))
        self.typed = {k.lstrip("+"): v for k, _, v in (word.partition("=") for word in rest)}
        self.words = [word for word in rest if word.partition("=")[0].lstrip("+") not in _FOLDERS]
        self.resume = "resume" in self.typed
        key = "hydra.sweep.dir" if self.sweep else "hydra.run.dir"
        if (other := "hydra.run.dir" if self.sweep else "hydra.sweep.dir") in self.typed:
            raise InputError(f"{other} does not apply here: use {key}")
        named = self.typed.get("resume", self.typed.get(key))
        self.folder = None if named is None else Path(named.strip("'\"")).absolute()
        if self.sweep and not self.folder:
            self.folder = Path(f"lightning_logs/{datetime.now():%Y-%m-%d_%H-%M-%S-%f}_sweep")
            self.folder = self.folder.absolute()
        self.overrides = to_hydra(self.words, self.sweep)
        if self.folder:
            self.overrides.append(f"{key}={quoted(str(self.folder))}")

    def again(self, foreign: Sequence[str] = ()) -> str:
        """The command that resumes this one."""
        configs = ["--config-dir", str(self.configs)] if self.configs else []
        words = ["-m", *self.words] if self.sweep else foreign
        return shlex.join(["torchident", "train", *configs, *words, f"resume={self.folder}"])


def main(arguments: Sequence[str]) -> int:
    command, foreign = Command(arguments), list[str]()
    try:
        with _orderly():
            if command.sweep:
                _sweep(command)
            else:
                _single(command, foreign)
    except KeyboardInterrupt as stop:
        markers = [command.folder / f for f in ("config.yaml", "multirun.yaml") if command.folder]
        begun = any(marker.exists() for marker in markers)
        advice = f"To go on: {command.again(foreign)}" if begun else "The run had not begun."
        print(f"Stopped. {advice}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
    return 0


def _single(command: Command, foreign: list[str]) -> None:
    """Hydra only composes, so that it has no chance to wrap or to report the run's exceptions."""
    composed: dict[str, Any] = {}
    existed = command.folder and command.folder.exists()
    if command.resume and not existed:
        raise InputError(f"cannot resume {command.folder}: it does not exist")
    made = [path for path in (command.folder or Path()).parents if not path.exists()]

    def keep(config: DictConfig) -> None:
        command.folder = Path(HydraConfig.get().runtime.output_dir)
        with contextlib.suppress(OSError):  # Hydra made them, but the run may yet be refused
            for path in [] if existed else [command.folder, *made]:
                path.rmdir()
        composed.update(OmegaConf.to_container(config, resolve=True))  # type: ignore[arg-type]

    _launch(keep, command)
    if not (composed and command.folder):  # --help and its like
        return
    if command.resume:
        composed = stored.read(command.folder, composed, list(command.typed))
    foreign += stored.foreign_targets(composed)

    from torchident.cli.job import assemble
    from torchident.cli.summary import print_summary

    job = assemble(composed, command.places)
    print_summary(job.run(command.folder, command.resume, progress=True))


def _sweep(command: Command) -> None:
    launcher = command.typed.get("hydra/launcher", "").partition("_")[0]
    if launcher in _LAUNCHERS:
        import_extra(f"hydra_plugins.hydra_{launcher}_launcher", _LAUNCHERS[launcher])
    if command.typed.get("hydra/launcher") == "ray":
        command.overrides.append("+hydra/launcher_defaults=ray")
    from torchident.cli.sweep import run_job, sweeping

    assert command.folder
    places, private = command.places, {"RAY_USAGE_STATS_ENABLED": "0"}
    with sweeping(command.folder, command.resume), env_override(private):
        _launch(lambda config: run_job(config, places), command)


def _launch(task: Callable[[DictConfig], None], command: Command) -> None:
    # Hydra looks in --config-dir last. Ours goes there, so that the user's configs come first.
    last = ["--config-dir", str(CONF)] if command.configs else []
    before = sys.argv
    sys.argv = ["torchident train", *last, *["-m"] * command.sweep, *command.overrides]
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):  # so that errors reach us
            hydra.main(str(command.configs or CONF), "train", version_base="1.3")(task)()
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise InputError(
            f"{group} must be one of {', '.join(error.options or [])}, not {name!r}"
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"{str(error).splitlines()[0]} (see torchident train --help)") from error
    except YAMLError as error:
        raise InputError(f"a config is not valid YAML: {one_line(error)}") from error
    finally:
        sys.argv = before


@contextlib.contextmanager
def _orderly() -> Iterator[None]:
    """SIGTERM raises. TensorBoard's thread leaves a full disk for the main thread to report."""

    def terminate(*_: object) -> None:
        raise Terminated

    def report(failure: Any) -> None:
        if not isinstance(failure.exc_value, OSError):
            hook(failure)

    handler = signal.signal(signal.SIGTERM, terminate)
    hook, threading.excepthook = threading.excepthook, report
    try:
        yield
    finally:
        threading.excepthook = hook
        signal.signal(signal.SIGTERM, handler)
