"""The gradient iterative algorithm of Li and Li (2018)."""

from typing import Unpack

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import require_number
from torchident.optim.iterative import Iterative, IterativeOptions


class GI(Iterative):
    """c += mu Phi'(Y - Phi c),  mu = rate / lambda_max(Phi'Phi),  0 < rate <= 2.

    Other options: see `Iterative`.
    """

    def __init__(
        self, params: ParamsT, *, rate: float = 1.0, **options: Unpack[IterativeOptions]
    ) -> None:
        super().__init__(params, **options)
        self.stride = require_number("rate", rate, 1e-12, 2)

    def improve(self, gram: Array, moment: Array) -> Array:
        descent = moment - (gram @ self.estimate[..., None])[..., 0]
        return self.estimate + self.stride * descent / np.linalg.eigvalsh(gram)[:, -1:]
