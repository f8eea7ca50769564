"""What a released version saved still opens, and a bad file gets a clear error."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import torchident as ti
from tests.saved.make import checkpointed_fit
from torchident.models.storage import FORMAT

HERE = Path(__file__).parent
SAVED = sorted(path.with_suffix(".pt") for path in HERE.glob("format*/*.txt"))
WIENER = HERE / "format1" / "Wiener.pt"
SEEDED = settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def test_each_family_has_a_file_in_the_present_format():
    assert {p.stem for p in SAVED if p.parent.name == f"format{FORMAT}"} == set(ti.models.__all__)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_gives_what_it_gave(path):
    model, (u, y, *expected) = ti.load(path), np.loadtxt(path.with_suffix(".txt")).T
    assert (type(model).__name__, model.inputs, model.outputs) == (
        path.stem,
        ("volts",),
        ("speed",),
    )
    found = [model.simulate(u), model.simulate(u, y[:10]), model.predict(u, y)]
    np.testing.assert_allclose(found, expected, atol=1e-5 * y.std())


@pytest.mark.parametrize("path", sorted(HERE.glob("format*/checkpoint.pt")))
def test_a_saved_checkpoint_resumes(path, tmp_path):
    shutil.copy(path, tmp_path)
    result = checkpointed_fit(tmp_path, resume=True)
    assert result.evaluations == torch.load(path)["state"]["_extra_state"]["evaluations"]
    assert result.coefficients["b1"] == pytest.approx(0.5, abs=0.01)


@SEEDED
@given(
    st.sampled_from(["Linear", "Wiener", "Hammerstein", "WienerHammerstein", "NARX", "RNN"]),
    st.fixed_dictionaries(
        {name: st.integers(1, 2) for name in ("na", "nb", "n_inputs", "n_outputs")}
        | {name: st.integers(0, 2) for name in ("nk", "noise_ma")}
    ),
    st.text(min_size=1, max_size=8),
    st.floats(1e-9, 1e6),
)
def test_any_model_survives_saving(tmp_path, family, options, name, dt):
    rng, model = np.random.default_rng(0), getattr(ti.models, family)(**options)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.tensor(rng.standard_normal(parameter.shape))
    model.dt, model.calibration.outputs = dt, tuple(name * (i + 1) for i in range(model.n_outputs))
    model.calibration.y_offset += 1 / 3
    model.save(tmp_path / "model.pt")
    loaded, u = ti.load(tmp_path), rng.standard_normal((20, model.n_inputs))
    assert (loaded.dt, loaded.outputs, loaded.arguments) == (dt, model.outputs, model.arguments)
    np.testing.assert_array_equal(loaded.simulate(u), model.simulate(u))


@SEEDED
@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_damaged_file_is_refused_or_harmless(tmp_path, place, cut):
    content = bytearray(WIENER.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0xFF
    (tmp_path / "model.pt").write_bytes(content[:at] if cut else content)
    try:
        loaded = ti.load(tmp_path)
    except ti.InputError as error:
        assert "cut short, damaged" in str(error)
    else:  # the byte was padding
        assert not cut
        assert loaded.equations() == ti.load(WIENER).equations()


def test_a_newer_format_is_refused(tmp_path):
    torch.save(torch.load(WIENER) | {"format": FORMAT + 1}, tmp_path / "model.pt")
    with pytest.raises(ti.InputError, match=f"has format {FORMAT + 1}.*upgrade"):
        ti.load(tmp_path)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "dump", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))]
)
def test_loading_runs_no_code(tmp_path, dump):
    dump(torch.load(WIENER) | {"class": Touches(tmp_path / "ran")}, tmp_path / "model.pt")
    with pytest.raises(ti.InputError, match="not a torchident file"):
        ti.load(tmp_path)
    assert not (tmp_path / "ran").exists()


class Gain(ti.RecurrentModel):
    def __init__(self, first, shape=None):
        super().__init__()
        self.gain, self.shape = ti.Bounded(first, 0, 9), shape or (lambda v: v)

    def step(self, x, u):
        return x, self.shape(self.gain * u)


def test_an_own_class_is_rebuilt_only_when_supplied(tmp_path):
    Gain(3.0).save(tmp_path / "model.pt")
    with pytest.raises(ti.InputError, match="class Gain, which is not torchident's"):
        ti.load(tmp_path)
    assert ti.load(tmp_path, Gain).simulate([1.0, 2.0]).tolist() == [3, 6]

    Gain(3.0, torch.square).save(tmp_path / "model.pt")
    with pytest.raises(ti.InputError, match=r"pass a new Gain\(\.\.\.\)"):
        ti.load(tmp_path, Gain)
    assert ti.load(tmp_path, Gain(1.0, torch.square)).simulate([1.0, 2.0]).tolist() == [9, 36]
