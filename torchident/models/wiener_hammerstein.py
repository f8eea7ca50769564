"""The Wiener-Hammerstein model: a static map between two linear filters."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from torch import Tensor

from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError, require_count
from torchident.estimate.splits import Split, ranked_splits
from torchident.estimate.stretches import aligned, as_stretches
from torchident.estimate.transfer_function import transfer_function_starts
from torchident.layers.base import assign
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.parallel import ParallelFilters
from torchident.layers.static_maps import Polynomial, StaticMap, static_map
from torchident.models.block import BlockModel, differenced, fit_output_map, response

_STARTS = 10
_SAMPLES = 4000  # that rank the splits


class WienerHammerstein(BlockModel):
    """x_k = B_k(q)/A_k(q) u,  z_k = f_k(x_k),  y = sum_k E_k(q)/F_k(q) z_k + offset + noise.

    `na` and `nb` are for each filter, or a pair for the first and the second. The delay `nk` is in
    the first, and any `integrators` in the second. There are `branches` k, by default one for each
    output. The best linear model is the product of both filters, so the starts are ways to split
    its poles and zeros between them.
    """

    in_filter: LinearFilter
    map: StaticMap
    out_filter: ParallelFilters

    def __init__(
        self,
        na: int | Sequence[int] = 2,
        nb: int | Sequence[int] = 2,
        nk: int | Sequence[int] = 1,
        degree: int = 3,
        *,
        nonlinearity: str = "polynomial",
        units: int = 12,
        branches: int | None = None,
        integrators: int = 0,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.na, self.nb = _pair("na", na), _pair("nb", nb)
        self.branches = require_count(
            "branches", n_outputs if branches is None else branches, 1, 256
        )
        self.integrators = integrators
        self.chain(
            in_filter=LinearFilter(n_inputs, self.branches, self.na[0], self.nb[0], nk),
            map=static_map(nonlinearity, self.branches, degree, units, constant=False),
            out_filter=ParallelFilters(
                self.branches, n_outputs, self.na[1], self.nb[1], integrators
            ),
            offset=not integrators,
        )

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        if self.n_inputs == self.n_outputs == 1:
            for split in self._splits(records, rng)[:_STARTS]:
                self._set_splits([split] * self.branches)
                yield self._with_maps_fitted(records)
        yield from self._wiener_starts(records, rng)

    def signal_scales(self) -> list[Tensor]:
        """Nothing ties down the size of x, so it is reported for first taps of unit norm."""
        u_scale, _, _, y_scale = super().signal_scales()
        taps = self.in_filter.polynomials()[1] / u_scale[:, None]
        x_scale = 1 / taps.flatten(1).norm(dim=1).clamp(min=1e-12)
        return [u_scale, x_scale, x_scale / self.map.slope(), y_scale]

    def simpler(self) -> "WienerHammerstein | None":
        """One branch before several, and a polynomial, which has no knots to misplace, first."""
        if self.n_inputs > 1 or self.n_outputs > 1:
            return None
        changes: dict[str, Any] = {"nonlinearity": "polynomial", "degree": 5}
        if self.branches > 1:
            changes = {"branches": 1}
        elif isinstance(self.map, Polynomial):
            return None
        return WienerHammerstein(**self.arguments | changes)

    def starts_from(self, simpler: "WienerHammerstein", records: Sequence[Data]) -> Iterator[Self]:
        """Copies of its one branch, a fraction of a sample apart, since a continuous-time map acts
        between the samples too. Then that branch with other splits beside it."""
        first, second = simpler.in_filter, simpler.out_filter.branches[0]
        found = Split(*first.transfer_function(), *second.transfer_function())
        places = (np.arange(self.branches) + 0.5) / self.branches - 0.5
        self._set_splits([found.shifted(place) for place in places])
        yield self._with_maps_fitted(records)
        others = self._splits(records, np.random.default_rng(0)) if self.branches > 1 else []
        for best in range(min(len(others), 3)):
            rest = [others[(best + k) % len(others)] for k in range(1, self.branches)]
            self._set_splits([found, *rest])
            yield self._with_maps_fitted(records)

    def _splits(self, records: Sequence[Data], rng: np.random.Generator) -> list[Split]:
        """From linear models of the full order and below: surplus roots only blur the ranking."""
        nk, ranked, records = self.in_filter.nk, [], differenced(records, self.integrators)
        u, y = max(aligned(as_stretches(records), nk), key=lambda stretch: len(stretch.u))
        for spare in (0, 2) if sum(self.na) > 4 else (0,):
            na, nb = sum(self.na) - spare, max(sum(self.nb) - 1 - spare, 1)
            a, b, *_ = transfer_function_starts(records, na, nb, nk)[0]
            signals = u[:_SAMPLES, 0], y[:_SAMPLES, 0]
            ranked.append(ranked_splits(*signals, b[0, 0], np.r_[1, a[0]], self.na, self.nb, rng))
        places = [(rank, *pair) for pairs in ranked for rank, pair in enumerate(pairs)]
        return [split for *_, split in sorted(places, key=lambda place: place[:2])]

    def _set_splits(self, splits: Sequence[Split]) -> None:
        a_in = [_padded(split.a_in[1:], self.na[0]) for split in splits]
        b_in = [[_padded(split.b_in, self.nb[0])] for split in splits]
        self.in_filter.set_polynomials(np.array(a_in), np.array(b_in))
        for branch, split in zip(self.out_filter.branches, splits, strict=True):
            a, b = _padded(split.a_out[1:], self.na[1]), _padded(split.b_out, self.nb[1])
            branch.set_polynomials(a[None], b[None, None])

    def _wiener_starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        """Each branch as one output's Wiener model, then a low-pass filter that may hardly act."""
        whole, records = records, differenced(records, self.integrators)
        a, b, *_ = transfer_function_starts(records, self.na[0], self.nb[0], self.in_filter.nk)[0]
        served = np.arange(self.branches) % self.n_outputs
        own_outputs = [r.replace(y=r.y[:, served], outputs=None) for r in records]
        for pole in (0.05,) if self.n_inputs == self.n_outputs == 1 else (0.05, 0.5, -0.3):
            self.in_filter.set_polynomials(
                a[served], b[served] * rng.normal(1, 0.01, b[served].shape)
            )
            fit_output_map(self.in_filter, self.map, own_outputs)
            for output, branch in zip(served, self.out_filter.branches, strict=True):
                taps = np.zeros((self.n_outputs, 1, self.nb[1]))
                taps[output, 0, 0] = 1 - pole
                branch.set_polynomials(
                    np.tile(_padded([-pole], self.na[1]), (self.n_outputs, 1)), taps
                )
            yield self._with_maps_fitted(whole)

    def _with_maps_fitted(self, records: Sequence[Data]) -> Self:
        """Given both filters, the output is linear in the maps' weights and the offset."""
        record = max(records, key=len)[: 5 * _SAMPLES]
        x = response(self.in_filter, record.u)
        self.map.cover(x)
        features = self.map.features(x)
        columns = [
            response(branch, feature[:, None])
            for k, branch in enumerate(self.out_filter.branches)
            for feature in features[:, k].T
        ]
        # An integrator's drift and first value take the place of the offset.
        levels = np.linspace(0, 1, len(x))[:, None] ** np.arange(self.integrators + 1)
        columns += [np.outer(level, row) for level in levels.T for row in np.eye(self.n_outputs)]
        used = ~np.isnan(record.y)
        used[: len(used) // 20] = False
        table = np.stack(columns, -1)[used]
        solution = np.linalg.lstsq(table, record.y[used], rcond=1e-4)[0].astype(float)
        count = features[0].size
        self.map.set_weights(solution[:count].reshape(self.branches, -1))
        if self.offset is not None:
            assign(self.offset, solution[count:])
        return self


def _pair(name: str, orders: int | Sequence[int]) -> list[int]:
    given = list(orders) if isinstance(orders, list | tuple) else [orders] * 2
    if len(given) != 2:
        raise InputError(f"{name} must be one number, or one for each of the two filters")
    return [require_count(name, order) for order in given]


def _padded(values: Array | list[float], length: int) -> Array:
    return np.r_[values, np.zeros(length)][:length]
