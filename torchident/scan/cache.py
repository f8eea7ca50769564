"""Machine code for a function's text, kept on disk under the hash of that text."""

import contextlib
import ctypes
import hashlib
import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from torchident.files import write_atomically

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_DIGEST = hashlib.sha256().digest_size
_lock = threading.Lock()
_loaded: dict[str, Any] = {}


def cache_folder() -> Path:
    """$TORCHIDENT_CACHE, or a folder in the user's own cache."""
    if chosen := os.environ.get("TORCHIDENT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torchident"


def load_function(text: str) -> Any:
    """The callable `kernel(steps, groups, table)` that `text` defines. It releases the GIL."""
    with _lock:
        key = hashlib.sha256(f"{llvmlite.__version__} {_host()} {text}".encode()).hexdigest()
        if key not in _loaded:
            name = f"kernel_{key}"
            code = read_code(key) or write_code(
                key, _compile(text.replace("@kernel(", f"@{name}("))
            )
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _loaded[key] = _SIGNATURE(engine.get_function_address(name))
        return _loaded[key]


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read_code(key: str) -> bytes | None:
    try:
        with (cache_folder() / key).open("rb") as file:
            # This is code to run, so another user's file is never trusted.
            if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
                return None
            seal, code = file.read(_DIGEST), file.read()
    except OSError:
        return None
    return code if seal == _seal(key, code) else None


def write_code(key: str, code: bytes) -> bytes:
    with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(cache_folder() / key, _seal(key, code) + code, durable=False)
    return code


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    cpu, features = _host()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=1, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _compile(text: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = llvm.get_process_triple(), str(machine.target_data)
    module.verify()
    return machine.emit_object(module)
