import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from torchident.data.dataset import file_dataset
from torchident.data.reading import read, read_inputs
from torchident.data.writing import write_table
from torchident.errors import InputError

SAMPLES = Path(__file__).parent / "samples"
CLEAN = np.loadtxt(SAMPLES / "clean.csv", delimiter=",", skiprows=1)
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    path = tmp_path_factory.mktemp("text") / "rig.csv"
    return save


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("clean.csv", "voltage", "speed"),
        ("comments.csv", "channel 1", "Channel 2 (V)"),
        ("european.csv", "Spannung", ["drehzahl"]),
        ("headerless.dat", "column1", "2"),
        ("preamble.csv", "ch1", "ch2"),
        ("spreadsheet.txt", "voltage", "speed"),
        ("timestamps.csv", " VOLTAGE", "speed [rpm]"),
    ],
)
def test_every_sample_reads_alike_by_name_and_position(name, inputs, outputs):
    named, placed = read(SAMPLES / name, inputs, outputs), read(SAMPLES / name, 1, 2)
    for data in (named, placed):
        assert_array_equal(np.hstack([data.u, data.y]), CLEAN[:, 1:])
        assert data.dt == 0.01
    assert (named.inputs, named.outputs) == (placed.inputs, placed.outputs)


@SEEDED
@given(
    values=st.lists(st.tuples(*[st.integers(-(10**9), 10**9)] * 2), min_size=3, max_size=30),
    separator=st.sampled_from(",;\t| "),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0")]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Prüfstand 3"], []], [["Gain", "2"], ["Operator", "Ana"]]]),
    footer=st.sampled_from([[], [[], ["End of file"]], [["Total", "", "1", "2"]]]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    units=st.booleans(),
    by_name=st.booleans(),
)
def test_a_table_reads_alike_however_it_is_saved(
    saved, values, separator, marks, quoting, newline, encoding, title, footer, case, units, by_name
):
    def spelt(number):
        return f"{number / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1]})

    rows = [[str(20 * i), "ok", spelt(u), spelt(y)] for i, (u, y) in enumerate(values)]
    header = [[case(name) for name in ("time_ms", "state", "voltage", "speed")]]
    header += [["[ms]", "[-]", "[V]", "[rpm]"]] * units
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows([*title, *header, rows[0], [], *rows[1:], *footer])
    data = read(saved(text.getvalue(), encoding), *(("Voltage", "speed") if by_name else (2, 3)))
    assert_allclose(np.hstack([data.u, data.y]), np.array(values) / 100, rtol=1e-15)
    assert (data.dt, data.inputs, data.outputs) == (0.02, ("voltage",), ("speed",))


@SEEDED
@given(st.lists(st.sampled_from([*',;\t"\n\n#:-', "1", "2.5", "time", "u", "1,2,3\n", "nan"])))
def test_any_text_gives_data_or_one_line_that_names_the_file(saved, pieces):
    try:
        data = read(saved("".join(pieces)), 1, 2)
    except InputError as error:
        assert "rig.csv" in str(error) and "\n" not in str(error)
        assert "cannot be read as" not in str(error)
    else:
        assert np.isfinite(data.u).any() and data.dt > 0


@pytest.mark.parametrize(
    "text",
    [
        "# time u y\n0 1.5 -2\n2 3 4\n# paused\n4 5 6\n",
        "Time (s)  u (V)  y (m/s)\n0 1.5 -2\n2 3 4\n4 5 6\n",
        "time u y\n2026-03-01 10:00:00 1.5 -2\n2026-03-01 10:00:02 3 4\n2026-03-01 10:00:04 5 6",
        "time,u,y\ns,V,furlong\n0,1.5,\u22122\n,,\n2,3,4\n4,5,6\n,9.5,8\n",
        "time,u,y\n0,1.5,(2)\n2,3,4\n4,5,6\nMean,3,3\n",
        "Sample interval,2\nu,y\n1.5,-2\n3,4\n5,6\n",
        "# Sample rate: 0.5 Hz\n,u,y\n0,1.5,-2\n1,3,4\n2,5,6\n",
        'note,time,u,y\n"a\nb",0,1.5,-2\n,2,3,4\nok,4,5,6\n',
        "cal,a,b\n" + "1,2,3\n" * 6 + "\ntime,u,y\n0,1.5,-2\n2,3,4\n4,5,6\n",
        "Time (µs),u,y\n0,1.5,-2\n2e6,3,4\n4e6,5,6\n",
        "u  y  Time since start\n1.5 -2 0\n3 4 2\n5 6 4\n",
        "time,u,y,y\n0,1.5,-2,-2\n2,3,4,4\n4,5,6,6\n",
    ],
)
def test_layouts(saved, text):
    data = read(saved(text), "u", "y")
    assert_array_equal(np.hstack([data.u, data.y]), [[1.5, -2], [3, 4], [5, 6]])
    assert data.dt == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\ntime,u,y\n0,1,2\n\n1,high,2\n2,1,2\n", "line 5: 'high' in u is not a number"),
        ("u,y\n1,2\nERR,ERR\n" + "1,2\n" * 9, "line 3: 'ERR' in u is not a number"),
        ("u,y\n1,2\n1,inf\n", "line 3: 'inf' in y is infinite"),
        ("u,y\n1,2\n1,2,5\n1,2\n", "line 3 has more fields"),
        ("u,y\n" + "1,2\n" * 300 + "1,2,5,6\n", "line 302 has too many fields"),
        ("u y z\n1 2 3\n1 3\n1 2 3\n", "line 3 has too few fields"),
        ('u,y\n1,2\n1,"2\n1,2\n', "line 3 opens a quote"),
        ("u;y\n1,234;2\n5;6\n", "line 2: '1,234' may have .* set decimal"),
        ("u\ty\n1,234\t2\n5\t6\n", "line 2: '1,234' in u may have .* set decimal"),
        ("u,y,y\n1,2,3\n4,5,6\n", "'y' is ambiguous"),
        ("a,b\n1,2\n", "no column 'u'; the columns are 0 'a', 1 'b'"),
        ("1,2\n3,4\n", "no header, so give positions"),
        ("u,y\n", "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_cause(saved, text, message):
    with pytest.raises(InputError, match=rf"rig\.csv: .*{message}"):
        read(saved(text), "u", "y")


def test_options_settle_a_doubt(saved):
    path = saved("u;y\n1,234;2\n5;6\n")
    assert [read(path, 0, 1, decimal=mark).u[0, 0] for mark in ",."] == [1.234, 1234]
    path = saved("ток,скорость\n1,2\n3,4\n", "cp1251")
    assert read(path, "Ток", 1, encoding="cp1251").outputs == ("скорость",)


def test_omitted_columns_are_listed():
    with pytest.raises(InputError, match="name the inputs; the columns are 0 'time', 1 'voltage'"):
        read(SAMPLES / "clean.csv")


def test_case_tells_columns_apart_where_nothing_else_does(saved):
    data = read(saved("t,q,T\n0,1,300\n5,2,310\n"), "q", "T")
    assert (data.dt, data.outputs, data.y[0, 0]) == (5, ("T",), 300)


@pytest.mark.parametrize("blank", ["", "NaN", " n/a ", "#DIV/0!", "-"])
def test_blank_outputs_are_masked_and_blank_inputs_split(saved, blank):
    rows = [f"{i},{blank if 20 <= i < 30 else i},{i if i % 20 else blank}" for i in range(1, 60)]
    data = read(saved("\n".join(["time,u,y", *rows])), "u", "y")
    assert [len(part) for part in data.segments()] == [19, 30]
    assert "u is blank in 10 of 59 rows, first at line 21; the record is split" in data.notes[0]
    assert "y is blank in 2 of 59 rows" in data.notes[1]


def test_several_files_share_names_and_swapped_columns_are_refused(saved):
    paths = [SAMPLES / "clean.csv", SAMPLES / "european.csv"]
    dataset = file_dataset(paths, 1, 2, test_path=paths[0], warmup=7)
    records = dataset.train + dataset.test
    assert [record.name for record in records] == ["clean_1", "european", "clean_2"]
    assert {record.outputs for record in records} == {("speed",)}
    assert (len(dataset.test), dataset.warmup) == (1, 7)
    with pytest.raises(InputError, match="finds speed here but voltage in clean"):
        read([paths[0], saved("time,speed,voltage\n0,1,2\n1,2,3\n")], 1, 2)


def test_inputs_alone_are_prepared_as_a_recording_is():
    options = {"detrend": True, "resample": 0.025}
    alone = read_inputs(SAMPLES / "comments.csv", 1, **options)
    assert_array_equal(alone.u, read(SAMPLES / "comments.csv", 1, 2, **options).u)
    assert_allclose(alone.time, -2 + 0.025 * np.arange(160), atol=1e-12)
    assert (alone.dt, alone.dt_known) == (0.025, True)


def test_a_written_table_reads_back_and_holds_no_formula(tmp_path):
    u, y = np.random.default_rng(0).normal(size=(2, 50))
    y[3] = np.nan
    write_table(tmp_path / "out.csv", {"time": np.arange(50) / 8, "=1+a": u, "b;=c": y})
    assert (tmp_path / "out.csv").read_text().startswith('"time","\'=1+a","b;=c"\n')
    assert_array_equal(np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)[:, 1], u)
    data = read(tmp_path / "out.csv", "=1+a", "b;=c")
    assert_allclose(np.hstack([data.u, data.y]).T, [u, y], rtol=1e-12)
    write_table(tmp_path / "one.csv", {"u": y})
    alone = read_inputs(tmp_path / "one.csv", "u")
    assert_allclose(alone.u[:, 0], y, rtol=1e-12)
    assert not alone.dt_known
    with pytest.raises(InputError, match="one length"):
        write_table(tmp_path / "out.csv", {"u": u, "y": y[1:]})


def test_importing_the_readers_loads_neither_pandas_nor_scipy():
    code = "import sys, torchident.data.dataset; print({'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
