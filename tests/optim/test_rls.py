import io

import numpy as np
import pytest
import torch

from torchident.errors import DivergenceError, InputError
from torchident.optim import RLS
from torchident.optim.rls import Estimate


def regression(samples=200, size=5, noise=0.1):
    rng = np.random.default_rng(0)
    rows, truth = rng.normal(size=(samples, size)), rng.normal(size=size)
    return rows, rows @ truth + rng.uniform(-noise, noise, samples), truth


def test_without_forgetting_it_is_the_ridge_solution():
    rows, y, _ = regression()
    y[::7] = np.nan
    estimate, seen = Estimate(np.zeros(5), covariance=0.1), ~np.isnan(y)
    estimate.update(rows, y)
    information = rows[seen].T @ rows[seen] + 10 * np.eye(5)
    np.testing.assert_allclose(estimate.theta, np.linalg.solve(information, y[seen] @ rows[seen]))
    np.testing.assert_allclose(estimate.covariance, np.linalg.inv(information), atol=1e-14)


def test_forgetting_weighs_samples_by_their_age():
    rows, y, _ = regression()
    estimate, root = Estimate(np.zeros(5), forgetting=0.9), 0.9 ** (np.arange(200)[::-1] / 2)
    estimate.update(rows, y)
    np.testing.assert_allclose(estimate.theta, np.linalg.lstsq(rows * root[:, None], y * root)[0])


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_long_idle_spell_does_not_wind_the_covariance_up(level):
    rows, y, truth = regression(400, noise=0.01)
    estimate = Estimate(np.zeros(5), covariance=100, forgetting=0.98)
    estimate.update(rows, y)
    estimate.update(np.full((50_000, 5), level), np.full(50_000, level * truth.sum()))
    covariance = estimate.covariance
    assert np.trace(covariance) < 2000 and np.linalg.eigvalsh(covariance).min() > 0
    np.testing.assert_array_equal(covariance, covariance.T)
    estimate.update(rows, -y)
    np.testing.assert_allclose(estimate.theta, -truth, atol=0.01)


@pytest.mark.parametrize("forgetting", [1.0, 0.95])
@pytest.mark.parametrize("dead_zone", [0.1, 0.0])
def test_only_a_dead_zone_keeps_the_weighted_error_from_growing(forgetting, dead_zone):
    rows, y, truth = regression(600)
    estimate, weighted = Estimate(np.zeros(5), 100, forgetting, dead_zone), []
    for t in range(len(y)):
        estimate.update(rows[t : t + 1], y[t : t + 1])
        error = estimate.theta - truth
        weighted.append(error @ np.linalg.solve(estimate.covariance, error))
    assert (np.diff(weighted).max() < 1e-10) == bool(dead_zone)
    np.testing.assert_allclose(estimate.theta, truth, atol=0.05)


def test_the_other_parameters_make_up_for_one_at_its_bound():
    rows, _, _ = regression(2000, 2)
    rows[:, 1] += rows[:, 0]
    y, estimate = rows @ [2.0, 1.0], Estimate(np.zeros(2), bounds=(-5, [1, 5]))
    estimate.update(rows, y)
    rest = np.linalg.lstsq(rows[:, 1:], y - rows[:, 0])[0]
    np.testing.assert_allclose(estimate.theta, [1, *rest], atol=1e-3)


def decay(start=(1.0, 0.3), **options):
    t, theta = torch.linspace(0, 3, 60).double(), torch.tensor(start).double().requires_grad_()
    y = 2 * torch.exp(-1.5 * t)
    return RLS([theta], **options), theta, lambda: theta[0] * torch.exp(-theta[1] * t) - y


def test_it_fits_a_plain_residual_function_and_resumes_bit_for_bit():
    (whole, theta, closure), (resumed, _, other) = decay(covariance=1), decay(covariance=1)
    whole.step(closure), whole.step(closure)
    torch.save(whole.state_dict(), file := io.BytesIO())
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert [whole.step(closure) for _ in range(8)] == [resumed.step(other) for _ in range(8)]
    np.testing.assert_allclose(theta.detach(), [2, 1.5], rtol=1e-6)


def test_a_start_that_overflows_is_named():
    optimizer, _, closure = decay((1.0, -1e4))
    with pytest.raises(DivergenceError, match="every pass"):
        for _ in range(10):
            optimizer.step(closure)


@pytest.mark.parametrize(
    "option", [{"forgetting": 0}, {"forgetting": 1.1}, {"dead_zone": -1}, {"covariance": 0}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        decay(**option)


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path, monkeypatch):
    from torchident.optim.jit import jit

    def double(x):
        return 2 * x

    def loaded_from_disk(folder):
        monkeypatch.setenv("TORCHIDENT_CACHE", str(folder))
        compiled = jit(double)
        assert compiled(2.5) == 5
        return bool(compiled.stats.cache_hits)

    assert [loaded_from_disk(tmp_path) for _ in range(2)] == [False, True]
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert [loaded_from_disk(tmp_path) for _ in range(2)] == [False, True]
    assert not loaded_from_disk(file / "below a file")
