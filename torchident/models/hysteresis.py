"""A Hammerstein model behind backlash or hysteresis."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from torch import Tensor

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.layers.base import assign
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.play import Play
from torchident.layers.static_maps import StaticMap, static_map
from torchident.models.block import BlockModel, set_filter
from torchident.models.hammerstein import best_combination, excerpted, input_map_starts

# The widest gap, in standard deviations of the input, and the sum of the shares.
_GUESSES = ((0.3, None), (1.2, None), (0.15, 1.0), (0.6, 0.0))


class Hysteresis(BlockModel):
    """x = u + sum_k share_k (play_k(u) - u),  z = f(x),  y = B(q)/A(q) z + offset + C(q)/D(q) e.

    Each of the `plays` follows u at a distance of at most its gap. One with the share 1 is a
    backlash, and a few with smaller shares make the loops of a piezo or a magnetic actuator. f is a
    polynomial of `degree`, or a spline or an MLP of `units`.
    """

    play: Play
    map: StaticMap
    filter: LinearFilter

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        degree: int = 3,
        *,
        plays: int = 2,
        nonlinearity: str = "polynomial",
        units: int = 12,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.chain(
            play=Play(n_inputs, plays),
            map=static_map(nonlinearity, n_inputs, degree, units, constant=False),
            filter=LinearFilter(n_inputs, n_outputs, na, nb, nk),
            offset=True,
        )

    def guess_state(self, u: Array, y: Array) -> Array:
        return np.r_[np.repeat(u[0], self.play.plays), np.zeros(self.filter.n_states)]

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        """Given the gaps, the plays are inputs like any other. Their shares come from a regression
        beside the map's basis, or else they are a backlash, or none. The rest is a Hammerstein
        model behind them."""
        parts = excerpted(records)
        for widest, share in _GUESSES:
            self.play.spread(widest)
            assign(
                self.play.share, self._shares(parts) if share is None else share / self.play.plays
            )
            played = [part.replace(u=self.play.on_array(part.u)) for part in parts]
            a, b, offset, _ = next(input_map_starts(self.map, self.filter, played))
            set_filter(self, self.filter, a, b, offset)
            yield self

    def _shares(self, parts: Sequence[Data]) -> Array:
        u = np.concatenate([part.u for part in parts])
        self.map.cover(u)
        features = [np.dstack([self.play.lags(p.u), self.map.features(p.u)]) for p in parts]
        weights = best_combination(features, self.filter, parts)
        of_plays, of_map = np.hsplit(weights, [self.play.plays])
        mapped, centred = (self.map.features(u) * of_map).sum(-1), u - u.mean(axis=0)
        slope = (centred * mapped).sum(0) / (np.square(centred).sum(0) + 1e-12)
        return of_plays / np.copysign(np.abs(slope) + 1e-3, slope)[:, None]

    def signal_scales(self) -> list[Tensor]:
        u_scale, y_scale = self.scales()
        return [u_scale, u_scale, u_scale / self.map.slope(), y_scale]
