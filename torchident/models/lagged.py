"""Models whose output is a function of past outputs and inputs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.errors import InputError, require_count
from torchident.estimate.terms import lagged
from torchident.layers.linear_filter import delays
from torchident.layers.text import at_lag
from torchident.models.base import RecurrentModel


class LaggedModel(RecurrentModel):
    """y[t] = output(phi[t]), where the regressor phi holds y[t-1], ..., y[t-na] of each output,
    then u[t-nk], ..., u[t-nk-nb+1] of each input. The state is the signals' history."""

    scaled = True
    feeds_back = True

    def __init__(
        self, na: int, nb: int, nk: int | Sequence[int], n_inputs: int, n_outputs: int, **noise: int
    ) -> None:
        super().__init__(n_inputs, n_outputs, **noise)
        self.na = require_count("na", na, 0, limits.ORDER)
        self.nb = require_count("nb", nb, 1, limits.ORDER)
        self.nk = delays(nk, n_inputs)
        self.depths = [na] * n_outputs + [delay + nb - 1 for delay in self.nk]
        self.n_states, self.n_regressors = sum(self.depths), na * n_outputs + nb * n_inputs

    def output(self, phi: Tensor) -> Tensor:
        raise NotImplementedError

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        histories = x.split(self.depths, -1)
        past = histories[: self.n_outputs]
        inputs = _pushed(u, histories[self.n_outputs :])
        y = self.output(torch.cat([*past, *[line[..., -self.nb :] for line in inputs]], -1))
        return torch.cat([line[..., :-1] for line in (*_pushed(y, past), *inputs)], -1), y

    def observe(self, x_next: Tensor, y: Tensor) -> Tensor:
        if not self.na:
            return x_next
        histories = x_next.split(self.depths, -1)
        older = [line[..., 1:] for line in histories[: self.n_outputs]]
        return torch.cat([*_pushed(y, older), *histories[self.n_outputs :]], -1)

    def guess_state(self, u: Array, y: Array) -> Array:
        return np.repeat(np.nan_to_num(np.r_[y[0], u[0]]), self.depths)

    def regressors(self, u: Array, y: Array) -> Array:
        """The measured phi (sample, regressor), with NaN for what is not known."""
        inputs = [lagged(u[:, j], range(k, k + self.nb)) for j, k in enumerate(self.nk)]
        return np.hstack([lagged(y, range(1, self.na + 1)), *inputs])

    def regression(self, records: Sequence[Data]) -> tuple[Array, Array]:
        """The measured regressors and outputs, wherever all are known."""
        tables = []
        for r in records:
            table = np.hstack([self.regressors(r.u, r.y), r.y])
            tables.append(table[~np.isnan(table).any(axis=1)])
        table = np.concatenate(tables)
        if len(table) == 0:
            raise InputError(
                f"the model looks back {max(self.depths)} samples, but no record has that many "
                "successive samples with every signal known"
            )
        return table[:, : self.n_regressors], table[:, self.n_regressors :]

    def regressor_names(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        names = [at_lag(y, lag) for y in outputs for lag in range(1, self.na + 1)]
        pairs = zip(inputs, self.nk, strict=True)
        return names + [at_lag(u, delay + tap) for u, delay in pairs for tap in range(self.nb)]

    def regressor_scales(self) -> Tensor:
        u_scale, y_scale = self.scales()
        return torch.cat([y_scale.repeat_interleave(self.na), u_scale.repeat_interleave(self.nb)])


def _pushed(newest: Tensor, histories: Sequence[Tensor]) -> list[Tensor]:
    return [torch.cat(pair, -1) for pair in zip(newest.split(1, -1), histories, strict=True)]
