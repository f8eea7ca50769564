"""A step of the user's own: what is compiled, what is not, and what is never frozen."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn

import torchident as ti
from torchident.scan.loop import plain_loop


class Pendulum(ti.RecurrentModel):
    def __init__(self, stiffness=4.0, damping=0.8):
        super().__init__(n_inputs=1, n_outputs=1, n_states=2)
        self.stiffness = nn.Parameter(torch.tensor(stiffness))
        self.damping = nn.Parameter(torch.tensor(damping))
        self.register_buffer("gain", torch.tensor(1.0))
        self.step_size, self.lever = 0.05, torch.tensor(1.0)

    def torque(self, angle):
        return self.stiffness * torch.sin(angle)

    def step(self, x, u):
        angle, speed = x[..., :1], x[..., 1:]
        push = self.gain * self.lever * u - self.torque(angle) - self.damping * speed
        return x + self.step_size * torch.cat([speed, push], -1), angle


U = 6 * np.random.default_rng(0).standard_normal(600)


def by_plain_loop(model, u=U[:60]):
    start = torch.zeros(1, 2, dtype=torch.float64)
    return plain_loop(model.step, start, torch.tensor(u)[None, :, None])[0].detach().numpy().ravel()


@pytest.mark.parametrize("algo", ["gradient", "lbfgs", "lm", "pso", "rls", "de", "ga"])
def test_it_trains_in_physical_units_with_every_algorithm(algo):
    data = ti.Data(U, by_plain_loop(Pendulum(5.0, 1.2), U))
    found = ti.fit(Pendulum(), data, algo).coefficients
    assert found == pytest.approx({"stiffness": 5.0, "damping": 1.2}, rel=0.01)


def test_nothing_that_changes_is_frozen():
    model, seen = Pendulum(), []
    changes = [
        lambda: None,
        lambda: model.damping.data.fill_(2),
        lambda: model.gain.fill_(0.5),
        lambda: model.lever.fill_(3),
        lambda: setattr(model, "step_size", 0.02),
    ]
    for change in changes:
        change()
        seen.append(model.simulate(U[:60]))
        np.testing.assert_allclose(seen[-1], by_plain_loop(model), atol=1e-12)
    assert len({y.tobytes() for y in seen}) == len(changes)


class StraightThrough(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.round())
    backward = staticmethod(lambda ctx, g: g)


@pytest.mark.parametrize(
    ("torque", "cause"),
    [
        (lambda self, a: a if a > 0 else 2 * a, "reads a tensor's value"),
        (lambda self, a: a * self.stiffness.item(), "reads a tensor's value"),
        (lambda self, a: torch.tensor(np.sin(a.detach().numpy())), "reads a tensor's value"),
        (lambda self, a: torch.special.bessel_j1(a), "special_bessel_j1 is not supported"),
        (lambda self, a: StraightThrough.apply(a), "autograd.Function"),
        (lambda self, a: a + 0 * torch.randn_like(a), "random numbers"),
        (lambda self, a: a * self.gain.mul_(1), "writes to a stored tensor"),
    ],
)
def test_a_step_that_cannot_be_compiled_runs_with_one_warning(torque, cause):
    model = type("Odd", (Pendulum,), {"torque": torque})()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            np.testing.assert_allclose(model.simulate(U[:60]), by_plain_loop(model), atol=1e-12)
    assert [warning.category for warning in caught] == [ti.TorchidentWarning]
    assert cause in str(caught[0].message)


@pytest.mark.filterwarnings("ignore::torchident.TorchidentWarning")
@pytest.mark.parametrize("algo", ["lm", "lbfgs"])
def test_a_step_that_cannot_be_compiled_still_trains(algo):
    kind = type(
        "Branching",
        (Pendulum,),
        {"torque": lambda self, a: self.stiffness * (a if a.sum() > 0 else 2 * a)},
    )
    data = ti.Data(U[:60], by_plain_loop(kind(5.0, 1.2)))
    found = ti.fit(
        kind(), data, algo, validation=None, initial_state="zero", warmup=0, steps=6
    ).coefficients
    assert found == pytest.approx({"stiffness": 5.0, "damping": 1.2}, rel=1e-3)


def test_a_users_exception_comes_out_unchanged():
    model = type("Faulty", (Pendulum,), {"torque": lambda self, a: {}["mine"]})()
    with pytest.raises(KeyError, match="mine"):
        model.simulate(U)


def test_an_output_without_its_feature_axis_is_refused():
    model = type("Flat", (Pendulum,), {"step": lambda self, x, u: (x, x[..., 0])})()
    with pytest.raises(ti.InputError, match="features on the last axis"):
        model.simulate(U)


def test_forward_works_under_autograd_and_torch_func():
    model, u = Pendulum(), torch.tensor(U[:12]).reshape(2, 6, 1).requires_grad_()
    assert torch.autograd.gradcheck(model, [u])
    torch.testing.assert_close(
        torch.func.jacfwd(model)(u), torch.autograd.functional.jacobian(model, u)
    )
    torch.testing.assert_close(torch.vmap(model)(u), model(u))


@pytest.mark.parametrize("function", [torch.exp, torch.tanh, torch.sigmoid])
def test_vectorised_functions_are_exact_to_rounding_over_the_whole_range(function):
    sizes = np.geomspace(1e-300, 700, 2000)
    u = torch.tensor(np.r_[sizes, -sizes, 0, 800, -800, np.inf, -np.inf, np.nan])[:, None]
    model = type("Map", (ti.RecurrentModel,), {"step": lambda self, x, u: (x, function(u))})()
    torch.testing.assert_close(model(u), function(u), rtol=1e-15, atol=1e-306, equal_nan=True)


def test_nothing_that_changes_in_a_built_in_model_is_frozen():
    narx, tanks, u = ti.models.NARX(1, 1, degree=2), ti.models.Tanks(), np.abs(U[:30]) / 10
    changes = [
        (narx, lambda: narx.polynomial.set_terms([[1, -1], [0, -1]], [[1.0, 0.5]])),
        (narx, lambda: narx.polynomial.terms[1].fill_(1)),
        (narx, lambda: narx.polynomial.register_forward_hook(lambda module, given, y: -y)),
        (tanks, lambda: None),
        (tanks, lambda: setattr(tanks, "dt", 3)),
        (tanks, lambda: setattr(tanks, "brim", 0.01)),
        (tanks, lambda: setattr(tanks, "rates", lambda x, u: u - x)),
    ]
    seen = set()
    for model, change in changes:
        change()
        np.testing.assert_allclose(model.simulate(u), by_plain_loop(model, u), atol=1e-12)
        seen.add(model.simulate(u).tobytes())
    assert len(seen) == len(changes)
