import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from torchident import limits
from torchident.data.reading import read
from torchident.errors import InputError

U, Y = np.random.default_rng(0).normal(size=(2, 40))
SUFFIXES = [".csv", ".xlsx", ".parquet", ".npz", ".mat", ".h5"]


def save(path, frame):
    arrays = {name: frame[name].to_numpy() for name in frame}
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(f"run/{name}", data=array, compression="gzip")
    else:
        {
            ".csv": lambda: frame.to_csv(path, index=False),
            ".xlsx": lambda: frame.to_excel(path, index=False),
            ".parquet": lambda: frame.to_parquet(path),
            ".npz": lambda: np.savez_compressed(path, **arrays),
            ".mat": lambda: savemat(path, arrays, do_compression=True),
        }[path.suffix]()
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_same_record(tmp_path, suffix):
    frame = pd.DataFrame({"Force": U, "time": np.arange(40) / 4, "y": Y})
    data = read(save(tmp_path / f"rig{suffix}", frame), "force", "Y")
    assert_allclose(np.hstack([data.u, data.y]).T, [U, Y], rtol=1e-12)
    assert (data.dt, data.inputs, data.outputs, data.notes) == (0.25, ("force",), ("y",), ())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_limits_hold_for_the_unpacked_data(tmp_path, monkeypatch, suffix):
    path = save(tmp_path / f"rig{suffix}", pd.DataFrame({"u": np.ones(3000), "y": 1.0}))
    with monkeypatch.context() as patch:
        patch.setattr(limits, "FILE_BYTES", path.stat().st_size + 1)
        with pytest.raises(InputError, match="above the limit"):
            read(path, "u", "y")
    monkeypatch.setattr(limits, "SAMPLES", 100)
    with pytest.raises(InputError, match="3,000, above the limit of 100"):
        read(path, "u", "y")


@pytest.mark.parametrize("suffix", [*SUFFIXES[1:], ".pkl"])
def test_a_damaged_or_absent_file_is_named(tmp_path, suffix):
    path = tmp_path / f"rig{suffix}"
    with pytest.raises(InputError, match="no such file"):
        read(path, 0, 1)
    path.write_bytes(b"not what it claims to be" * 20)
    with pytest.raises(InputError, match=f"rig{suffix}: "):
        read(path, 0, 1)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "rig.npz", u=U.astype(object), y=Y)
    with pytest.raises(InputError, match="pickle"):
        read(tmp_path / "rig.npz", "u", "y")


def test_nested_fields_lists_and_matrix_columns(tmp_path):
    cell = np.array([{"data": U}, {"data": Y}], object)
    savemat(tmp_path / "rig.mat", {"run7": {"log": cell, "m": np.c_[U, Y], "Ts": 0.5}})
    data = read(tmp_path / "rig.mat", "run7.log[1].data", "m")
    assert_array_equal(np.hstack([data.u, data.y]).T, [Y, U, Y])
    assert (data.dt, data.inputs, data.outputs) == (0.5, ("log.data.1",), ("m.0", "m.1"))
    with pytest.raises(InputError, match="differ in length: u 40, y 39"):
        read({"u": U, "y": Y[1:]}, "u", "y")


def test_a_workbook_with_notes_a_title_dates_and_a_total(tmp_path):
    frame = pd.DataFrame({"When": pd.date_range("2026-03-01", periods=40, freq="min"), "u": U})
    with pd.ExcelWriter(tmp_path / "rig.xlsx") as book:
        pd.DataFrame({"gain": [2]}).to_excel(book, sheet_name="Notes")
        frame.assign(y=Y).to_excel(book, sheet_name="Run", startrow=3, startcol=1, index=False)
        book.sheets["Run"]["A1"] = "Step test"
        book.sheets["Run"].append([None, "Total", 1, 2])
    for data in (read(book := tmp_path / "rig.xlsx", "u", "y"), read(book, 1, 2, sheet="run")):
        assert_allclose(data.y[:, 0], Y)
        assert data.dt == 60 and "footer from row 45" in data.notes[0]
    with pytest.raises(InputError, match="no sheet 'x'; it has Notes, Run"):
        read(book, 1, 2, sheet="x")


def test_the_index_of_a_frame_is_its_clock():
    index = pd.date_range("2026-03-29", periods=40, freq="h", tz="Europe/Berlin")
    data = read(pd.DataFrame({"u": U, "y": Y}, index), 0, 1)
    assert (data.dt, len(data)) == (3600, 40)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "samples", "dt", "first"),
    [
        ("dataBenchmark.csv", "uEst", "yEst", 1024, 4, [3.2567, 5.205]),
        ("cstr.dat", 1, [2, 3], 7500, 0.1, [101.7373091, 0.1, 438.54]),
        ("drone.csv", "u_pct", "angulo_deg", 17537, 0.01, [-8.48, 0.41]),
        ("rlc.csv", "V_IN", "V_C", 10000, 5e-7, [-2.13269839, 0]),
        ("ball_and_beam_v73.mat", "Y.Data.1", "Y[0].Data", 56748, 1e-3, [-0.3049961, 0.9157898]),
    ],
)
def test_real_recordings(name, inputs, outputs, samples, dt, first):
    path = Path(os.environ.get("TORCHIDENT_DATA", "")).parent / "files" / name
    if not path.exists():
        pytest.skip("needs the real recordings beside $TORCHIDENT_DATA")
    data = read(path, inputs, outputs)
    assert (len(data), data.dt, len(data.segments())) == (samples, dt, 1)
    assert_allclose(np.r_[data.u[0], data.y[0]], first, rtol=1e-6)
