"""LM and L-BFGS."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear, minimize

from tests.optim.problems import Squares, minimise, rosenbrock
from torchident.optim import LBFGS, LM

both = pytest.mark.parametrize("algorithm", [LM, LBFGS])


@both
@pytest.mark.parametrize("seed", range(10))
def test_bounded_least_squares_equals_scipy(algorithm, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(30, 12)) @ rng.normal(size=(12, 12))
    target = 5 * rng.normal(size=30)
    expected = lsq_linear(matrix, target, (-0.3, 0.5), method="bvls", max_iter=100)
    assert expected.active_mask.any()
    problem = Squares(lambda x: x @ matrix.T - target)
    _, optimizer = minimise(algorithm, problem, np.zeros(12), bounds=(-0.3, 0.5))
    assert optimizer.best_loss == pytest.approx(2 * expected.cost, rel=1e-8)


@both
def test_backs_away_from_trials_that_are_not_finite(algorithm):
    problem = Squares(lambda x: np.log(x) + 9)
    x, _ = minimise(algorithm, problem, [0.5])
    assert np.min(problem.points) < 0
    assert x == pytest.approx(np.exp(-9), rel=1e-9)


@both
def test_stops_at_once_at_a_minimum(algorithm):
    x, optimizer = minimise(algorithm, Squares(rosenbrock), [1.0, 1.0])
    assert (x.tolist(), optimizer.steps) == ([1, 1], 1)


def test_lm_separates_exponentials_to_rounding():
    t = np.linspace(0, 5, 60)[:, None]
    truth = np.array([1.0, 2.0, 1.5, 0.5, 2.0, 6.0])

    def curve(x):
        return (x[..., None, :3] * np.exp(-t * x[..., None, 3:])).sum(axis=-1)

    problem = Squares(lambda x: curve(x) - curve(truth))
    x, _ = minimise(LM, problem, [1, 1, 1, 0.2, 1, 3])
    assert x == pytest.approx(truth, rel=1e-12)
    assert problem.jacobians <= 20


@pytest.mark.parametrize("gain", [1e-12, 1.0, 1e12])
def test_lm_does_not_mind_units(gain):
    units = np.array([1e-9, 1.0, 1e9])
    x, _ = minimise(LM, Squares(lambda x: gain * rosenbrock(x / units)), np.zeros(3))
    assert x / units == pytest.approx(1, rel=1e-12)


def test_lm_copes_with_a_singular_hessian_and_zero_columns():
    problem = Squares(lambda x: x[..., :1] * (x[..., 1:2] + x[..., 2:3]) - 6)
    x, _ = minimise(LM, problem, [0.0, 1.0, 1.0, 7.0])
    assert x[0] * (x[1] + x[2]) == pytest.approx(6, rel=1e-14)
    assert x[3] == 7


def test_lm_names_a_jacobian_that_overflows():
    _, optimizer = minimise(LM, Squares(lambda x: 1e200 * x - 1), [0.0])
    assert "Jacobian is not finite" in optimizer.stop_reason


def test_lbfgs_needs_about_as_many_gradients_as_scipy():
    ours, theirs, start = Squares(rosenbrock), Squares(rosenbrock), np.zeros(20)
    x, _ = minimise(LBFGS, ours, start)
    minimize(theirs.gradient, start, jac=True, method="L-BFGS-B", tol=0)
    assert x == pytest.approx(1, abs=1e-10)
    assert ours.jacobians < 1.3 * theirs.jacobians
