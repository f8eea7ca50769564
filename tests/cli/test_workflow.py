"""inspect, design, evaluate, simulate and compare, as a user runs them."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import torchident as ti
from torchident.cli import main
from torchident.data.writing import write_table

ROOT = Path(__file__).parents[2]
U = np.random.default_rng(0).uniform(-0.1, 0.1, 600)
TIME = np.arange(600) * 0.01


def plant(u):
    y = np.zeros(len(u))
    for t in range(1, len(u)):
        y[t] = 0.5 * y[t - 1] + 0.3 * y[t - 1] ** 2 + u[t - 1]
    return y + 1e-4 * np.random.default_rng(1).standard_normal(len(u))


Y = plant(U)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    write_table(folder / "rig.csv", {"time": TIME, "Drive (V)": U, "Speed": Y})
    write_table(folder / "step.csv", {"time": TIME, "drive": 1.0 * (TIME > 1), "speed": Y})
    data = ti.read(folder / "rig.csv", "drive", "speed")
    slow = ti.read(folder / "rig.csv", "drive", "speed", resample=0.02, detrend=True)
    ti.fit(ti.models.NARX(1, 1, degree=2), data).model.save(folder / "narx.pt")
    ti.fit(ti.models.Linear(1, 1), data).model.save(folder / "linear.pt")
    ti.fit(ti.models.Linear(1, 1), slow).model.save(folder / "slow.pt")
    return folder


@pytest.fixture
def run(bench, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(bench, tmp_path / "work"))

    def command(line, status=0):
        found = main(shlex.split(line))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return command


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_inspect_lists_columns_and_then_what_they_tell(run):
    assert re.search(r"1 +drive +600", run("inspect rig.csv"))
    printed = run("inspect rig.csv --inputs drive --outputs 2")
    assert "600 samples, dt = 0.01 s" in printed
    assert re.search(r"drive +1 \(0.01 s\)", printed)
    assert "na = nb = 1" in printed
    assert "name the outputs" in run("inspect rig.csv --inputs drive", 1)


def test_inspects_next_command_reads_the_same_data(run):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    from torchident.cli.overrides import to_hydra

    write_table("a $(b) 'c'.csv", {"in, left": U, "out put": Y})
    given = ["a $(b) 'c'.csv", "--inputs", "in, left", "--outputs", "out put", "--dt", "0.5"]
    words = shlex.split(run(shlex.join(["inspect", *given])).partition("Next: ")[2])
    overrides = OverridesParser.create().parse_overrides(to_hydra(words[4:], False))
    data = {each.key_or_group.removeprefix("data."): each.value() for each in overrides}
    assert data == {"path": given[0], "inputs": ["in, left"], "outputs": ["out put"], "dt": 0.5}


def test_inspect_sends_a_poor_experiment_back_to_design(run):
    write_table("sine.csv", {"time": TIME, "u": np.sin(30 * TIME), "y": Y})
    printed = run("inspect sine.csv --inputs u --outputs y")
    assert "one sine" in printed
    run(printed.partition("Next: torchident ")[2])
    assert table("signal.csv").dtype.names == ("time", "u")


@pytest.mark.parametrize("signal", ["prbs", "multisine", "chirp", "random_steps"])
def test_design_writes_the_signal_and_keeps_an_existing_file(run, signal):
    line = f"design {signal} --samples 300 --dt 0.1 --low 2 --high 5 --names a b -o out.csv"
    run(line)
    assert "out.csv exists" in run(f"{line} --seed 1", 1)
    written, expected = (
        table("out.csv"),
        getattr(ti.data, signal)(300, 0.1, low=2, high=5, channels=2),
    )
    np.testing.assert_array_equal(np.c_[written["a"], written["b"]], expected)
    assert written["time"][3] == 0.3
    run(f"{line} --seed 1 --force")
    assert (table("out.csv")["a"] != written["a"]).any()


def test_design_refuses_what_it_would_ignore(run):
    assert "takes no --band" in run("design prbs --band 0 0.1 -o out.csv", 1)
    assert "must differ" in run("design prbs --names a a -o out.csv", 1)


def test_evaluate_scores_by_name_by_position_and_without_a_clock(run):
    (score,) = ti.evaluate(ti.load("linear.pt"), ti.Data(U, Y, 0.01))
    np.savetxt("bare.txt", np.c_[Y, U])
    for line in ("rig.csv", "bare.txt --inputs 1 --outputs 0"):
        printed = run(f"evaluate linear.pt {line}")
        assert re.search(rf"speed +free run +550 +{score.rmse:.4g} +{score.fit:.2f}", printed)
        assert "a nonlinearity is missing" in printed
    assert "3-step" in run("evaluate narx.pt rig.csv --horizon 3")
    assert "sample times differ" in run(
        "evaluate narx.pt bare.txt --inputs 1 --outputs 0 --dt 2", 1
    )
    assert "--inputs gives 2" in run("evaluate narx.pt rig.csv --inputs 0 1", 1)


def test_simulate_writes_the_free_run_with_bands_and_first_outputs(run):
    model = ti.load("linear.pt")
    run("simulate linear.pt rig.csv -o out.csv")
    np.testing.assert_array_equal(table("out.csv")["speed"], model.simulate(U))
    assert "exists" in run("simulate linear.pt rig.csv -o rig.csv", 1)
    run("simulate linear.pt rig.csv -o out.csv --force --bands --warmup 20")
    written = table("out.csv")
    np.testing.assert_allclose(written["time"], TIME)
    columns = [written[name] for name in ("speed", "speed_low", "speed_high")]
    np.testing.assert_array_equal(columns, ti.analysis.band(model, U, Y[:20]))


def test_simulate_starts_afresh_after_a_hole(run):
    kept = np.r_[:300, 350:600]
    write_table("hole.csv", {"time": TIME[kept], "drive": U[kept]})
    assert "hole" in run("simulate linear.pt hole.csv -o out.csv")
    speed = table("out.csv")["speed"]
    assert np.isnan(speed[300:350]).all()
    np.testing.assert_array_equal(speed[350:], ti.load("linear.pt").simulate(U[350:]))


def test_the_models_preparation_applies(run):
    data = ti.read("rig.csv", "drive", "speed", resample=0.02, detrend=True)
    model = ti.load("slow.pt")
    run("simulate slow.pt rig.csv -o out.csv")
    np.testing.assert_allclose(table("out.csv")["speed"], model.simulate(data)[:, 0])
    assert f"{ti.evaluate(model, data)[0].rmse:.4g}" in run("evaluate slow.pt rig.csv")
    assert "resample differently" in run("compare slow.pt linear.pt --data rig.csv", 1)


def test_case_2_a_diverging_model_is_named_and_ranks_last(run):
    def ranking(printed):
        return re.findall(r"^\d +(\w+)\.pt", printed, re.MULTILINE)

    assert ranking(run("compare linear.pt narx.pt --data rig.csv")) == ["narx", "linear"]
    compared = run("compare narx.pt linear.pt --data rig.csv step.csv")
    assert ranking(compared) == ["linear", "narx"]
    others = [run(f"{line} step.csv", 1) for line in ("evaluate narx.pt", "simulate -o o narx.pt")]
    for printed in (compared, *others):
        assert re.search(r"diverged at sample 11\d; drive leaves the training range", printed)
    assert not Path("o").exists()


def test_the_commands_load_no_more_than_they_need(bench, tmp_path):
    script = f"""
import contextlib, sys
from torchident.cli import main
for name in ("inspect", "design", "evaluate", "simulate", "compare"):
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
assert "numpy" not in sys.modules
assert not main(["design", "chirp", "-o", {str(tmp_path / "a.csv")!r}])
assert not main("inspect rig.csv --inputs drive --outputs speed".split())
assert "torch" not in sys.modules
assert not main("evaluate linear.pt rig.csv".split())
assert not main(["simulate", "linear.pt", "rig.csv", "--bands", "-o", {str(tmp_path / "b.csv")!r}])
assert not main("compare linear.pt narx.pt --data rig.csv".split())
assert not {{"lightning", "hydra", "omegaconf", "matplotlib"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=bench, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("example:") == 5


def test_the_tutorial_goes_from_the_csv_to_c_in_five_commands(run):
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", page, re.DOTALL)
    shutil.copytree(ROOT / "examples", "examples")
    assert 0 < len(blocks) <= 5
    for line, shown in blocks:
        printed = run(line.replace("\\\n", "").removeprefix("torchident "))
        for excerpt in shown.splitlines():
            assert " ".join(excerpt.split()) in " ".join(printed.split())
    (score,) = ti.evaluate(ti.load("fan"), ti.read("examples/rig.csv", "voltage", "speed"))
    assert score.rmse < 16.5  # the noise is 15
    if compiler := shutil.which("cc"):
        Path("main.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
        subprocess.run([compiler, "-Wall", "-Werror", "main.c", "model.c", "-lm"], check=True)
        speed = float(
            subprocess.run(["./a.out"], capture_output=True, check=True).stdout.split()[-1]
        )
        drive = np.full(200, 1500 * (1 + np.tanh(0.25)))
        assert speed == pytest.approx(lfilter([0.08], [1, -1.6, 0.68], drive)[-1], rel=0.01)
