"""`torchident export`, from a saved model to files that work without torchident."""

import ctypes
import json
import runpy
import subprocess
import sys

import control
import numpy as np
import onnx
import pytest

import torchident as ti
from tests.export.running import STRICT, Pendulum, as_if_fitted, compiled
from torchident.cli import main

DRIVER = """
#include <stdio.h>
#include "2-tanks.h"
int main(void)
{
    model_2_tanks_state state;
    double u[MODEL_2_TANKS_N_INPUTS], y[MODEL_2_TANKS_N_OUTPUTS];
    model_2_tanks_init(&state);
    printf("%.17g\\n", MODEL_2_TANKS_DT);
    while (scanf("%lf", u) == 1) {
        model_2_tanks_step(&state, u, y);
        printf("%.17g\\n", y[0]);
    }
    return 0;
}
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ti.models.Wiener()
    u = as_if_fitted(model)[:, 0]
    model.save("model.pt")
    return model, u


def test_c_from_a_new_process_that_loads_neither_lightning_nor_hydra(saved):
    model, u = saved
    script = (
        "import sys; from torchident.cli import main; "
        "sys.exit(main(['export', '.', '--output', 'out/2-tanks.c']) "
        "or len({'lightning', 'hydra', 'onnx', 'control'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    build = [*STRICT, "-O2", "-Iout", "out/2-tanks.c", "-xc", "-", "-o", "driver", "-lm"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    printed = subprocess.check_output("./driver", input=" ".join(map(str, u)), text=True)
    np.testing.assert_allclose([*map(float, printed.split())], [0.1, *model.simulate(u)], 0, 1e-9)


def test_the_control_module_holds_both_systems(saved, tmp_path):
    model, u = saved
    assert main(["export", "model.pt", "--output", "plant.py", "--at-input", "50.5"]) == 0
    assert "import torchident" not in (text := (tmp_path / "plant.py").read_text())
    assert "from torchident" not in text
    module = runpy.run_path("plant.py")
    y = control.input_output_response(module["system"], 0.1 * np.arange(len(u)), u).outputs
    np.testing.assert_allclose(y, model.simulate(u), 0, 1e-9)
    assert module["linear"](2) == ti.export.linearize(model, 50.5)(2)
    assert module["U0"] == 50.5


def test_a_model_with_no_equilibrium_still_gets_its_nonlinear_system(saved, capsys):
    model = ti.models.Linear(integrators=1)
    as_if_fitted(model)
    model.save("model.pt")
    assert main(["export", ".", "-o", "plant.py"]) == 0
    assert "no equilibrium" in capsys.readouterr().err
    assert {"system", "linear"} & runpy.run_path("plant.py").keys() == {"system"}


def test_a_class_of_the_users_own(saved):
    Pendulum().save("own.pt")
    own = ["--model-class", "tests.export.running.Pendulum"]
    assert main(["export", "own.pt", "--format", "onnx", "--output", "own.bin", *own]) == 0
    assert onnx.load("own.bin").graph.name == "Pendulum"


@pytest.mark.parametrize("name", ["plant.h", "plant.onnx", "plant.py"])
def test_a_fractional_model_states_its_error_on_the_terminal_and_in_the_file(
    saved, name, tmp_path, capsys
):
    model = ti.models.FractionalHammerstein()
    as_if_fitted(model)
    model.save("model.pt")
    assert main(["export", ".", "-o", name, "--horizon", "300", "--input-range", "-2", "60"]) == 0
    bound, printed = ti.export.approximate(model, 300, (-2, 60)).bound[0], capsys.readouterr().out
    assert "300 samples from rest, with u from -2.0 to 60.0" in printed
    assert f"at most {bound:.2g} in y" in printed
    assert f"{bound:.2g}".encode() in (tmp_path / name).read_bytes()


def test_names_stay_text(saved, tmp_path):
    model, names = saved[0], ['a */ "b" ??/\n#error \\', "''' \"\"\" {0} %s /* °C\r7"]
    model.calibration.inputs, model.calibration.outputs = (names[0],), (names[1],)
    library = compiled(ti.export.to_c(model, tmp_path / "plant")[0])
    found = [ctypes.c_char_p.in_dll(library, f"plant_{k}_names") for k in ("input", "output")]
    assert [name.value.decode() for name in found] == names
    system = runpy.run_path(str(ti.export.to_module(model, "plant.py")))["system"]
    assert system.input_labels + system.output_labels == names
    stored = onnx.load(ti.export.to_onnx(model, "plant.onnx")).metadata_props
    metadata = {entry.key: json.loads(entry.value) for entry in stored}
    assert (metadata["inputs"] + metadata["outputs"], metadata["dt"]) == (names, 0.1)


@pytest.mark.parametrize(("kept", "asked"), [("a.h", "a.c"), ("a.onnx",) * 2, ("a.py",) * 2])
def test_an_existing_file_is_replaced_only_on_request(saved, kept, asked, tmp_path, capsys):
    (tmp_path / kept).write_bytes(b"mine")
    assert main(["export", ".", "-o", asked]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / kept).read_bytes() == b"mine"
    assert main(["export", ".", "-o", asked, "--overwrite"]) == 0
    assert (tmp_path / kept).read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o a.txt", "give --format"),
        ("-o a.c --format onnx", "means c"),
        ("-o a.onnx --precision single", "is for --format c"),
        ("-o a.c --horizon 10", "only FractionalHammerstein"),
        ('-o a"b.c', "cannot include"),
        ("-o control.py", "would hide"),
        ("-o a.py --at-input 1 2", "has 1 inputs"),
    ],
)
def test_bad_options_are_refused(saved, arguments, cause, tmp_path, capsys):
    assert main(["export", ".", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt"]


def test_a_missing_extra_names_its_command(saved, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.setitem(sys.modules, "control", None)
    assert main(["export", ".", "-o", "a.onnx"]) == 1
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
    for export in ti.export.to_control, ti.export.linearize:
        with pytest.raises(ti.InputError, match=r'pip install "\.\[control\]"'):
            export(saved[0])
