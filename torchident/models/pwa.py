"""The piecewise affine ARX model, on regions that are given or learned."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import require_choice, require_count
from torchident.estimate.regions import fit_centralised, fit_distributed, learn_regions
from torchident.layers.base import zeros
from torchident.layers.polyhedra import Polyhedra
from torchident.layers.text import at_lag, linear_combination, number
from torchident.models.lagged import LaggedModel

_STRATEGIES = {"distributed": fit_distributed, "centralised": fit_centralised}
_MOST_REGIONS = 8  # that are tried when their number is not given
_GAIN = 0.97  # one more region must lower the mean absolute error by this factor
_CHUNK = 4096  # samples that are classified at once


class PWA(LaggedModel):
    """y[t] = weight[i] @ [phi[t], 1], where the regressor phi[t] lies in the convex region i.

    Args:
        regions: how many to learn; None to choose that on the validation data; or the regions
            themselves, each a list of rows [a_1, ..., a_n, b] for its faces a . phi <= b in
            physical units. A sample belongs to the given region at the least distance, or to the
            learned one with the largest entry of separator @ [phi, 1]. The first wins a tie.
        identification: fit given regions one by one, or all in one regression.

    Regions are settled at the start of a fit, and the algorithm trains the weights.
    """

    focus = "prediction"
    separator: Tensor

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        regions: int | Sequence[Sequence[Sequence[float]]] | None = None,
        *,
        identification: str = "distributed",
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(na, nb, nk, n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.identification = require_choice("identification", identification, list(_STRATEGIES))
        self.chooses_number, width = regions is None, self.n_regressors + 1
        given = isinstance(regions, list | tuple | np.ndarray)
        self.polyhedra = Polyhedra(regions, self.n_regressors) if given else None
        count = len(self.polyhedra.faces) if self.polyhedra else 1 if regions is None else regions
        count = require_count("regions", count, 1, limits.DENSE_PARAMETERS // width)
        self._set(zeros(count * (not given), width), zeros(count, n_outputs, width))

    @property
    def n_regions(self) -> int:
        return len(self.weight)

    def output(self, phi: Tensor) -> Tensor:
        each = linear(pad(phi, (0, 1), value=1.0), self.weight.flatten(0, 1))
        chosen = self.region(phi)[..., None] == torch.arange(self.n_regions, device=phi.device)
        return torch.where(chosen[..., None], each.unflatten(-1, self.weight.shape[:2]), 0).sum(-2)

    def region(self, phi: Tensor) -> Tensor:
        """The region (...,), from 0, of regressors (..., regressor) in the model's own units."""
        if self.polyhedra is None:
            return linear(pad(phi, (0, 1), value=1.0), self.separator).argmax(-1)
        physical = phi * self.regressor_scales().to(phi) + phi.new_tensor(self._offsets())
        return self.polyhedra.squared_distances(physical).argmin(-1)

    def region_of(self, u: Any, y: Any = None) -> np.ndarray:
        """The region of each measured sample, from 0; -1 where its regressor is not all known."""
        c, inputs = self.calibration, self._inputs(u)
        outputs = self._outputs(u if y is None else y, "y", len(inputs), exactly=True)
        phi = self.regressors(c.scale_u(inputs), c.scale_y(outputs))
        return np.where(np.isnan(phi).any(axis=1), -1, self._labels(phi))

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        phi, y = self.regression(records)
        z = np.c_[phi, np.ones(len(phi))]
        if self.polyhedra:
            # What a region's own samples leave open is taken from the fit to all samples.
            shared, fit = np.linalg.lstsq(z, y)[0], _STRATEGIES[self.identification]
            own = fit(z, y - z @ shared, self._labels(phi), self.n_regions)
            yield self._set(self.separator, shared.T + own)
        elif not self.chooses_number:
            yield self._set(*learn_regions(phi, y, self.n_regions, rng))
        else:
            least, misses = np.inf, 0
            for count in range(1, max(min(_MOST_REGIONS, len(z) // (5 * z.shape[1])), 1) + 1):
                self._set(*learn_regions(phi, y, count, rng))
                with torch.no_grad():
                    error = np.abs(self.output(torch.tensor(phi)).numpy() - y).mean()
                if error < _GAIN * least:
                    least, misses = error - 1e-6, 0  # an exact fit cannot be bettered
                    yield self
                elif (misses := misses + 1) == 2:
                    return

    def coefficients(self) -> dict[str, Tensor]:
        inputs, outputs = self.symbols()
        names = [*self.regressor_names(inputs, outputs), "1"]
        return {
            f"region {i}{f', {output}' * (self.n_outputs > 1)}: {name}": value
            for i, rows in enumerate(self._physical_weight())
            for output, row in zip(outputs, rows, strict=True)
            for name, value in zip(names, row.unbind(), strict=True)
        } | self.noise.coefficients()

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        names = [*self.regressor_names(inputs, outputs), ""]

        def affine(row: Any) -> str:
            return linear_combination(zip(row, names, strict=False))

        if self.polyhedra:
            lines, offsets = ["# outside all regions, the nearest one holds"], self._offsets()
            tests = [
                " and ".join(f"{affine(f[:-1])} <= {number(f[-1] - f[:-1] @ offsets)}" for f in own)
                for own in self.polyhedra.faces
            ]
        else:
            scores = [at_lag(f"score_{i}") for i in range(self.n_regions)]
            rows = self.separator / pad(self.regressor_scales(), (0, 1), value=1.0)
            lines = [f"{score} = {affine(row)}" for score, row in zip(scores, rows, strict=True)]
            tests = [f"{score} == max([{', '.join(scores)}])" for score in scores]
        cases = [
            f"if {test}: {at_lag(output)} = {affine(row)}"
            for test, rows in zip(tests, self._physical_weight(), strict=True)
            for output, row in zip(outputs, rows, strict=True)
        ]
        return lines + cases[::-1]  # so that the first region wins a tie

    def _set(self, separator: Any, weight: Any) -> Self:
        self.register_buffer("separator", torch.as_tensor(separator).clone().contiguous())
        self.weight = nn.Parameter(torch.as_tensor(weight).clone().contiguous())
        return self

    def _labels(self, phi: Array) -> np.ndarray:
        return torch.cat([self.region(part) for part in torch.tensor(phi).split(_CHUNK)]).numpy()

    def _offsets(self) -> Array:
        c = self.calibration
        return np.r_[np.repeat(c.y_offset, self.na), np.repeat(c.u_offset, self.nb)]

    def _physical_weight(self) -> Tensor:
        sizes = pad(self.regressor_scales(), (0, 1), value=1.0)
        return self.weight * self.scales()[1][:, None] / sizes

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        self._set(state[f"{prefix}separator"], state[f"{prefix}weight"])  # a fit chose how many
        super()._load_from_state_dict(state, prefix, *rest)
