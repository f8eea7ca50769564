"""A run's folder, which one process at a time may write to, and no new run may overwrite."""

import contextlib
import json
import math
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from torchident.errors import DivergenceError, InputError
from torchident.files import write_atomically
from torchident.models.storage import read_stored

Folder = str | PathLike[str]

CONFIG, CHECKPOINT, MODEL = "config.yaml", "checkpoint.pt", "model.pt"


class RunFolder(PathLike[str]):
    """A folder that `claim` has given to this run. `saved` is the checkpoint to go on from."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / CHECKPOINT
        self.saved = read_stored(self.checkpoint) if self.checkpoint.exists() else None

    def __fspath__(self) -> str:
        return str(self.path)


@contextlib.contextmanager
def claim(folder: Folder | None, resume: bool = False) -> Iterator[RunFolder | None]:
    """Hold a folder for one run. A new run that proves impossible takes its files away again."""
    if folder is None and resume:
        raise InputError("resume needs the folder of the run")
    if folder is None or isinstance(folder, RunFolder):
        yield folder
        return
    path = Path(folder)
    with locked(path):
        earlier = [name for name in (CHECKPOINT, MODEL, CONFIG) if (path / name).exists()]
        if earlier and not resume:
            raise InputError(
                f"{path} holds an earlier run's {earlier[0]}: choose another folder, or resume it"
            )
        if earlier[:1] == [MODEL]:
            raise InputError(f"{path} holds a model, but no {CHECKPOINT} to resume from")
        for partial in path.glob(".*.partial"):  # from a run that was killed as it wrote
            partial.unlink()
        before = set(path.iterdir())
        try:
            yield RunFolder(path)
        except Exception as error:
            hopeless = isinstance(error, InputError | DivergenceError)
            if not (earlier or (path / MODEL).exists()) and (
                hopeless or not (path / CHECKPOINT).exists()
            ):
                for file in {path / CONFIG, path / CHECKPOINT, *path.glob("events.out.*")} - before:
                    file.unlink(missing_ok=True)
            raise


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, and keep other runs out. The system frees the lock if the process dies."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another run is using {folder}: choose another folder") from error
    try:
        with lock:
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    (folder / ".lock").unlink()
    finally:
        with contextlib.suppress(OSError):  # they go only if they are empty
            for path in made:
                path.rmdir()


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(_strict(content), indent=2))


def _strict(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
