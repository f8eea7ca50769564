import math

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from torchident.data.plants.fractional import fractional
from torchident.errors import InputError
from torchident.layers import GrunwaldLetnikov
from torchident.layers.fractional_filter import FractionalFilter


def weights(order, length):
    w = [1.0]
    for j in range(1, length):
        w.append((1 - (order + 1) / j) * w[-1])
    return np.array(w)


def recursion(x, b, a, order, dt):
    def series(polynomial):
        return sum(
            c * dt ** (-k * order) * weights(k * order, len(x)) for k, c in enumerate(polynomial)
        )

    return lfilter(series(b), series(a), x)


def filtered(x, b, a, order, dt=1.0):
    block = FractionalFilter(na=len(a) - 1, nb=len(b), order=order)
    a, b = (np.array(p) * dt ** (-order * np.arange(len(p))) for p in (a, b))
    block.set_polynomials(a[None, 1:], b[None, None])
    return block(torch.tensor(x)[:, None]).detach().numpy()[:, 0]


@pytest.mark.parametrize("order", [-1.0, -0.4, 0.0, 0.3, 1.0, 1.7])
@pytest.mark.parametrize("length", [1, 7, 1000])
def test_the_derivative_is_the_weighted_sum_over_the_whole_past(order, length):
    x = np.random.default_rng(0).normal(size=(2, length, 3))
    expected = lfilter(weights(order, length) * 0.1**-order, [1], x, axis=1)
    result = GrunwaldLetnikov(order, dt=0.1)(torch.tensor(x)).detach()
    np.testing.assert_allclose(result, expected, atol=1e-9 * np.abs(expected).max())


def test_the_order_is_learned_by_a_torch_optimizer():
    t = torch.arange(1000, dtype=torch.float64)[:, None] / 1000
    target = t**0.3 / math.gamma(1.3)  # the derivative of t, of order 0.7
    layer = GrunwaldLetnikov(0.4, dt=1e-3)
    optimizer = torch.optim.LBFGS(layer.parameters(), line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (layer(t) - target).square().mean()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert layer.order.item() == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize(
    ("b", "a", "order"),
    [
        ([1.7, 1.9], [1, 1.3, 1.5], 0.3),
        ([1.0, 0.2], [1], 0.6),
        ([1.0], [1, -0.5, 1], 0.5),
        ([1.0], [1, 0.001, 0.01], 1.0),
        ([1, 0.3, 0.01], np.poly([-0.5, -0.2, -0.1]), 1.2),
        ([1, -0.5], np.convolve([1, 0.3, 2], [1, 3, 1]), 0.4),
    ],
)
def test_the_filter_and_the_plant_equal_the_direct_recursion(b, a, order):
    x = np.random.default_rng(1).normal(size=700)
    expected = recursion(x, b, a, order, 0.05)
    for result in (filtered(x, b, a, order, 0.05), fractional(x, b, a, order, 0.05)):
        np.testing.assert_allclose(result, expected, atol=1e-9 * np.abs(expected).max())


def test_case_14_order_one_is_backward_euler():
    pulse = filtered(np.array([1.0, 0, 0]), [1], [1, 1], 1.0)
    np.testing.assert_allclose(pulse, [0.5, 0.25, 0.125], atol=1e-10)


def test_case_14_order_one_half_tends_to_the_exact_step_response():
    exact = 1 - math.e * math.erfc(1)  # 0.5724
    errors = [
        abs(filtered(np.ones(n + 1), [1], [1, 1], 0.5, 1 / n)[-1] - exact) for n in (10, 100, 10**4)
    ]
    assert errors[0] > 5 * errors[1] > 250 * errors[2]
    assert errors[2] < 1e-5


@pytest.mark.parametrize("order", [0.1, 0.7, 1.0, 1.8])
def test_any_parameters_give_a_stable_filter(order):
    block, rng = FractionalFilter(n_outputs=50, na=5, order=order), np.random.default_rng(2)
    for parameter in (block.log_tau, block.log_damping):
        parameter.data = torch.tensor(rng.normal(0, 1.5, parameter.shape))
    for a in block.polynomials()[0].detach().numpy():
        assert np.abs(np.angle(np.roots(a[::-1]))).min() > order * np.pi / 2  # Matignon's test


def test_the_gradients_match_finite_differences():
    block = FractionalFilter(2, 2, na=3, nb=2, order=0.7)
    u = torch.tensor(np.random.default_rng(3).normal(size=(12, 2)))
    names, values = zip(*block.named_parameters(), strict=True)

    def run(*given):
        return torch.func.functional_call(block, dict(zip(names, given, strict=True)), u)

    point = [(value.detach() + 0.1).requires_grad_() for value in values]
    assert torch.autograd.gradcheck(run, point, eps=1e-4)


@pytest.mark.parametrize("options", [{"order": 3.0}, {"dt": 0.0}])
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError):
        GrunwaldLetnikov(**options)
