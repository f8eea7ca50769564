"""PSO, DE, ADELS and the GA."""

from functools import partial

import numpy as np
import pytest

from benchmarks import standard_functions
from tests.optim.problems import Squares, finish, minimise, rosenbrock, vector
from torchident.errors import DivergenceError
from torchident.optim import ADELS, DE, GA, PSO
from torchident.optim.de import cross, others

every = pytest.mark.parametrize("algorithm", [PSO, DE, ADELS, GA])


def bowl(x):
    """A loss of 1 at x = 3."""
    return np.concatenate([x - 3, np.ones_like(x[..., :1])], axis=-1)


@every
@pytest.mark.parametrize("diverged", [np.nan, np.inf])
def test_most_candidates_diverge(algorithm, diverged):
    problem = Squares(lambda x: np.where(x[:, :1] > 0.8, x - 0.9, diverged))
    x = vector([0.0, 0.0, 0.0])
    losses = finish(algorithm([x], problem=problem, bounds=(-1, 1), generations=10))
    assert np.isfinite(losses).all()
    assert losses == sorted(losses, reverse=True)
    assert np.abs(problem.points).max() <= 1
    assert x.tolist() == pytest.approx([0.9] * 3, abs=1e-5)


@every
def test_all_candidates_diverge(algorithm):
    with pytest.raises(DivergenceError, match="no finite candidate"):
        minimise(algorithm, Squares(lambda x: x + np.inf), [0.0], bounds=(-1, 1))


@every
def test_only_the_start_is_finite(algorithm):
    problem = Squares(lambda x: np.where(x == 0.25, 1.0, np.nan))
    x, optimizer = minimise(algorithm, problem, [0.25, 0.25], restarts=1, population=8)
    assert (x.tolist(), optimizer.best_loss) == ([0.25, 0.25], 2)


@every
def test_members_start_in_the_box_and_may_leave_it(algorithm):
    problem = Squares(bowl)
    x, _ = minimise(algorithm, problem, [9.0, 9.0], box=(-1, 2), keep_start=False, population=40)
    assert np.abs(np.array(problem.points[:40]) - 0.5).max() <= 1.5
    assert x == pytest.approx(3, abs=0.01)


@every
def test_the_seed_alone_decides(algorithm):
    first, again, other = (
        algorithm([vector([0.0, 0.0])], problem=Squares(rosenbrock), seed=seed).step()
        for seed in (1, 1, 2)
    )
    assert first == again != other


@every
def test_a_generation_is_one_call(algorithm):
    calls = []
    problem = Squares(lambda x: calls.append(1) or rosenbrock(x))
    algorithm([vector([0.0, 0.0])], problem=problem, generations=7).step()
    assert len(calls) == 7


@pytest.mark.parametrize("algorithm", [PSO, DE, GA])
def test_a_narrow_valley_off_the_axes(algorithm):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))
    problem = Squares(lambda x: bowl((x - 1) @ rotation * np.logspace(0, 2, 6) + 3))
    _, optimizer = minimise(algorithm, problem, np.zeros(6), restart=False)
    assert optimizer.best_loss == pytest.approx(1, abs=1e-3)


def test_restarts_end_when_two_runs_agree():
    _, optimizer = minimise(PSO, Squares(bowl), [0.0, 0.0])
    assert "agree" in optimizer.stop_reason
    assert optimizer.diagnostics()["restarts"] == 1


def test_without_restarts_one_stall_ends_the_search():
    _, optimizer = minimise(PSO, Squares(bowl), [0.0, 0.0], restart=False)
    assert "stalled" in optimizer.stop_reason
    assert optimizer.diagnostics()["restarts"] == 0


def test_restarts_that_never_find_the_kept_start_are_used_up():
    problem = Squares(lambda x: bowl(x) * (x[:, :1] != 0.123))
    x, optimizer = minimise(DE, problem, [0.123, 0.0], restarts=3)
    assert x[0] == 0.123
    assert "raise restarts" in optimizer.stop_reason
    assert optimizer.diagnostics()["restarts"] == 3


@pytest.mark.parametrize("algorithm", [ADELS, DE])
def test_finds_the_minimum_of_schwefel(algorithm):
    problem = standard_functions.Counted(standard_functions.schwefel_2_26)
    _, optimizer = minimise(algorithm, problem, np.zeros(10), bounds=(-500, 500))
    assert optimizer.best_loss == pytest.approx(-4189.83, abs=0.05)


def test_plain_de_is_rand_1():
    problem = Squares(bowl)
    plain = partial(DE, strategy="rand", mutation=0.5, crossover=1, adapt=False)
    plain([vector([0.0, 0.0])], problem=problem, population=5, generations=2).step()
    x, trials = np.split(np.array(problem.points), 2)
    mutants = x[:, None, None] + 0.5 * (x[:, None] - x)
    for parent, trial in enumerate(trials):
        (chosen,) = np.argwhere(np.isclose(mutants, trial).all(axis=-1))
        assert len({parent, *chosen}) == 4


def test_donors_are_distinct_and_crossover_always_takes_one_gene():
    rng, members = np.random.default_rng(0), np.arange(4.0)[:, None]
    groups = np.concatenate([members[None], others(rng, members)])[..., 0]
    assert (np.sort(groups, axis=0) == members).all()
    children = cross(rng, np.zeros((9, 5)), np.ones((9, 5)), np.zeros((9, 1)))
    assert (children.sum(axis=1) == 1).all()
