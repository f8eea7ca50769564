"""Numba functions whose machine code is kept in the kernel cache."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import caching, compiler, serialize
from numba.extending import intrinsic

from torchident.scan.cache import read_code, write_code

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "_nrt": False,  # nothing is allocated, so nothing needs a reference count
}


class _SealedCache(caching.NullCache):
    """Numba's own cache raises where no folder is writable, and trusts a damaged file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        sources = [Path(file).read_bytes() for file in (inspect.getfile(function), __file__)]
        self._identity = function.__name__, sources, numba.__version__, sys.version

    def _key(self, signature: Any, context: Any) -> str:
        text = repr((self._identity, signature, context.codegen().magic_tuple()))
        return hashlib.sha256(text.encode()).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        saved = read_code(self._key(tuple(sig), target_context))
        return saved and compiler.CompileResult._rebuild(target_context, *pickle.loads(saved))

    def save_overload(self, sig: Any, cres: Any) -> None:
        write_code(self._key(tuple(sig), cres.target_context), serialize.dumps(cres._reduce()))


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile at the first call. The function may call only others of its own file."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _SealedCache(function)
    return dispatcher


def _call_kernel(context: Any, address: Any, table: Any) -> Any:
    """Run the compiled loop at `address` for one sample, on the table at the address `table`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(64)
        kind = ir.FunctionType(ir.VoidType(), [word] * 3)
        builder.call(
            builder.inttoptr(arguments[0], kind.as_pointer()), [word(1), word(1), arguments[1]]
        )

    return numba.void(numba.int64, numba.int64), generate


call_kernel: Any = intrinsic(_call_kernel)
