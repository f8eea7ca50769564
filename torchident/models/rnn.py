"""A feed-forward network on past inputs and its own past outputs (Behera and Rana, 2014)."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from torchident.data.record import Data
from torchident.layers.network import Network, fit_readout
from torchident.layers.text import at_lag
from torchident.models.lagged import LaggedModel


class RNN(LaggedModel):
    """y[t] = network(phi[t]), with `hidden` layers and a linear output.

    It starts with random hidden layers and a least-squares output layer. Levenberg-Marquardt
    trains it on measured past outputs first, and then in free run.
    """

    one_step_first = True
    regularization = "auto"

    def __init__(
        self,
        na: int = 2,
        nb: int = 2,
        nk: int | Sequence[int] = 1,
        hidden: int | Sequence[int] = (10, 10),
        activation: str = "sigmoid",
        *,
        noise_ma: int = 0,
        noise_ar: int = 0,
        n_inputs: int = 1,
        n_outputs: int = 1,
    ) -> None:
        super().__init__(na, nb, nk, n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.network = Network(self.n_regressors, hidden, n_outputs, activation)

    def output(self, phi: Tensor) -> Tensor:
        return self.network(phi)

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        phi, y = self.regression(records)
        phi, y = (rows[:: max(1, len(y) // 20_000)] for rows in (phi, y))
        *hidden, readout = self.network
        for spread in (0.3, 0.6):
            self.network.draw(rng, spread)
            with torch.no_grad():
                fit_readout(readout, nn.Sequential(*hidden)(torch.tensor(phi)).numpy(), y)
            yield self

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        regressors = ", ".join(self.regressor_names(inputs, outputs))
        return [f"{', '.join(map(at_lag, outputs))} = network({regressors})  # {self.network}"]
