"""Each operation that a step can hold means the same in every export."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchident as ti
from tests.export.running import Cell, assert_exports_give, run_c, run_onnx
from tests.scan.operations import OPERATIONS
from torchident.scan import aten
from torchident.scan.loop import plain_loop

BINARY = "add sub mul div pow atan2 maximum minimum lt le eq"
EDGES = [0.0, 1e-300, 1e-9, 0.3, 0.5, 1 - 1e-12, 1.0, 1.5, 2.5, 5.9, 30.0, 710.0, 1e200, np.inf]


def by_torch(model, u):
    with torch.no_grad():
        x = torch.zeros(1, model.n_states, dtype=torch.float64)
        return plain_loop(model.step, x, torch.tensor(u)[None])[0][0].numpy()


def test_primitives_agree_with_torch_at_the_edges_and_on_nan(tmp_path):
    unary = [op for op in [*aten._PRIMITIVES.split(), "neg", "round"] if op not in BINARY.split()]

    def function(x, u):
        a, b = u.unbind(-1)
        results = [getattr(a, op)() for op in unary] + [getattr(a, op)(b) for op in BINARY.split()]
        results += [torch.where(a.bool(), b, 7), (a < b).double() / (a <= b).double()]
        return x, torch.stack([result.double() for result in results], -1)

    model = Cell(function, 2, len(unary) + len(BINARY.split()) + 2)
    values = [np.nan, *EDGES, *[-value for value in EDGES[1:]]]
    sweep = np.random.default_rng(0).normal(0, 3, (300, 2))
    u = np.r_[list(itertools.product(values, values)), sweep]
    expected = by_torch(model, u)
    with np.errstate(over="ignore"):  # torch's own overflow a little early
        expected[:, unary.index("sinh")] = np.sinh(u[:, 0])
        expected[:, unary.index("cosh")] = np.cosh(u[:, 0])
    system = ti.export.to_control(model)
    in_control = [system.output(0, [], sample) for sample in u]
    for y in run_c(model, u, tmp_path), run_onnx(model, u, tmp_path), in_control:
        np.testing.assert_allclose(y, expected, rtol=1e-12, atol=1e-305)


def check_cell(layers, width, folder):
    """Each layer is a list of operations, whose results are averaged."""
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(width, width, generator=generator) / 2 for _ in layers]

    def function(x, u, *weights):
        v = torch.cat([x, u], -1) + weights[0][0]
        for names, w in zip(layers, weights, strict=True):
            v = sum(2 * torch.tanh(OPERATIONS[name](v.clamp(-3, 3), w) / 2) for name in names)
            v = v / len(names)
        return v[..., :-1], v[..., -2:]

    model = Cell(function, 1, 2, width - 1, weights)
    u = np.random.default_rng(0).normal(size=(6, 1))
    assert_exports_give(by_torch(model, u), model, u, folder)


@pytest.mark.parametrize("width", [3, 8], ids=["as expressions", "as loops"])
def test_every_operation(width, tmp_path):
    check_cell([list(OPERATIONS)], width, tmp_path)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(sorted(OPERATIONS)), min_size=1, max_size=3), st.integers(2, 10))
def test_random_cells(tmp_path_factory, names, width):
    check_cell([[name] for name in names], width, tmp_path_factory.mktemp("cell"))
