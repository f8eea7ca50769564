"""Gradient descent by torch's optimizers."""

import io

import numpy as np
import pytest
import torch

from tests.optim.problems import Squares, finish, minimise, rosenbrock, vector
from torchident.errors import DivergenceError, InputError
from torchident.optim import Gradient


def test_follows_a_curved_valley_to_a_bound():
    problem = Squares(rosenbrock)
    x, _ = minimise(Gradient, problem, [-1.2, 1.0], lr=0.05, bounds=(-np.inf, [0.5, np.inf]))
    assert x == pytest.approx([0.5, 0.25], abs=1e-3)
    assert np.array(problem.points)[:, 0].max() <= 0.5


def test_takes_the_updates_of_the_torch_optimizer_itself():
    ours, theirs = vector([3.0, -1.0]), vector([3.0, -1.0])
    settings = {"lr": 0.01, "options": {"momentum": 0.5}, "updates": 20}
    Gradient([ours], optimizer=torch.optim.SGD, **settings).step(lambda: ours.cosh().sum())
    plain = torch.optim.SGD([theirs], lr=0.01, momentum=0.5)
    for _ in range(20):
        plain.zero_grad()
        theirs.cosh().sum().backward()
        plain.step()
    torch.testing.assert_close(ours, theirs, rtol=1e-14, atol=0)


def test_recovers_from_a_gradient_that_is_not_finite():
    x = vector([4.0])
    optimizer = Gradient([x], optimizer="SGD", lr=50, updates=10)
    finish(optimizer, lambda: (x - x.log()).sum())
    assert x.item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["Adam", "NAdam", "LBFGS"])
def test_resumes_bit_for_bit(name):
    def build(start):
        return Gradient([vector(start)], optimizer=name, updates=3, problem=Squares(rosenbrock))

    first, second, file = build([-1.2, 1.0]), build([0.0, 0.0]), io.BytesIO()
    first.step()
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert [first.step() for _ in range(3)] == [second.step() for _ in range(3)]


def test_bad_input_is_named():
    x = vector([1.0])
    with pytest.raises(InputError, match=r"one of .*AdamW.*not 'adam'"):
        Gradient([x], optimizer="adam")
    with pytest.raises(InputError, match="momentum"):
        Gradient([x], options={"momentum": 0.9})
    with pytest.raises(DivergenceError, match="finite"):
        Gradient([x]).step(lambda: x * np.nan)
