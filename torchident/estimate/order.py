"""How many poles the data calls for."""

from collections.abc import Sequence

import numpy as np

from torchident.data.record import Data
from torchident.estimate.dynamics import DynamicsEstimator
from torchident.estimate.stretches import Stretch, excerpts
from torchident.estimate.transfer_function import ranked_fits, single_outputs

MAX_ORDER = 8
NEAR = 0.03  # errors within this share of each other count as equal
EXACT = 1e-6  # and so do all below this one


def estimate_order(records: Sequence[Data], nk: int | Sequence[int]) -> int:
    """The least n whose model with na = nb = n is near the best in free run.

    With several outputs, the largest of their orders.
    """
    return max(_order(stretches) for stretches in single_outputs(records, 1, nk))


def _order(stretches: Sequence[Stretch]) -> int:
    part = excerpts(stretches, 8000)
    samples = sum(np.count_nonzero(~np.isnan(y)) for _, y in part)
    per_order = 1 + part[0].u.shape[1] + len(part)
    longest = max(len(u) for u, _ in part)
    most = int(np.clip(min(samples // (4 * per_order), longest // 4), 1, MAX_ORDER))
    estimator = DynamicsEstimator(stretches, most)
    costs = []
    for order in range(1, most + 1):
        error = max(ranked_fits(part, estimator, order, order)[0].error, EXACT)
        costs.append(np.log(error) + order * per_order * np.log(samples) / (2 * samples))
        if error == EXACT:
            break
    return 1 + int(np.argmax(np.array(costs) <= min(costs) + NEAR))
