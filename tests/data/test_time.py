import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from torchident.data.reading import read
from torchident.errors import InputError


def timed(times, label="time", **options):
    count = np.arange(len(times), dtype=float)
    return read(pd.DataFrame({label: times, "u": count, "y": -count}), "u", "y", **options)


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_reported_and_a_hole_is_never_closed(seed):
    steps = np.random.default_rng(seed).choice([9, 10, 11], 200)
    steps[120] = 500
    data = timed(np.cumsum(steps), "time_ms")
    assert data.dt == 0.01
    assert "jitter: steps of 0.009 s to 0.011 s" in data.notes[0]
    assert "hole of 0.5 s before row 120 (49 samples missing)" in data.notes[1]
    assert len(data) == 249
    assert_array_equal(data.segments()[1].u[:, 0], np.arange(120, 200))


def test_a_late_stamp_is_no_hole_but_one_lost_sample_is():
    times = 10.0 * np.arange(50)
    times[20] += 8
    assert len(timed(times).segments()) == 1
    assert len(timed(np.delete(times, 30)).segments()) == 2


def test_year_long_holes_take_little_memory():
    times = np.arange(5000) * 1e-3 + np.arange(5000) // 10 * 3.2e7
    data = timed(times)
    assert len(data) < 110_000 and len(data.segments()) == 500
    assert data.dt == pytest.approx(1e-3, rel=1e-3)


def test_a_coarse_clock_is_spread_over_its_rows():
    data = timed(np.arange(3, 100) // 10)
    assert (data.dt, len(data)) == (0.1, 97)


@pytest.mark.parametrize(
    ("label", "start", "dt"),
    [
        ("t", 0, 2),
        ("Zeit [ms]", 0, 2e-3),
        ("tempo_ms", 0, 2e-3),
        ("Time (µs)", 0, 2e-6),
        ("elapsedTime (min)", 0, 120),
        ("anything", 0, 2),
        ("timestamp", 1_770_000_000_000, 2e-3),
        ("timestamp", 1_770_000_000_000_000_000, 2e-9),
    ],
)
def test_the_time_column_and_its_unit_are_found(label, start, dt):
    assert timed(start + 2 * np.arange(20), label).dt == dt


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f+01:00",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d/%m/%y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y/%m/%d %H:%M:%S",
        "%d %b %Y %H:%M:%S",
        "%b %d, %Y %H:%M:%S",
        "%H:%M:%S",
        "%M:%S.%f",
    ],
)
def test_date_spellings_over_midnight(spelling):
    data = timed(pd.date_range("2026-03-01 23:59:50", periods=10, freq="2s").strftime(spelling))
    assert (data.dt, len(data), data.notes) == (2, 10, ())


def test_a_date_column_shows_a_hole_that_the_clock_hides():
    clock = [f"10:00:0{i}" for i in range(6)]
    frame = pd.DataFrame({"Date": ["1.3.2026"] * 3 + ["2.3.2026"] * 3, "Time": clock})
    assert len(read(frame.assign(u=1, y=2), "u", "y").segments()) == 2


@pytest.mark.parametrize(
    ("times", "message", "fix", "dt"),
    [
        (["01/02/2026", "02/02/2026", "03/02/2026"], "day or month", {"dayfirst": True}, 86400),
        (46000 + np.arange(9) / 24, "spreadsheet's date", {"time_unit": "d"}, 3600),
        ([0, 1, 2, 1, 2], "row 3: the time goes back", {"time": False, "dt": 3}, 3),
        ([*range(20), 19], "row 20: the time repeats", {"time": False}, 1),
        (1.5 ** np.arange(20), "uneven", {"time": False}, 1),
    ],
)
def test_a_doubtful_clock_is_refused_with_a_fix(times, message, fix, dt):
    with pytest.raises(InputError, match=message):
        timed(times)
    assert timed(times, **fix).dt == dt


def test_dt_may_not_contradict_a_clock_but_overrules_a_counter():
    with pytest.raises(InputError, match=r"dt is 0\.5 s but time steps by 1 s"):
        timed(range(9), dt=0.5)
    assert timed(range(9), "sample", dt=0.5).dt == 0.5


def test_a_temperature_is_no_clock():
    data = timed([20.1, 20.3, 20.2, 20.6], "T")
    assert data.dt == 1 and "no time column" in data.notes[0]
