"""A fractional model's exports keep to the error that they state."""

import numpy as np
import pytest
import torch

import torchident as ti
from tests.export.running import RUNS, as_if_fitted
from torchident.layers.base import assign

HORIZON = 1500


def fractional(order, **options):
    model = ti.models.FractionalHammerstein(**options)
    u = as_if_fitted(model, HORIZON)
    assign(model.filter.derivative.order, order)
    return model, u


def test_every_export_keeps_to_the_bound(tmp_path):
    model, u = fractional(0.6, n_inputs=2, n_outputs=2)
    finite, expected = ti.export.approximate(model, HORIZON), model.simulate(u)
    assert (finite.bound < 1e-4 * expected.std(axis=0)).all()
    for run in RUNS.values():
        assert (np.abs(run(finite, u, tmp_path) - expected) <= finite.bound).all()


@pytest.mark.parametrize("order", [0.2, 1.0, 1.6])
@pytest.mark.parametrize("tolerance", [1e-2, 0])
def test_the_worst_input_keeps_to_the_bound(order, tolerance):
    model, _ = fractional(order)
    assign(model.map.higher, [[0.0, 0.1]])
    low, high = model.calibration.u_offset[0] + np.array([-1, 1])
    finite = ti.export.approximate(model, HORIZON, (low, high), tolerance)
    pulse = torch.zeros(1, HORIZON, 1, dtype=torch.float64).index_fill(1, torch.tensor(0), 1)
    with torch.no_grad():
        difference = (finite(pulse) - model(pulse))[0].numpy()
    u = np.where(difference[::-1] > 0, high, low)
    error = np.abs(finite.simulate(u) - model.simulate(u)).max()
    assert error <= finite.bound[0]
    assert error > 0.8 * finite.bound[0] or finite.bound[0] < 1e-7  # tight, until rounding rules
    assert np.abs(ti.export.linearize(finite).poles()).max() <= 1


def test_bad_requests_are_refused(tmp_path):
    model, _ = fractional(0.5)
    for options in {"horizon": 10**7}, {"input_range": (2, 1)}, {"input_range": ([0, 0], [1, 1])}:
        with pytest.raises(ti.InputError, match=r"horizon|input range"):
            ti.export.approximate(model, **options)
    with pytest.raises(ti.InputError, match="no training range"):
        ti.export.to_control(ti.models.FractionalHammerstein())
    with pytest.raises(ti.InputError, match="double"):
        ti.export.to_c(ti.export.approximate(model, 10), tmp_path / "a.c", precision="single")
