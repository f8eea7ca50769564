"""Writing a file so that a fault never damages the one that it replaces."""

import os
import uuid
from pathlib import Path


def write_atomically(path: str | Path, content: bytes | str, durable: bool = True) -> None:
    """Write beside the target and rename, which is atomic within one file system.

    Unless `durable`, a power cut may leave the file damaged, which suits only a checked cache.
    """
    target = Path(path)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        partial.unlink(missing_ok=True)
