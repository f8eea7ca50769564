"""Models that chain linear filters and static maps into one step."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.estimate.transfer_function import TransferFunctions, transfer_function_starts
from torchident.layers.base import Block, assign, zeros
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.static_maps import StaticMap
from torchident.layers.text import at_lag, fresh_names, linear_combination, numbered
from torchident.models.base import RecurrentModel


class BlockModel(RecurrentModel):
    """u -> each block in turn -> y, with a constant `offset` added after a last filter."""

    scaled = True
    offset: nn.Parameter | None

    def chain(self, *, offset: bool = False, **blocks: Block) -> None:
        """Set the blocks, in order, as attributes of these names."""
        for name, block in blocks.items():
            self.add_module(name, block)
        self.n_states = sum(block.n_states for block in blocks.values())
        self.offset = nn.Parameter(zeros(self.n_outputs)) if offset else None

    def blocks(self) -> dict[str, Block]:
        return {name: block for name, block in self.named_children() if isinstance(block, Block)}

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        blocks, following = self.blocks().values(), []
        for block, state in zip(blocks, x.split([b.n_states for b in blocks], -1), strict=True):
            state, u = block.step(state, u)
            following.append(state)
        return torch.cat(following, -1), u if self.offset is None else u + self.offset

    def signal_scales(self) -> list[Tensor]:
        """The reported size of the signal before each block and after the last: physical at the
        ends, and such that a polynomial at either end has the linear coefficient 1."""
        blocks, (u_scale, y_scale) = list(self.blocks().values()), self.scales()
        scales = [u_scale, *[zeros(block.n_outputs) + 1 for block in blocks[:-1]], y_scale]
        if isinstance(blocks[-1], StaticMap):
            scales[-2] = y_scale * blocks[-1].slope()
        for place, block in enumerate(blocks[:-1]):
            if isinstance(block, StaticMap):
                scales[place + 1] = scales[place] / block.slope()
        return scales

    def coefficients(self) -> dict[str, Tensor]:
        named: dict[str, Tensor] = {}
        scales = self.signal_scales()
        for place, (name, block) in enumerate(self.blocks().items()):
            prefix = name[: name.find("_") + 1]  # in_ or out_, where a model has two of a kind
            own = block.coefficients(scales[place], scales[place + 1])
            named |= {prefix + key: value for key, value in own.items()}
        if self.offset is not None:
            named |= numbered("offset", (self.offset * scales[-1])[:, None], 0)
        return named | self.noise.coefficients()

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        blocks, scales, lines = list(self.blocks().values()), self.signal_scales(), []
        taken, letters = [*inputs, *outputs, *chain(*self.symbols())], iter("xzs")
        for place, block in enumerate(blocks):
            results = outputs
            if place + 1 < len(blocks) or self.offset is not None:
                results = fresh_names(next(letters), block.n_outputs, taken)
            lines += block.equations(inputs, results, scales[place], scales[place + 1])
            inputs = results
        if self.offset is not None:
            for y, x, offset in zip(outputs, inputs, self.offset * scales[-1], strict=True):
                lines.append(f"{at_lag(y)} = {linear_combination([(1, at_lag(x)), (offset, '')])}")
        return lines


def linear_starts(block: LinearFilter, records: Sequence[Data]) -> list[TransferFunctions]:
    """The best linear models with this filter's orders, and with its integrators taken out."""
    records = differenced(records, block.integrators)
    return transfer_function_starts(records, block.na, block.nb, block.nk)


def differenced(records: Sequence[Data], times: int) -> Sequence[Data]:
    """The records of the same system less so many integrators."""
    if not times:
        return records
    return [
        r.replace(u=r.u[times:], y=np.diff(r.y, times, axis=0)) for r in records if len(r) > times
    ]


def set_filter(model: BlockModel, block: LinearFilter, a: Array, b: Array, offset: Array) -> None:
    """Make `block` and the model's offset respond as B/A u + offset does."""
    block.set_polynomials(a, b)
    if block.drift is not None:
        block.set_drift(offset * (1 + a.sum(axis=1)))
    elif model.offset is not None:
        assign(model.offset, offset)


def response(block: LinearFilter, u: Array) -> Array:
    """The filter's output from rest, on arrays."""
    from scipy.signal import lfilter

    a, b = (polynomial.detach().numpy() for polynomial in block.polynomials())
    parts = [
        [lfilter(taps, [1, *a[i]], u[:, j]) for j, taps in enumerate(b[i])] for i in range(len(a))
    ]
    return np.sum(parts, axis=1).T


def fit_output_map(block: LinearFilter, static: StaticMap, records: Sequence[Data]) -> None:
    """Scale the filter's output to unit size, and fit the map from there to the outputs."""
    x = np.concatenate([response(block, record.u) for record in records])
    size = np.sqrt(np.mean(x**2, axis=0)) + 1e-12
    assign(block.taps, block.taps / torch.tensor(size)[:, None, None])
    static.fit(x / size, np.concatenate([record.y for record in records]))
