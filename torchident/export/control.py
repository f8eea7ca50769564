"""Export to python-control: as objects, or as a module that runs without torchident.

The states of these systems are measured from the rest state, so that python-control's default
initial state, zero, gives the run that `simulate` gives.
"""

import pprint
import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from torchident.errors import InputError, TorchidentWarning, import_extra
from torchident.export.linear import Linear, linear_model
from torchident.export.program import IN_SCIPY, Program, array_function, stride
from torchident.export.step import Destination, Step, require_free, write
from torchident.models.base import Model

_MODULE = '''\
"""A model in physical units, written by torchident. Its states are measured from rest."""

import control
import numpy as np
{imports}
{constants}


@np.errstate(all="ignore")
def step(x, u):
    """The next state and the present output."""
    v = np.empty({size})
{lines}


system = control.NonlinearIOSystem(
    lambda t, x, u, params: step(x, u)[0],
    lambda t, x, u, params: step(x, u)[1],
    inputs=INPUTS,
    outputs=OUTPUTS,
    states={states},
    dt=DT,
)
'''
_LINEAR = """
# Deviations from the state X0, the input U0 and the output Y0 follow this linear system.
{matrices}
linear = control.StateSpace(A, B, C, D, DT, inputs=INPUTS, outputs=OUTPUTS)
"""


def to_control(model: Model) -> Any:
    """The model as a `control.NonlinearIOSystem`, with the further attributes `rest_state`
    (what to add to its state to get the model's) and `notes`."""
    import_extra("control", "control")
    step, module = Step(model), {"__name__": __name__}
    exec(_source(step), module)  # the very code that `to_module` writes
    system: Any = module["system"]
    system.rest_state, system.notes = step.rest, step.notes
    return system


def linearize(model: Model, u: Any = None, x: Any = None) -> Any:
    """The `control.StateSpace` of small deviations from an operating point.

    The point is the constant input `u`, by default the one at rest, with the state `x`, by
    default the equilibrium for `u`. The attribute `operating_point` holds it.
    """
    control, step = import_extra("control", "control"), Step(model)
    linear, (inputs, outputs) = linear_model(step, u, x), _labels(step.model)
    system = control.StateSpace(*linear[:4], step.model.dt, inputs=inputs, outputs=outputs)
    system.operating_point = control.OperatingPoint(linear.x, linear.u, linear.y)
    system.notes = step.notes
    return system


def to_module(
    model: Model, path: Destination, u: Any = None, x: Any = None, *, overwrite: bool = False
) -> Path:
    """Write a Python module with `system`, as from `to_control`, and `linear`, as from
    `linearize`. With no point given and none to be had at rest, it holds `system` alone."""
    if Path(path).name in ("control.py", "numpy.py", "scipy.py"):
        raise InputError(f"{path} would hide a library that it imports: choose another name")
    require_free([Path(path)], overwrite)
    step, linear = Step(model), ""
    try:
        linear = _linear_source(linear_model(step, u, x))
    except InputError as cause:
        if u is not None or x is not None:
            raise
        warnings.warn(f"{path} holds no linear system: {cause}", TorchidentWarning, stacklevel=2)
    write({Path(path): _source(step) + linear})
    return Path(path)


def _labels(model: Model) -> tuple[list[str], list[str]]:
    """python-control keeps the dot to separate a system's name from a signal's."""
    names = [name.replace(".", "_") for name in (*model.inputs, *model.outputs)]
    if len(set(names)) < len(names):
        return model.symbols()
    return names[: model.n_inputs], names[model.n_inputs :]


def _source(step: Step) -> str:
    program, n = step.program, step.model.n_states
    (inputs, outputs), arrays = _labels(step.model), {"REST": step.rest}

    def named(array: np.ndarray) -> str:
        if array.ndim == 1 and array.size <= 3:
            return str(array.tolist())
        kind = "PLACES" if array.dtype.kind == "i" else "VALUES" if array.ndim == 1 else "WEIGHTS"
        arrays[name := f"_{kind}{len(arrays)}"] = array
        return name

    def read(operand: Any) -> str:
        if not isinstance(operand, list):
            return named(operand)
        places = program.places(operand)
        if stride(places) == 1:
            return f"v[{places[0]}:{places[0] + len(places)}]" if places else "v[:0]"
        return f"v[{named(np.array(places))}]"

    lines = [f"{read(program.x)} = x + REST", f"{read(program.u)} = u"]
    if program.fixed:
        values = np.array([program.known[node] for node in program.fixed])
        lines.append(f"{read(program.fixed)} = {named(values)}")
    for op, nodes, operands in program.stages:
        lines.append(f"{read(nodes)} = {_call(op, [*map(read, operands)])}")
    lines.append(f"return {read(program.results[:n])} - REST, {read(program.results[n:])}")
    facts = {"MODEL": step.kind, "NOTES": step.notes, "INPUTS": inputs, "OUTPUTS": outputs}
    constants = [f"{name} = {pprint.pformat(value, width=88)}" for name, value in facts.items()]
    return _MODULE.format(
        imports=_imports(program),
        constants="\n".join([*constants, f"DT = {float(step.model.dt)!r}", _assigned(arrays)]),
        size=len(program.slots),
        lines=textwrap.indent("\n".join(lines), "    "),
        states=n,
    )


def _imports(program: Program) -> str:
    special = any(stage.op in IN_SCIPY for stage in program.stages)
    return "from numpy import inf, nan\n" + "from scipy import special\n" * special


def _call(op: str, arguments: list[str]) -> str:
    if op == "dot":
        return "{} @ {} + {}".format(*arguments)
    home = "special" if op in IN_SCIPY else "np"
    return f"{home}.{array_function(op).__name__}({', '.join(arguments)})"


def _linear_source(linear: Linear) -> str:
    names = ["A", "B", "C", "D", "X0", "U0", "Y0"]
    return _LINEAR.format(matrices=_assigned(dict(zip(names, linear, strict=True))))


def _assigned(arrays: dict[str, np.ndarray]) -> str:
    return "\n".join(
        f"{name} = np.array({array.tolist()})"
        if array.size
        else f"{name} = np.zeros({array.shape})"
        for name, array in arrays.items()
    )
