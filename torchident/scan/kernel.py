"""A compiled loop, called on NumPy arrays."""

import itertools
import math
from functools import partial

import numpy as np

from torchident.arrays import Array
from torchident.scan.cache import load_function
from torchident.scan.emitter import Loop, emit
from torchident.scan.llvm import VECTOR
from torchident.scan.threads import cores, side_by_side

_WORTH_A_THREAD = 8_000_000  # lines of a loop times its samples: about 0.15 ms


def aligned(*shape: int, zeroed: bool = False) -> Array:
    """A new array that starts on a cache line, where vector loads are twice as quick."""
    size = math.prod(shape)
    memory = np.zeros(size + VECTOR) if zeroed else np.empty(size + VECTOR)
    start = -memory.ctypes.data % (8 * VECTOR) // 8
    return memory[start : start + size].reshape(shape)


def to_lanes(batch: Array) -> Array:
    """(batch, ...) as (group, ..., lane). Spare lanes repeat the first member."""
    groups, whole = -(-len(batch) // VECTOR), len(batch) // VECTOR
    laned = aligned(groups, *batch.shape[1:], VECTOR)
    members = np.moveaxis(laned, -1, 1)
    members[whole:] = batch[0]
    members[:whole] = batch[: whole * VECTOR].reshape(whole, VECTOR, *batch.shape[1:])
    members[whole:, : len(batch) % VECTOR] = batch[whole * VECTOR :]
    return laned


def from_lanes(laned: Array, count: int) -> Array:
    return np.moveaxis(laned, -1, 1).reshape(len(laned) * VECTOR, *laned.shape[1:-1])[:count]


class Kernel:
    """Every array has a first axis of groups, or of length one where all groups share it."""

    def __init__(self, loop: Loop) -> None:
        emitted = emit(loop)
        self.function = load_function(emitted.text)
        self.sizes = emitted.sizes
        self.packed = np.array(emitted.packed, dtype=np.int64)
        self.summed = np.array(emitted.summed, dtype=np.int64)
        self._instructions = emitted.text.count("\n") + len(self.packed) + len(self.summed)

    def __call__(self, steps: int, **arrays: Array) -> None:
        if steps == 0:
            return
        if len(self.packed):
            p = arrays["p"]
            arrays["w"] = aligned(len(p), len(self.packed), *p.shape[2:])
            np.take(p, self.packed, axis=1, out=arrays["w"], mode="clip")
        groups = max(map(len, arrays.values()))
        table = self.table(steps, groups, arrays)
        parts = min(groups, cores(), groups * steps * self._instructions // _WORTH_A_THREAD)
        if parts <= 1:
            self.function(steps, groups, table.ctypes.data)
            return
        edges = [groups * part // parts for part in range(parts + 1)]
        spans = itertools.pairwise(edges)
        side_by_side([partial(self._run, steps, table, *span) for span in spans])

    def table(self, steps: int, groups: int, arrays: dict[str, Array]) -> np.ndarray:
        """Each array's address and the doubles between its groups, after checking its size."""
        entries = []
        for name, (fixed, per_sample) in self.sizes.items():
            size = fixed + steps * per_sample
            if size == 0:
                entries.append((0, 0))
                continue
            array = arrays[name]
            fits = array.size == size * len(array) and len(array) in (1, groups)
            if not (fits and array.dtype == np.float64 and array[0].flags.c_contiguous):
                raise ValueError(f"the kernel needs {size} contiguous doubles a group in {name!r}")
            entries.append((array.ctypes.data, array.strides[0] // 8 if len(array) > 1 else 0))
        return np.array(entries, dtype=np.int64)

    def _run(self, steps: int, table: np.ndarray, start: int, stop: int) -> None:
        shifted = table.copy()
        shifted[:, 0] += 8 * start * table[:, 1]
        self.function(steps, stop - start, shifted.ctypes.data)
