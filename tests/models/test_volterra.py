import tracemalloc

import numpy as np
import pytest

import torchident as ti
from torchident.data import plants
from torchident.data.plants.volterra import sparse_volterra
from torchident.models import Volterra

TERMS = {(0,): 1.0, (1, 3): -0.5, (2, 2, 3): 0.25}


@pytest.mark.parametrize("algo", ["lm", "ga"])
@pytest.mark.parametrize("noise", [0.0, 0.0316])
def test_exactly_the_true_terms_are_found(algo, noise):
    data = plants.volterra3(noise=noise, seed=1)
    result = ti.fit(Volterra(), data.train, algo)
    assert result.coefficients == pytest.approx(data.truth, abs=noise / 5 + 1e-10)


def test_the_ga_alone_goes_from_every_term_to_the_true_values():
    data = sparse_volterra(TERMS, 1000, 0.0, 0)
    result = ti.fit(Volterra(3, 4), data.train, "ga", polish=False)
    assert [row["terms"] for row in result.history[1 :: len(result.history) - 2]] == [35, 3]
    assert "fitness" in result.stop_reason
    assert result.coefficients == pytest.approx(data.truth, abs=0.02)


def test_the_ga_keeps_the_simplest_of_terms_that_a_binary_input_makes_equal():
    data = sparse_volterra(TERMS, 500, 0.0, 0, lambda rng, n: rng.choice([-1.0, 1.0], n))
    found = ti.fit(Volterra(3, 4), data.train, "ga").coefficients
    assert found == pytest.approx({"u[t]": 1, "u[t-3]": 0.25, "u[t-1]*u[t-3]": -0.5})


def test_the_ga_prunes_each_output_by_its_own_noise():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(1000, 2))
    y = np.c_[1e6 * u[:, 0] * u[:, 1], u[:, 1] + rng.normal(size=1000)]
    model = Volterra(2, 2, n_inputs=2, n_outputs=2)
    found = ti.fit(model, ti.Data(u, y), "ga").coefficients
    expected = {"y1: u1[t]*u2[t]": 1e6, "y2: u2[t]": 1}
    assert {k: v for k, v in found.items() if v} == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("max_terms", [None, 100])
def test_kernels_are_symmetric_and_reproduce_the_measured_signals(max_terms, tmp_path):
    u = np.random.default_rng(0).normal(size=(400, 2)) * [1, 0.01] + [8, 0]
    phi = np.c_[u[1:-1, 0], u[:-2, 0], u[2:, 1], u[1:-1, 1]]  # delays of 1 and 0
    y = 7 + phi[:, 0] ** 2 * phi[:, 3] + 0.1 * phi[:, 0] * phi[:, 1]
    model = Volterra(3, 2, [1, 0], max_terms=max_terms, n_inputs=2)
    ti.fit(model, ti.Data(u, np.r_[y[:2], y])).model.save(tmp_path / "model.pt")
    expected = [np.zeros((1, *[4] * n)) for n in range(4)]
    expected[0][0] = 7
    expected[2][0, [0, 1], [1, 0]] = 0.05
    expected[3][0, [0, 0, 3], [0, 3, 0], [3, 0, 0]] = 1 / 3
    for kernel, true in zip(ti.load(tmp_path / "model.pt").kernels(), expected, strict=True):
        np.testing.assert_allclose(kernel, true, atol=1e-5, strict=True)


def test_a_million_samples_are_never_held_as_regressors():
    record, model = sparse_volterra(TERMS, 10**6, 0.0, 0).train[0], Volterra(3, 50)
    tracemalloc.start()
    next(model.starts([record], np.random.default_rng(0)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # the delayed inputs alone would take 400 MB
    assert model.coefficients().keys() == {"u[t]", "u[t-1]*u[t-3]", "u[t-2]**2*u[t-3]"}


def test_too_many_terms_at_once_are_refused_with_their_number():
    with pytest.raises(ti.InputError, match="23,426 coefficients"):
        Volterra(3, 50, max_terms=None)
    with pytest.raises(ti.InputError, match="23,426 coefficients"):
        ti.fit(Volterra(3, 50), plants.volterra3().train, "ga")
