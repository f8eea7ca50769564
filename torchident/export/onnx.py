"""Export of one step as an ONNX model in double precision."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from torchident.errors import InputError, import_extra
from torchident.export.onnx_math import RULES, Value
from torchident.export.program import Program, Stage
from torchident.export.step import Destination, Step, require_free, write
from torchident.models.base import Model

_OPSET, _IR_VERSION = 17, 8  # old enough for most runtimes in use


def to_onnx(model: Model, path: Destination, *, overwrite: bool = False) -> Path:
    """Write a graph from the vectors `x` and `u` to `x_next` and `y`.

    Its metadata holds `rest_state`, `dt`, `inputs`, `outputs` and `notes`, each as JSON.
    """
    onnx = import_extra("onnx", "onnx")
    require_free([Path(path)], overwrite)
    step, helper = Step(model), onnx.helper
    n, model = step.model.n_states, step.model
    builder = _Builder(onnx, step.program)
    x_next = builder.gather(step.program.results[:n]) if n else Value(builder, "x")
    for name, value in (("x_next", x_next), ("y", builder.gather(step.program.results[n:]))):
        builder.nodes.append(helper.make_node("Identity", [value.name], [name]))
    sizes = {"x": n, "u": model.n_inputs, "x_next": n, "y": model.n_outputs}
    ends = [helper.make_tensor_value_info(k, onnx.TensorProto.DOUBLE, [sizes[k]]) for k in sizes]
    proto = helper.make_model(
        helper.make_graph(builder.nodes, step.kind, ends[:2], ends[2:], builder.initializers),
        producer_name="torchident",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    metadata = {
        "rest_state": step.rest.tolist(),
        "dt": float(model.dt),
        "inputs": model.inputs,
        "outputs": model.outputs,
        "notes": step.notes,
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    write({Path(path): proto.SerializeToString()})
    return Path(path)


class _Builder:
    """Gives each stage of a program one tensor. Equal nodes and constants are made once."""

    def __init__(self, onnx: Any, program: Program) -> None:
        self.onnx = onnx
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self._made: dict[tuple, Value] = {}
        self._homes: dict[int, tuple[Value, int]] = {}
        self._lengths: dict[Value, int] = {}
        self._place(program.x, Value(self, "x"))
        self._place(program.u, Value(self, "u"))
        for stage in program.stages:
            self._stage(_past_the_optimiser(stage))
        if program.fixed:
            self._place(
                program.fixed, self._lift(np.array([*map(program.known.get, program.fixed)]))
            )

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        names = [self._lift(each).name for each in inputs]
        key = operator, *names, *attributes.items()
        if key not in self._made:
            self._made[key] = Value(self, name := f"{operator.lower()}{len(self._made)}")
            self.nodes.append(self.onnx.helper.make_node(operator, names, [name], **attributes))
        return self._made[key]

    def gather(self, nodes: list[int]) -> Value:
        """The nodes' values as one vector."""
        homes = [self._homes[node] for node in nodes]
        starts, length = {}, 0
        for source in dict.fromkeys(source for source, _ in homes):
            starts[source], length = length, length + self._lengths[source]
        whole = self.node("Concat", *starts, axis=0) if len(starts) > 1 else homes[0][0]
        places = [starts[source] + place for source, place in homes]
        return whole if places == list(range(length)) else whole.apply("Gather", np.array(places))

    def _stage(self, stage: Stage) -> None:
        op, nodes, operands = stage
        values = [self.gather(a) if isinstance(a, list) else self._lift(a) for a in operands]
        if op == "dot":
            weights, vector, bias = values
            row = vector.apply("Reshape", np.array([1, -1])).apply("Gemm", weights, bias, transB=1)
            self._place(nodes, row.apply("Reshape", np.array([-1])))
        elif op in RULES:
            self._place(nodes, RULES[op](*values))
        else:
            raise InputError(f"ONNX has no double-precision form of the operation {op}")

    def _place(self, nodes: list[int], value: Value) -> None:
        self._lengths[value] = len(nodes)
        self._homes |= {node: (value, place) for place, node in enumerate(nodes)}

    def _lift(self, value: Any) -> Value:
        if isinstance(value, Value):
            return value
        array = value if isinstance(value, np.ndarray) else np.array(float(value))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._made:
            self._made[key] = Value(self, name := f"constant{len(self._made)}")
            self.initializers.append(self.onnx.numpy_helper.from_array(array, name))
        return self._made[key]


def _past_the_optimiser(stage: Stage) -> Stage:
    """onnxruntime drops a lone constant that is 0 or 1 in single precision. It keeps a pair."""
    op, nodes, operands = stage
    if op == "dot" or len(nodes) > 1:
        return stage
    constants = [a[0] for a in operands if not isinstance(a, list)]
    if not any(0 < abs(c) < 1e-37 or 0 < abs(c - 1) < 1e-6 for c in constants):
        return stage
    return Stage(op, nodes * 2, [a * 2 if isinstance(a, list) else a.repeat(2) for a in operands])
