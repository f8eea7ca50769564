import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from torchident.data.benchmarks import benchmark
from torchident.errors import InputError


@pytest.mark.skipif(not os.environ.get("TORCHIDENT_DATA"), reason="needs $TORCHIDENT_DATA")
@pytest.mark.parametrize(
    ("name", "train", "test", "warmup", "dt"),
    [
        ("wiener_hammerstein", 100_000, {"test": 78_800}, 50, 1 / 51_200),
        ("cascaded_tanks", 1024, {"test": 1024}, 50, 4),
        ("emps", 24_841, {"test": 24_841}, 20, 1e-3),
        (
            "silverbox",
            65_062,
            {"multisine": 21_688, "arrow": 40_475, "arrow_no_extrapolation": 32_000},
            50,
            1 / 610.35,
        ),
    ],
)
def test_the_official_splits(name, train, test, warmup, dt):
    dataset = benchmark(name)
    assert [len(record) for record in dataset.train] == [train]
    assert {record.name: len(record) for record in dataset.test} == test
    assert (dataset.warmup, dataset.test[0].dt) == (warmup, pytest.approx(dt, rel=1e-4))


def test_ced_from_a_stand_in_for_the_download(tmp_path, monkeypatch):
    signals = dict(
        zip(["u11", "u12", "z11", "z12"], np.arange(2000.0).reshape(4, 500, 1), strict=True)
    )
    savemat(tmp_path / "DATAUNIF.MAT", signals, appendmat=False)
    monkeypatch.setenv("TORCHIDENT_DATA", str(tmp_path))
    download = "nonlinear_benchmarks.benchmarks.cashed_download"
    monkeypatch.setattr(download, lambda *_, dir_placement, **__: dir_placement)
    dataset = benchmark("ced")
    assert [record.name for record in dataset.test] == ["low_amplitude", "high_amplitude"]
    assert_array_equal(dataset.test[1].y, signals["z12"][400:])
    assert (len(dataset.train), dataset.warmup) == (2, 10)
    (tmp_path / "DATAUNIF.MAT").unlink()
    with pytest.raises(InputError, match="cannot load the benchmark ced"):
        benchmark("ced")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="silverbox"):
        benchmark("goldbox")
