"""Runs each export as its user would, and makes models to export."""

import ctypes
import json
import subprocess

import control
import numpy as np
import onnx
import onnxruntime
import torch

import torchident as ti
from torchident.models.calibration import Calibration

STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def compiled(source, *flags):
    library = source.with_suffix(".so")
    command = [*STRICT, *flags, "-shared", "-fPIC", source, "-o", library, "-lm"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return ctypes.CDLL(str(library))


def run_c(model, u, folder, *flags, precision="double"):
    source, _ = ti.export.to_c(model, folder / "plant.c", precision=precision)
    library, kind = compiled(source, *flags), {"double": float, "single": np.float32}[precision]
    state = np.full(100_000, np.nan, kind).ctypes
    y = np.full((len(u), model.n_outputs), 123, kind)
    library.plant_init(state)
    for sample, result in zip(np.ascontiguousarray(u, kind), y, strict=True):
        library.plant_step(state, sample.ctypes, result.ctypes)
    return y


def run_onnx(model, u, folder):
    path = ti.export.to_onnx(model, folder / "plant.onnx")
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    x, y = np.array(json.loads(session.get_modelmeta().custom_metadata_map["rest_state"])), []
    for sample in u:
        x, result = session.run(["x_next", "y"], {"x": x, "u": sample})
        y.append(result)
    return np.array(y)


def run_control(model, u, folder):
    times = np.arange(len(u)) * model.dt
    system = ti.export.to_control(model)
    return control.input_output_response(system, times, u.T, squeeze=False).outputs.T


RUNS = {"c": run_c, "onnx": run_onnx, "control": run_control}


def assert_exports_give(expected, model, u, folder, atol=1e-9, rtol=0):
    for name, run in RUNS.items():
        np.testing.assert_allclose(run(model, u, folder), expected, rtol, atol, err_msg=name)


def as_if_fitted(model, length=40):
    """Give the model offset signals of unlike sizes, and move every parameter. Return inputs."""
    rng = np.random.default_rng(0)
    u = 50 + rng.uniform(-1, 1, (length, model.n_inputs)) * np.arange(1, model.n_inputs + 1)
    y = -300 + rng.normal(size=(length, model.n_outputs)) * 10.0 ** np.arange(model.n_outputs)
    model.calibration = Calibration.of([ti.Data(u, y, 0.1)], model.scaled)
    model.calibration.error = np.ones(model.n_outputs)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.tensor(rng.normal(0, 0.03, parameter.shape))
    return u


class Cell(ti.RecurrentModel):
    """A model from a function of (x, u, *weights)."""

    def __init__(self, function, n_inputs=1, n_outputs=1, n_states=0, weights=()):
        super().__init__(n_inputs, n_outputs, n_states)
        self.function, self.weights = function, torch.nn.ParameterList(weights)

    def step(self, x, u):
        return self.function(x, u, *self.weights)


class Pendulum(ti.RecurrentModel):
    """angle'' = torque - gravity sin(angle) - friction angle', by Runge-Kutta."""

    def __init__(self):
        super().__init__(n_states=2)
        self.gravity, self.friction = ti.Bounded(9.0, 0, 20), ti.Bounded(0.8, 0, 5)
        self.dt = 0.01

    def rates(self, x, u):
        angle, speed = x.split(1, -1)
        return torch.cat([speed, u - self.gravity * angle.sin() - self.friction * speed], -1)

    def step(self, x, u):
        return ti.runge_kutta(self.rates, x, u, self.dt), x[..., :1]
