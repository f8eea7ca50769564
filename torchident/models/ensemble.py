"""An average of several models, which errs less than any one where the data is scarce."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from torchident.errors import InputError
from torchident.layers.text import at_lag
from torchident.models.base import RecurrentModel


class Ensemble(RecurrentModel):
    """y = the mean of the members' outputs, or their `median`, which a few members that go astray
    cannot drag along. They were fitted one by one, on the same records.

    `fit(..., average=n)` and `search` make one. Fitting it only scores it, since training the
    members together would undo what averaging gains. `penalties` are the regularisation weights
    that they were fitted with.
    """

    def __init__(
        self,
        members: Sequence[RecurrentModel],
        penalties: Sequence[float] = (),
        median: bool = False,
    ) -> None:
        if not (members and all(isinstance(m, RecurrentModel) and m.fitted for m in members)):
            raise InputError("an ensemble's members must be fitted models that have a step")
        first = members[0]
        for name in ("u_offset", "u_scale", "y_offset", "y_scale"):
            scalings = [getattr(member.calibration, name) for member in members]
            if not all(np.array_equal(scalings[0], scaling) for scaling in scalings):
                raise InputError("an ensemble's members must be fitted on the same records")
        super().__init__(first.n_inputs, first.n_outputs, sum(m.n_states for m in members))
        self.members, self.penalties = list(members), list(penalties) or [0.0] * len(members)
        self.parts = nn.ModuleList(members)
        self.scaled, self.median = first.scaled, median
        self.calibration = replace(first.calibration, states=None)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        states = x.split([member.n_states for member in self.members], -1)
        steps = [member.step(state, u) for member, state in zip(self.members, states, strict=True)]
        following, outputs = zip(*steps, strict=True)
        return torch.cat(following, -1), torch.stack(
            _middle(outputs) if self.median else outputs
        ).mean(0)

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        kinds = ", ".join(dict.fromkeys(type(member).__name__ for member in self.members))
        y = ", ".join(map(at_lag, outputs))
        average = "median" if self.median else "mean"
        return [f"{y} = {average}(members)  # {len(self.members)} models: {kinds}"]


def _middle(values: Sequence[Tensor]) -> list[Tensor]:
    """The one or two in the middle, by a sorting network. What has diverged counts as largest."""
    ordered = [torch.where(value.abs() < torch.inf, value, torch.inf) for value in values]
    for first in range(count := len(ordered)):
        for i in range(first % 2, count - 1, 2):
            pair = ordered[i], ordered[i + 1]
            ordered[i : i + 2] = torch.minimum(*pair), torch.maximum(*pair)
    return ordered[(count - 1) // 2 : count // 2 + 1]
