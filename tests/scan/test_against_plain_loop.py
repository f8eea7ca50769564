"""Compiled values, gradients and Jacobians equal those of torch's own loop and autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from tests.scan.operations import OPERATIONS
from torchident.scan.loop import compile_step, flatten, plain_loop, scan


def assert_same_as_plain(step, tensors, n_states, n_inputs, batch=1, steps=7):
    generator = torch.Generator().manual_seed(1)
    x0, u = (
        torch.randn(*shape, dtype=torch.float64, generator=generator).mul(0.5).requires_grad_()
        for shape in [(batch, n_states), (batch, steps, n_inputs)]
    )
    cell = compile_step(step, tensors, n_states, n_inputs)
    assert cell is not None
    expected, states = plain_loop(step, x0, u)
    weights = torch.randn(expected.shape, dtype=torch.float64, generator=generator)
    close = {"rtol": 1e-9, "atol": 1e-9}

    def gradients(y):
        leaves = [*tensors, x0, u]
        return torch.autograd.grad(y, leaves, retain_graph=True, materialize_grads=True)

    y = scan(step, tensors, x0, u)
    torch.testing.assert_close(y, expected, **close)
    torch.testing.assert_close(
        gradients((y * weights).sum()), gradients((expected * weights).sum()), **close
    )

    p, start, inputs = flatten(tensors), x0[0].detach().numpy(), u[0].detach().numpy()
    ((_, jacobian, final, _),) = cell.jacobian(p, start, inputs, len(p))
    np.testing.assert_allclose(final, states[0, -1].detach(), **close)
    for t, channel in [(0, 0), (steps - 1, 0), (steps - 1, -1)]:
        *by_tensor, by_state, _ = gradients(expected[0, t, channel])
        np.testing.assert_allclose(
            jacobian[t, channel], flatten([*by_tensor, by_state[0]]), **close
        )

    population = np.stack([p * 0.9] * 9 + [p])
    losses, _ = cell.losses(population, np.tile(start, (10, 1)), inputs)
    np.testing.assert_allclose(losses[-1], expected[0].square().sum().item(), **close)


def check_chain(names, width, batch):
    generator = torch.Generator().manual_seed(0)
    tensors = [
        torch.randn(width, width, dtype=torch.float64, generator=generator).div(2).requires_grad_()
        for _ in range(len(names) + 1)
    ]

    def step(x, u):
        v = torch.cat([x, u], -1) + tensors[-1][0]
        for name, w in zip(names, tensors, strict=False):
            v = 2 * torch.tanh(OPERATIONS[name](v.clamp(-3, 3), w) / 2)
        return v[..., :-1], v[..., -2:]

    assert_same_as_plain(step, tensors, width - 1, 1, batch)


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation(name):
    check_chain([name], width=3, batch=1)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(sorted(OPERATIONS)), min_size=1, max_size=3),
    st.integers(2, 5),
    st.sampled_from([1, 2, 5, 11]),
)
def test_random_cells(names, width, batch):
    check_chain(names, width, batch)


@pytest.mark.parametrize("batch", [1, 9])
@pytest.mark.parametrize("kind", [nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_torch_cells(kind, batch):
    torch.manual_seed(0)
    cell = kind(2, 5).double()

    def step(x, u):
        if kind is nn.LSTMCell:
            h, c = cell(u, x.chunk(2, -1))
            return torch.cat([h, c], -1), h
        h = cell(u, x)
        return h, h

    assert_same_as_plain(step, [*cell.parameters()], 10 if kind is nn.LSTMCell else 5, 2, batch)


@pytest.mark.parametrize("batch", [1, 9])
def test_wide_layers_that_become_loops(batch):
    torch.manual_seed(0)
    layers = [nn.Linear(2, 70), nn.Tanh(), nn.Linear(70, 21), nn.Sigmoid(), nn.Linear(21, 1)]
    net = nn.Sequential(*layers).double()

    def step(x, u):
        y = net(torch.cat([x, u], -1))
        return y, y

    assert_same_as_plain(step, [*net.parameters()], 1, 1, batch)
