"""Runs a step once and records it as a graph.

Every tensor that the step touches gets a shadow: an integer tensor of the same layout, which
holds the node number of each element.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from torchident.errors import InputError
from torchident.scan import aten
from torchident.scan.graph import FIRST_PARAMETER, ONE, Cell, Graph, Scalar

Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

_INDEX_ARGUMENTS = {"index", "indices"}
_PRODUCTS = {"mm", "bmm", "mv", "dot", "addmm", "addmv"}
_LEAVES_TORCH = {"item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__"}


class NotCompilableError(Exception):
    """The step does something that a compiled loop cannot repeat."""


def trace(step: Step, tensors: Sequence[Tensor], n_states: int, n_inputs: int) -> Cell:
    """The graph of `step`, whose parameters are the elements of `tensors`, end to end."""
    graph = Graph(sum(tensor.numel() for tensor in tensors))
    recorder = _Recorder(graph)
    start = FIRST_PARAMETER
    for tensor in tensors:
        recorder.capture(tensor, np.arange(start, start + tensor.numel()))
        start += tensor.numel()
    with torch.inference_mode(False), torch.enable_grad():
        x, u = (torch.zeros(1, n, dtype=torch.float64) for n in (n_states, n_inputs))
        recorder.bind(x, _numbers(graph.inputs("x", n_states)))
        recorder.bind(u, _numbers(graph.inputs("u", n_inputs)))
        with _Guard(recorder), recorder:
            result = step(x, u)
    x_next, y = check_step_result(result, x)
    next_state, outputs = (tuple(recorder.shadow(t).flatten().tolist()) for t in (x_next, y))
    return Cell(graph, n_inputs, next_state, outputs)


def check_step_result(result: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """Refuse shapes that would otherwise broadcast silently."""
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise InputError("step must return two tensors: the next state and the output")
    x_next, y = result
    if x_next.shape != x.shape or y.shape[:-1] != x.shape[:-1]:
        raise InputError(
            f"step got a state of shape {tuple(x.shape)} and returned {tuple(x_next.shape)} and "
            f"{tuple(y.shape)}; keep the features on the last axis, as in x[..., :1]"
        )
    return x_next, y


def _numbers(scalars: Any) -> np.ndarray:
    return np.array([scalar.index for scalar in np.ravel(scalars)], dtype=np.int64)


class _Guard(TorchFunctionMode):
    """Catches what never reaches the dispatcher, and would be frozen into the graph unseen."""

    def __init__(self, recorder: "_Recorder") -> None:
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _LEAVES_TORCH and not self.recorder.is_constant(args[0]):
            raise NotCompilableError(f"it reads a tensor's value in Python ({name})")
        if not torch.is_grad_enabled() and name != "_set_grad_enabled":
            raise NotCompilableError("it uses no_grad or a custom autograd.Function")
        if name == "one_hot" and (classes := (*args[1:], *kwargs.values())):
            return (args[0][..., None] == torch.arange(classes[0])).long()
        return func(*args, **kwargs)


class _Recorder(TorchDispatchMode):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self._shadows: dict[int, tuple[Tensor, Tensor]] = {}
        self._storages: set[int] = set()
        self._captured: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # spares the import of torch._dynamo, which takes a second

    def bind(self, tensor: Tensor, numbers: np.ndarray) -> Tensor:
        shadow = torch.empty_like(tensor, dtype=torch.int64)
        shadow.numpy()[...] = numbers.reshape(tensor.shape)
        self._shadows[id(tensor)] = tensor, shadow
        self._storages.add(tensor.untyped_storage().data_ptr())
        return shadow

    def capture(self, tensor: Tensor, numbers: np.ndarray) -> Tensor:
        """Bind a tensor that outlives the step."""
        self._captured.add(tensor.untyped_storage().data_ptr())
        return self.bind(tensor, numbers)

    def shadow(self, tensor: Tensor) -> Tensor:
        if id(tensor) in self._shadows:
            return self._shadows[id(tensor)][1]
        storage = tensor.untyped_storage().data_ptr()
        if tensor.numel() and storage in self._storages:
            raise NotCompilableError("it reaches a tensor through .data or a stored view")
        shadow = self.capture(tensor, self._constants(tensor))
        self._storages.discard(storage)  # other views of a constant are constants too
        return shadow

    def is_constant(self, tensor: Tensor) -> bool:
        with torch._C._DisableTorchDispatch():
            numbers = self.shadow(tensor).numpy().flat
        return all(self.graph.nodes[number].op == "constant" for number in numbers)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self._record(func, args, kwargs or {})

    def _record(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        schema = func._schema
        name = schema.name.removeprefix("aten::").removesuffix("_")
        named = dict(zip([a.name for a in schema.arguments], args, strict=False)) | kwargs
        tensors = [t for value in named.values() for t in _listed(value) if isinstance(t, Tensor)]
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise NotCompilableError(f"it draws random numbers ({name})")
        if name == "lift_fresh":  # a literal, made by this very step
            self.bind(args[0], self._constants(args[0]))
        for tensor in tensors:
            self.shadow(tensor)
        if "out" in named or (
            schema.is_mutable and args[0].untyped_storage().data_ptr() in self._captured
        ):
            raise NotCompilableError(f"it writes to a stored tensor ({name})")

        if name in aten.MOVES and not named.get("accumulate"):
            return self._move(func, named)
        if name in aten.FACTORIES or all(map(self.is_constant, tensors)):
            result = func(*args, **kwargs)
            if "empty" in name:
                result.zero_()
            parts = [self._constants(t) for t in _listed(result) if isinstance(t, Tensor)]
        else:
            try:
                lower = self._lowering(name, named, args, kwargs)
                result = func(*args, **kwargs)  # first, so that a user's mistake reads as torch's
                parts = lower()
            except NotImplementedError:
                return self._decompose(func, name, args, kwargs)
        for tensor, numbers in zip(_listed(result), parts, strict=False):
            if tensor.dtype == torch.bool and name == "add":
                numbers = _numbers([x.where(1, 0) for x in self._scalars(numbers).flat])
            if schema.is_mutable:
                self.shadow(tensor).numpy()[...] = numbers.reshape(tensor.shape)
            else:
                self.bind(tensor, numbers)
        return result

    def _lowering(
        self, name: str, named: dict[str, Any], args: Any, kwargs: dict[str, Any]
    ) -> Callable[[], list[np.ndarray]]:
        source = args[0]
        if name in _PRODUCTS and named.get("alpha", 1) == named.get("beta", 1) == 1:
            return lambda: [self._product(*[self.shadow(t).numpy() for t in args])]
        if name in aten.ALONG_AXES and source.numel():
            return lambda: [*map(_numbers, aten.along_axes(name, self._lift(source), named))]
        if name.startswith("bitwise_") and source.dtype == torch.bool:
            name = name.replace("bitwise", "logical")
        if name == "_to_copy":
            rule, kwargs = _cast(kwargs.get("dtype") or source.dtype), {}
        elif name in aten.ELEMENTWISE and "decimals" not in kwargs:
            rule = aten.ELEMENTWISE[name]
        else:
            raise NotImplementedError
        apply = np.frompyfunc(lambda *values: rule(*values, **kwargs), len(args), 1)
        return lambda: [_numbers(apply(*map(self._lift, args)))]

    def _decompose(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """Record a rarer operation as the simpler ones that torch defines it by."""
        from torch._decomp import decomposition_table

        definition = decomposition_table.get(func, func.decompose)
        with contextlib.suppress(NotCompilableError), self:
            result = definition(*args, **kwargs)
            if result is not NotImplemented:
                return result
        raise NotCompilableError(f"the operation {name} is not supported")

    def _move(self, func: Any, named: dict[str, Any]) -> Any:
        if isinstance(named.get("dtype"), torch.dtype):
            raise NotCompilableError("it views a tensor as another type")
        if "src" in named and named["src"].dtype != named["self"].dtype:
            cast = torch.ops.aten._to_copy.default
            named["src"] = self._record(cast, [named["src"]], {"dtype": named["self"].dtype})
        shadows = {
            key: value if key in _INDEX_ARGUMENTS else self._shadows_in(value)
            for key, value in named.items()
        }
        if "value" in named:  # of padding
            shadows["value"] = self.graph.lift(named["value"]).index
        indices = [t for key in _INDEX_ARGUMENTS for t in _listed(named.get(key))]
        chosen = [t for t in indices if isinstance(t, Tensor) and not self.is_constant(t)]
        if chosen and (func._schema.is_mutable or len(chosen) > 1 or chosen[0].dtype == torch.bool):
            raise NotCompilableError("it masks or writes at a computed index; use torch.where")
        result = _call(func, named)
        if chosen:
            self.bind(result, self._choose(func, shadows, chosen[0]))
        else:
            for tensor, shadow in zip(_listed(result), _listed(_call(func, shadows)), strict=True):
                self._shadows[id(tensor)] = tensor, shadow
                self._storages.add(tensor.untyped_storage().data_ptr())
        return result

    def _choose(self, func: Any, shadows: dict[str, Any], index: Tensor) -> np.ndarray:
        """Indexing by computed integers, as a chain of `where` over the values they can take."""
        first, table = next(iter(shadows.items()))
        axis = shadows.get("dim", 0)
        if isinstance(indices := shadows.get("indices"), list):
            axis = [each is index for each in indices].index(True)
        size, kept = table.shape[axis], index.clone()
        places = shadows | {first: torch.arange(table.numel()).reshape(table.shape)}

        def places_at(element: int, value: int) -> np.ndarray:
            index.zero_()[np.unravel_index(element, index.shape)] = value
            return _call(func, places).numpy().ravel()

        candidates, start = self._lift(table, is_shadow=True).ravel(), places_at(0, 0)
        result = candidates[start]
        for element, chooser in enumerate(self._lift(index).flat if size > 1 else []):
            governed = np.flatnonzero(places_at(element, 1) != start)
            result[governed] = self.graph.lift(np.nan)
            for value in range(size):
                hit = chooser.equals(value) + chooser.equals(value - size)
                options = candidates[places_at(element, value)]
                result[governed] = [hit.where(options[i], result[i]) for i in governed]
        index.copy_(kept)
        return _numbers(result)

    def _product(self, *operands: np.ndarray) -> np.ndarray:
        *bias, left, right = operands
        left, right = np.atleast_2d(left), right[:, None] if right.ndim == 1 else right
        left, right = np.atleast_3d(left.T).T, np.atleast_3d(right.T).T.swapaxes(1, 2)
        pairs = [
            (row, column)
            for rows, columns in zip(left.tolist(), right.tolist(), strict=True)
            for row in rows
            for column in columns
        ]
        if not bias:
            return _numbers([self.graph.dot(*pair) for pair in pairs])
        shape = left.shape[1:2] if operands[-1].ndim == 1 else (left.shape[1], right.shape[1])
        offsets = np.broadcast_to(bias[0], shape).ravel().tolist()
        results = []
        for (row, column), offset in zip(pairs, offsets, strict=True):
            if column and not self.graph.is_parameter(column[0]):
                row, column = column, row
            if self.graph.is_parameter(offset):  # a bias is one more weight
                results.append(self.graph.dot([*row, ONE], [*column, offset]))
            else:
                results.append(self.graph.dot(row, column) + Scalar(self.graph, offset))
        return _numbers(results)

    def _shadows_in(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._shadows_in(each) for each in value]
        return self.shadow(value) if isinstance(value, Tensor) else value

    def _constants(self, tensor: Tensor) -> np.ndarray:
        if tensor.is_complex():
            raise NotCompilableError("it uses complex numbers")
        return _numbers([self.graph.lift(value) for value in tensor.flatten().tolist()])

    def _scalars(self, numbers: np.ndarray) -> np.ndarray:
        scalars = [Scalar(self.graph, number) for number in numbers.ravel().tolist()]
        return np.array(scalars, dtype=object).reshape(numbers.shape)

    def _lift(self, value: Any, is_shadow: bool = False) -> Any:
        if isinstance(value, Tensor):
            return self._scalars((value if is_shadow else self.shadow(value)).numpy())
        if isinstance(value, complex):
            raise NotCompilableError("it uses complex numbers")
        return self.graph.lift(value) if isinstance(value, int | float) else value


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _call(func: Any, named: dict[str, Any]) -> Any:
    keywords = {a.name for a in func._schema.arguments if a.kwarg_only} & named.keys()
    positional = [value for key, value in named.items() if key not in keywords]
    return func(*positional, **{key: named[key] for key in keywords})


def _cast(dtype: torch.dtype) -> Callable[[Scalar], Scalar]:
    if dtype.is_complex:
        raise NotCompilableError("it uses complex numbers")
    if dtype == torch.bool:
        return lambda x: x.where(1, 0)
    return (lambda x: x) if dtype.is_floating_point else aten.ELEMENTWISE["trunc"]
