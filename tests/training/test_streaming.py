import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import torchident as ti
from torchident.data import plants
from torchident.models import NARX, PWA, Hammerstein, Volterra, Wiener

pytestmark = pytest.mark.filterwarnings("ignore:.*plain loop")


class Uncompiled(ti.RecurrentModel):
    def __init__(self):
        super().__init__(n_states=1)
        self.pole, self.gain = ti.Bounded(0.4, 0, 0.95), ti.Bounded(1.0)

    def step(self, x, u):
        return self.pole * x + self.gain * u + 0 * torch.special.i0(u), x


class Sequence(ti.Model):
    def __init__(self):
        super().__init__()
        self.pole, self.gain = ti.Bounded(0.4, 0.01, 0.95), ti.Bounded(1.0)

    def forward(self, u):
        lags = torch.arange(u.shape[-2])[:, None] - torch.arange(u.shape[-2]) - 1
        return (self.gain * self.pole ** lags.clamp(0) * (lags >= 0)) @ u


def lag(samples):
    u = np.random.default_rng(0).normal(size=samples)
    return u, lfilter([0, 1.5], [1, -0.6], u)


def named(stream):
    return {name: value.item() for name, value in stream.model.coefficients().items()}


@pytest.mark.parametrize("model", [NARX(1, 1, degree=1), Wiener(), Uncompiled(), Sequence()])
def test_samples_blocks_copies_and_saved_streams_agree(model, tmp_path):
    u, y = lag(70)
    y[[5, 40]] = np.nan
    whole, parts = (ti.Stream(model, forgetting=0.99) for _ in range(2))
    expected = whole.update(u, y)
    predicted = [*parts.update(u[:30], y[:30]), *map(parts.update, u[30:36], y[30:36])]
    parts.save(tmp_path / "stream.pt")
    for stream in (
        ti.Stream.load(tmp_path / "stream.pt", type(model)),
        copy.deepcopy(parts),
        parts,
    ):
        rest = stream.update(u[36:], y[36:])
        np.testing.assert_allclose([*predicted, *rest], expected, atol=1e-9, equal_nan=False)
        assert named(stream) == pytest.approx(named(whole), abs=1e-9)


@pytest.mark.parametrize("model", [Uncompiled(), Sequence()])
def test_models_that_torch_runs_are_learned_too(model):
    stream = ti.Stream(model, forgetting=0.9)
    stream.update(*lag(160))
    assert named(stream) == pytest.approx({"pole": 0.6, "gain": 1.5}, abs=0.01)


def test_a_new_hammerstein_model_is_learned_in_one_pass():
    data, stream = plants.hammerstein(), ti.Stream(Hammerstein(), forgetting=0.998)
    stream.update(data.train[0].u, data.train[0].y)
    assert {name: named(stream)[name] for name in data.truth} == pytest.approx(data.truth, abs=0.02)


def test_rows_that_a_missing_output_touches_are_left_out():
    u, y = lag(200)
    y += np.random.default_rng(1).normal(size=200)
    y[[3, 4, 50, 120]] = np.nan
    stream = ti.Stream(NARX(1, 1, degree=1))
    stream.update(u, y)
    table = np.c_[np.ones(199), y[:-1], u[:-1], y[1:]]
    table = table[~np.isnan(table).any(axis=1)]
    expected = np.linalg.lstsq(table[:, :3], table[:, 3])[0]
    np.testing.assert_allclose(list(named(stream).values()), expected, atol=1e-7)


def test_tracking_resumes_after_an_idle_spell():
    u, y = lag(400)
    stream = ti.Stream(NARX(1, 1, degree=1), forgetting=0.98)
    stream.update(u, y)
    stream.update(np.zeros(50_000), np.zeros(50_000))
    assert np.abs(stream.covariance).max() < 1e7
    stream.update(u, -y)
    assert named(stream) == pytest.approx({"1": 0, "y[t-1]": 0.6, "u[t-1]": -1.5}, abs=1e-6)


def test_a_fitted_model_follows_a_change_of_gain_in_physical_units():
    u, y = lag(1500)
    model = ti.fit(Volterra(1, 12), ti.Data(5 + 1e-3 * u, 1e4 + 20 * y)).model
    stream = ti.Stream(model, forgetting=0.97)
    predicted = stream.update(5 + 1e-3 * u, 1e4 + 40 * y)
    np.testing.assert_allclose(predicted[-500:], 1e4 + 40 * y[-500:], atol=1.5)
    np.testing.assert_allclose(stream.model.kernels()[1][0, 1], 6e4, rtol=0.01)
    np.testing.assert_allclose(model.kernels()[1][0, 1], 3e4, rtol=0.01)


def test_several_channels_take_a_dead_zone_each():
    u = np.random.default_rng(0).normal(size=(50, 3))
    gains = np.array([[1.0, 2, 3], [4, 5, 6]])
    stream = ti.Stream(Volterra(1, 1, n_inputs=3, n_outputs=2), dead_zone=[0, 100])
    assert all(stream.update(row, gains @ row).shape == (2,) for row in u)
    np.testing.assert_allclose(stream.model.kernels()[1], gains * [[1], [0]], atol=1e-6)


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (np.nan, 1.0, "u must be finite"),
        ([1, 2], [1, np.inf], "y finite"),
        ([1, 2], [1], "2 samples but y has 1"),
        (np.ones((2, 9)), np.ones(9), "shape"),
        ("a", 1, "numbers"),
    ],
)
def test_a_bad_sample_is_refused_and_changes_nothing(u, y, message):
    stream = ti.Stream(Volterra(1, 1))
    with pytest.raises(ti.InputError, match=message):
        stream.update(u, y)
    assert not any(named(stream).values())


def test_regions_must_be_known():
    with pytest.raises(ti.InputError, match="cannot learn regions"):
        ti.Stream(PWA(regions=3))


def test_a_stream_needs_no_lightning_and_loads_numba_only_to_run():
    code = (
        "import sys, torchident as ti; ti.Stream, ti.optim.RLS; assert 'numba' not in sys.modules;"
        "ti.Stream(ti.models.Volterra(1, 1)).update(1., 2.); assert 'lightning' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
