"""The noise model by itself, which predicts the residual of a model that has no step."""

from torch import Tensor

from torchident.layers.noise_filter import NoiseFilter
from torchident.models.base import RecurrentModel


class NoiseAlone(RecurrentModel):
    def __init__(self, noise: NoiseFilter) -> None:
        super().__init__(1, noise.channels)
        self.noise = noise

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        return x, u.new_zeros(*u.shape[:-1], self.n_outputs)
