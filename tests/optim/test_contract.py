"""What every optimizer promises."""

import io
from functools import partial

import numpy as np
import pytest
import torch

from tests.optim.problems import Squares, finish, minimise, rosenbrock, vector
from torchident.errors import DivergenceError, InputError
from torchident.optim import ADELS, DE, GA, LBFGS, LM, PSO, FlatOptimizer

every = pytest.mark.parametrize("algorithm", [LM, LBFGS, PSO, DE, ADELS, GA])


class RandomSearch(FlatOptimizer):
    """A user's optimizer, with state that first appears during a step."""

    def advance(self, problem):
        if self.steps == 0:
            self.reach = np.ones(self.size)
        self.reach *= 0.9
        for theta in self.clip(self.rng.normal(self.best, self.reach, (20, self.size))):
            self.offer(theta, problem.loss(theta))


@every
def test_follows_a_curved_valley(algorithm):
    x, optimizer = minimise(algorithm, Squares(rosenbrock), [-1.2, 1.0])
    assert x == pytest.approx([1, 1], abs=1e-5)
    assert np.isfinite(list(optimizer.diagnostics().values())).all()


@every
def test_ends_on_an_active_bound_and_never_crosses_it(algorithm):
    problem = Squares(rosenbrock)
    x, _ = minimise(algorithm, problem, [3.0, 1.0], bounds=(-np.inf, [0.5, np.inf]))
    assert x == pytest.approx([0.5, 0.25], abs=1e-3)
    assert np.array(problem.points)[:, 0].max() <= 0.5


@every
def test_equal_bounds_fix_a_parameter(algorithm):
    x, _ = minimise(algorithm, Squares(rosenbrock), [0.0, 0.0], bounds=([2, -9], [2, 9]))
    assert x == pytest.approx([2, 4], abs=1e-3)


@every
def test_a_parameter_without_effect_does_no_harm(algorithm):
    problem = Squares(lambda x: np.concatenate([rosenbrock(x[..., :2]), 1 + 0 * x], axis=-1))
    x, _ = minimise(algorithm, problem, [-1.2, 1.0, 0.0])
    assert x[:2] == pytest.approx([1, 1], abs=0.02)


@every
def test_a_loss_that_is_never_finite_is_an_error(algorithm):
    with pytest.raises(DivergenceError, match="finite"):
        minimise(algorithm, Squares(lambda x: x * np.nan), [1.0, 2.0])


@pytest.mark.parametrize(
    "algorithm",
    [LM, partial(LBFGS, iterations=3), RandomSearch]
    + [partial(method, generations=7, tolerance=0.5) for method in (PSO, DE, ADELS, GA)],
)
def test_resumes_bit_for_bit(algorithm):
    def build(start):
        problem = Squares(lambda x: np.concatenate([rosenbrock(x), x], axis=-1))
        return algorithm([vector(start)], problem=problem, bounds=(-3, 3)), problem

    def run(interrupted):
        optimizer, problem = build([-1.2, 1.0, -2.0, 2.0])
        points = []
        for _ in range(6):
            optimizer.step()
            points += problem.points
            problem.points = []
            if interrupted:
                file = io.BytesIO()
                torch.save(optimizer.state_dict(), file)
                file.seek(0)
                optimizer, problem = build([0.0] * 4)
                optimizer.load_state_dict(torch.load(file, weights_only=True))
        return points

    np.testing.assert_array_equal(run(True), run(False))


def test_a_state_dict_is_a_snapshot():
    optimizer = DE([vector([0.0, 0.0])], problem=Squares(rosenbrock))
    optimizer.step()
    saved = optimizer.state_dict()
    losses = [optimizer.step(), optimizer.step()]
    for _ in range(2):
        optimizer.load_state_dict(saved)
        assert [optimizer.step(), optimizer.step()] == losses


def test_refuses_the_state_of_another_search():
    saved = PSO([vector([0.0, 0.0])]).state_dict()
    for other in LM([vector([0.0, 0.0])]), PSO([vector([0.0])]):
        with pytest.raises(InputError, match="saved state"):
            other.load_state_dict(saved)


@pytest.mark.parametrize(
    ("algorithm", "returns"),
    [(LM, "residuals")]
    + [(LBFGS, kind) for kind in ("residuals", "loss", "backward")]
    + [(partial(PSO, population=16, restart=False), kind) for kind in ("backward", "float")],
)
def test_fits_a_line_from_a_closure(algorithm, returns):
    t = torch.linspace(-1, 1, 9, dtype=torch.float64)
    y = t.exp()
    slope, offset = vector([[0.0]]), vector(0.0)
    optimizer = algorithm([slope, offset])

    def closure():
        residuals = slope * t + offset - y
        loss = residuals.square().sum()
        if returns == "backward":
            loss.backward()
        return {"residuals": residuals, "float": loss.item()}.get(returns, loss)

    losses = finish(optimizer, closure)
    line, (least, *_) = np.polynomial.polynomial.polyfit(t.numpy(), y.numpy(), 1, full=True)
    assert [offset.item(), slope.item()] == pytest.approx(line, abs=1e-3)
    assert losses[-1] == pytest.approx(least[0], rel=1e-5)


def test_lm_leaves_a_tensor_that_the_closure_does_not_use():
    x, unused = vector([0.0]), vector([5.0])
    finish(LM([x, unused]), lambda: x - 2)
    assert [x.item(), unused.item()] == pytest.approx([2, 5])


def test_with_a_problem_the_closure_is_called_once_and_ignored():
    calls = []
    optimizer = LM([vector([0.0])], problem=Squares(lambda x: x - 1))
    assert optimizer.step(lambda: calls.append(1)) < 1e-4
    assert calls == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: LM([x]).step(), "needs step"),
        (lambda x: LM([x]).step(x.sum), "returns residuals"),
        (lambda x: LBFGS([x]).step(lambda: 1.0), "requires_grad"),
        (lambda x: PSO([x]).step(lambda: None), "must return"),
        (lambda x: LM([x], bounds=(1, 0)), "low <= high"),
        (lambda x: LM([x], bounds=([0, 0, 0], 1)), "one number or 2"),
        (lambda x: LM([x], tolerance="small"), "tolerance"),
        (lambda x: LM([torch.zeros(20_000)]), "limit"),
        (lambda x: DE([x], strategy="best"), "strategy"),
        (lambda x: DE([x], population=3), "population"),
        (lambda x: GA([torch.zeros(10_000)], population=10_000), "limit"),
        (lambda x: PSO([x], box=(0, np.inf)), "finite"),
        (lambda x: PSO([x], box=(2, 3), bounds=(0, 1)), "overlap"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(vector([0.0, 0.0]))
