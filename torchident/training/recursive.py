"""`rls`: passes of recursive least squares over a fit's records."""

from typing import Any

import numpy as np
from torch.optim.optimizer import ParamsT

from torchident.arrays import Array
from torchident.errors import DivergenceError
from torchident.optim.rls import RLS, VAGUE, Estimate, first_covariance
from torchident.training.algorithm import Algorithm
from torchident.training.objective import Objective
from torchident.training.tracking import Predictions

_BLOCKS = 4  # linearisations a record, where each costs a run in torch


class ModelRLS(RLS):
    """RLS on the gradient of a model's prediction, which is the regressor itself where the model
    is linear in its parameters. Any other model runs beside the estimate, at the newest
    parameters, as the auxiliary model that supplies its hidden signals."""

    def __init__(
        self,
        params: ParamsT,
        *,
        problem: Objective,
        covariance: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(params, problem=problem, **options)
        settings = problem.settings
        source = Predictions(problem.model, settings.focus, settings.initial_state == "estimate")
        self._source, self._noise = source, source.noise(self.dead_zone)
        self.covariance = first_covariance(covariance, VAGUE if source.linear else 1.0)
        self.one_pass |= source.linear

    def sweep(self, problem: Objective) -> Array:
        source, theta, model = self._source, self.best.copy(), problem.model
        n, unit = problem.n_free, np.r_[problem.unit, problem.state_unit[: source.n_first]]
        start, low, high = (
            np.pad(part[:n], (0, source.n_first), constant_values=filler) * unit
            for part, filler in ((theta, 0), (self.low, -np.inf), (self.high, np.inf))
        )
        estimate = Estimate(
            start, self.covariance * unit**2, self.forgetting, bounds=(low, high), **self._noise
        )
        if problem.regularization:
            self._draw_to_zero(estimate, problem, unit)
        scaling = np.outer([0.0, 1.0], np.ones(model.n_inputs + model.n_outputs))
        for window in problem.windows:
            samples, seen = np.hsplit(window.stream, [-model.n_outputs])
            samples = samples.copy()
            samples[:, model.n_inputs :][seen == 0] = np.nan
            x0 = problem.first_state(theta, window)
            estimate.renew(x0[: source.n_first])
            tracker = source.tracker(estimate, x0, scaling, max(len(samples) // _BLOCKS, 31) + 1)
            try:
                tracker.run(samples, np.empty(seen.shape))
            except DivergenceError:
                return theta * np.nan
            if source.n_first:
                theta[window.columns] = estimate.theta[n:] / unit[n:]
        theta[:n] = estimate.theta[:n] / problem.unit
        return theta

    def _draw_to_zero(self, estimate: Estimate, problem: Objective, unit: Array) -> None:
        """The penalty, as a measurement of zero for each parameter that it holds."""
        rows = np.diag(np.sqrt(problem.regularization * problem.count) / unit)[problem.penalized]
        prior = Estimate(estimate.theta)
        prior.vectors, prior.factor = estimate.vectors, estimate.factor
        prior.update(rows, np.zeros(len(rows)))


RLS_FORMS = [Algorithm(ModelRLS)]
