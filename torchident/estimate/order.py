"""How many poles the data calls for."""

from collections.abc import Sequence

import numpy as np

from torchident.data.record import Data
from torchident.estimate.dynamics import DynamicsEstimator
from torchident.estimate.stretches import Stretch, excerpts
from torchident.estimate.transfer_function import TransferFunctions, ranked_fits, single_outputs

MAX_ORDER = 10
PATIENCE = 4
WORTH = 0.04  # the share of the error that a pole must remove: misfit is rarely white noise
EXACT = 1e-6  # errors below this count as equal


def estimate_order(records: Sequence[Data], nk: int | Sequence[int]) -> int:
    """The least n whose model with na = nb = n is near the best in free run.

    With several outputs, the largest of their orders.
    """
    return max(_order(stretches) for stretches in single_outputs(records, 1, nk))


def affordable_order(stretches: Sequence[Stretch]) -> int:
    """The highest order worth trying on one output's stretches."""
    per_order = 1 + stretches[0].u.shape[1] + len(stretches)
    longest = max(len(u) for u, _ in stretches)
    return int(np.clip(min(_samples(stretches) // (4 * per_order), longest // 4), 1, MAX_ORDER))


def information(stretches: Sequence[Stretch], fit: TransferFunctions) -> float:
    """The BIC of a fit to one output, its initial states counted."""
    samples, parameters = _samples(stretches), fit.b.size + fit.a.size * (1 + len(stretches))
    return float(2 * samples * np.log(max(fit.error, EXACT)) + parameters * np.log(samples))


def _order(stretches: Sequence[Stretch]) -> int:
    part = excerpts(stretches, 8000)
    most = affordable_order(part)
    estimator = DynamicsEstimator(stretches, most)
    costs: list[float] = []
    fits: list[TransferFunctions] = []
    for order in range(1, most + 1):
        fits = ranked_fits(part, estimator, order, order, fits)
        costs.append(information(part, fits[0]) / (2 * _samples(part)) + WORTH * order)
        if fits[0].error <= EXACT or order - np.argmin(costs) > PATIENCE:
            break
    return 1 + int(np.argmin(costs))


def _samples(stretches: Sequence[Stretch]) -> int:
    return max(sum(int(np.count_nonzero(~np.isnan(y))) for _, y in stretches), 1)
