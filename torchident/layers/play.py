"""Rate-independent hysteresis: a weighted sum of backlashes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchident.arrays import Array
from torchident.errors import require_count
from torchident.layers.base import Block, assign, zeros
from torchident.layers.bounded import Bounded
from torchident.layers.text import at_lag, fresh_names, linear_combination, number, numbered
from torchident.scan.loop import scan


class Play(Block):
    """The Prandtl-Ishlinskii model, for each channel: y = u + sum_k share_k (p_k - u).

    p_k stays where it is until u is further than gap_k from it, and is then dragged along.
    """

    def __init__(self, channels: int = 1, plays: int = 2) -> None:
        super().__init__()
        self.n_outputs, self.plays = channels, require_count("plays", plays, 1, 100)
        self.n_states = channels * plays
        self.share = nn.Parameter(zeros(channels, plays))
        self.gap = Bounded(zeros(channels, plays), 0)
        self.spread(1.0)

    def spread(self, widest: float) -> None:
        assign(self.gap, torch.arange(1, self.plays + 1) * (widest / self.plays))

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        before, now = x.reshape(*x.shape[:-1], *self.gap.shape), u[..., None]
        behind = (before - now).clamp(-self.gap, self.gap)
        return (now + behind).flatten(-2), u + (self.share * behind).sum(-1)

    def lags(self, u: Array) -> Array:
        """p - u (time, channel, play) for u (time, channel), with the plays at first on u."""

        def step(x: Tensor, now: Tensor) -> tuple[Tensor, Tensor]:
            return (self.step(x, now)[0],) * 2

        signal = torch.tensor(u)
        with torch.no_grad():
            first = signal[:1].repeat_interleave(self.plays, -1)
            plays = scan(step, [*self.parameters()], first, signal[None], self)
        return plays.numpy().reshape(*u.shape, -1) - u[..., None]

    def on_array(self, u: Array) -> Array:
        return u + (self.lags(u) * self.share.detach().numpy()).sum(-1)

    def coefficients(self, in_scale: Tensor, out_scale: Tensor) -> dict[str, Tensor]:
        gaps, order = self.gap.sort(dim=-1, stable=True)
        shares = numbered("share", self.share.gather(-1, order))
        return shares | numbered("gap", gaps * in_scale[:, None])

    def equations(
        self, inputs: Sequence[str], outputs: Sequence[str], in_scale: Tensor, out_scale: Tensor
    ) -> list[str]:
        lines = []
        for i, (u, y) in enumerate(zip(map(at_lag, inputs), outputs, strict=True)):
            plays = fresh_names(f"{y}_play", self.plays, inputs)
            for p, gap in zip(plays, map(number, self.gap[i] * in_scale[i]), strict=True):
                lines.append(f"{p}[t] = min(max({p}[t-1], {u} - {gap}), {u} + {gap})")
            terms = zip(self.share[i], map(at_lag, plays), strict=True)
            lines.append(f"{y}[t] = {linear_combination([(1 - self.share[i].sum(), u), *terms])}")
        return lines
