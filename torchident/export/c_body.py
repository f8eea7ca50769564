"""A program as C statements: expressions for a few values, loops for many."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchident.export.program import Program, Stage, stride

_LOOP = 8  # like operations, from which a loop is shorter than statements
_INLINED = 60  # characters of an expression that may stand inside another
_CHOICE, _COMPARISON, _SUM, _PRODUCT, _UNARY, _ATOM = range(6)  # how tightly each binds
_INFIX = {
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
    "lt": ("<", _COMPARISON),
    "le": ("<=", _COMPARISON),
    "eq": ("==", _COMPARISON),
}
_HELPERS = {
    "sigmoid": "static {real} sigmoid({real} a) {{ return 1 / (1 + exp{f}(-a)); }}",
    "maximum": "static {real} maximum({real} a, {real} b) {{ return isnan(a) || a > b ? a : b; }}",
}


class _Expression(NamedTuple):
    text: str
    binding: int = _ATOM


class Body:
    """Statements that read `u` and the old state in v[0 .. n_states), and write `state->x` and
    `y`. They need `size` values in `v`, and the `definitions` before the function."""

    def __init__(self, program: Program, real: str) -> None:
        self.real, self.suffix = real, "f" * (real == "float")
        self.lines: list[str] = []
        self.definitions: list[str] = []
        self.size = n = len(program.x)
        self._slots = {node: slot for slot, node in enumerate(program.x)}
        self._texts = {node: _Expression(f"x[{i}]") for i, node in enumerate(program.x)}
        self._texts |= {node: _Expression(f"u[{i}]") for i, node in enumerate(program.u)}
        self._texts |= {node: self._number(program.known[node]) for node in program.fixed}
        self._uses = Counter(program.results)
        for stage in program.stages:
            self._uses.update(
                n for nodes in stage.operands if isinstance(nodes, list) for n in nodes
            )
        for op in _HELPERS.keys() & {stage.op for stage in program.stages}:
            self.definitions.append(_HELPERS[op].format(real=real, f=self.suffix))
        self.definitions.sort()
        for stage in program.stages:
            self._stage(stage)
        self._copy("state->x", program.results[:n])
        self._copy("y", program.results[n:])

    def table(self, name: str, values: Any) -> str:
        """Define a constant array of reals or of indices, and return its name."""
        values, name = np.asarray(values), f"{name}{len(self.definitions)}"
        if values.dtype.kind == "f":
            kind, items = self.real, [self._number(value).text for value in values.ravel().tolist()]
        else:
            kind, items = "unsigned short" if values.max() < 2**16 else "long", [*map(str, values)]
        if values.ndim == 1:
            content = _listed(items, "    ")
        else:
            rows = zip(*[iter(items)] * values.shape[1], strict=True)
            content = ",\n".join(f"    {{{_listed(row, '     ').lstrip()}}}" for row in rows)
        shape = "".join(f"[{length}]" for length in values.shape)
        self.definitions.append(f"static const {kind} {name}{shape} = {{\n{content}\n}};")
        return name

    def _stage(self, stage: Stage) -> None:
        op, nodes, operands = stage
        if op == "dot":
            self._product(nodes, *operands)
        elif len(nodes) >= _LOOP:
            value = self._apply(op, [self._element(operand, "i") for operand in operands])
            self._loop(len(nodes), f"{self._results(nodes)} = {self._bound(value)};")
        else:
            columns = [
                map(self._texts.get if isinstance(each, list) else self._number, each)
                for each in operands
            ]
            for node, *arguments in zip(nodes, *columns, strict=True):
                self._texts[node] = self._apply(op, arguments)
                if self._uses[node] > 1 or len(self._texts[node].text) > _INLINED:
                    self._store(node)

    def _product(self, nodes: list[int], weights: Any, columns: list[int], bias: Any) -> None:
        start, column = self._element(bias, "i").text, self._element(columns, "j").text
        matrix = self.table("weights", weights)
        self.lines += [
            f"for (long i = 0; i < {len(nodes)}; i++) {{",
            f"    {self.real} sum = {start};",
            f"    for (long j = 0; j < {len(columns)}; j++) sum += {matrix}[i][j] * {column};",
            f"    {self._results(nodes)} = sum;",
            "}",
        ]

    def _copy(self, target: str, nodes: list[int]) -> None:
        if sum(node in self._slots for node in nodes) >= _LOOP:
            self._loop(len(nodes), f"{target}[i] = {self._element(nodes, 'i').text};")
        else:
            values = [self._bound(self._texts[node]) for node in nodes]
            self.lines += [f"{target}[{i}] = {value};" for i, value in enumerate(values)]

    def _loop(self, count: int, statement: str) -> None:
        self.lines.append(f"for (long i = 0; i < {count}; i++) {statement}")

    def _results(self, nodes: list[int]) -> str:
        """Give the nodes successive places in `v`, and return the i-th."""
        start, self.size = self.size, self.size + len(nodes)
        for slot, node in enumerate(nodes, start):
            self._slots[node], self._texts[node] = slot, _Expression(f"v[{slot}]")
        return f"v[{_index(start, 1, 'i')}]"

    def _store(self, node: int) -> int:
        if node not in self._slots:
            self.lines.append(f"v[{self.size}] = {self._bound(self._texts[node])};")
            self._results([node])
        return self._slots[node]

    def _element(self, operand: Any, counter: str) -> _Expression:
        """An operand's value at the counter of a loop."""
        if not isinstance(operand, list):
            if (operand == operand[0]).all():
                return self._number(operand[0])
            return _Expression(f"{self.table('values', operand)}[{counter}]")
        slots = [self._store(node) for node in operand]
        if (step := stride(slots)) is None:
            return _Expression(f"v[{self.table('places', slots)}[{counter}]]")
        return _Expression(f"v[{_index(slots[0], step, counter)}]")

    def _apply(self, op: str, arguments: Sequence[_Expression]) -> _Expression:
        if op in _INFIX:
            (symbol, binding), (a, b) = _INFIX[op], arguments
            if op == "mul" and self._number(1) in arguments:
                return b if a == self._number(1) else a
            if binding == _SUM and b.binding == _UNARY and b.text[0] == "-":
                symbol, b = "+-"[symbol == "+"], _Expression(b.text[1:])
            left, right = self._bound(a, max(binding, _SUM)), self._bound(b, binding + 1)
            return _Expression(f"{left} {symbol} {right}", binding)
        if op == "where":
            test, a, b = arguments
            holds = test.text if test.binding == _COMPARISON else f"{self._bound(test, _SUM)} != 0"
            return _Expression(f"{holds} ? {self._bound(a, _SUM)} : {self._bound(b)}", _CHOICE)
        if op == "neg":
            return _Expression(f"-{self._bound(arguments[0], _ATOM)}", _UNARY)
        if op == "detach":
            return arguments[0]
        name = op if op in _HELPERS else {"abs": "fabs"}.get(op, op) + self.suffix
        return _Expression(f"{name}({', '.join(map(self._bound, arguments))})")

    def _bound(self, expression: _Expression, least: int = _CHOICE) -> str:
        """The expression as a real number that binds at least so tightly."""
        text, binding = expression
        if binding == _COMPARISON:  # an int, which would divide as one
            text, binding = f"({self.real})({text})", _UNARY
        return text if binding >= least else f"({text})"

    def _number(self, value: float) -> _Expression:
        with np.errstate(over="ignore"):
            rounded = np.float32(value) if self.suffix else float(value)
        if math.isfinite(rounded):
            text = f"{rounded!s}{self.suffix}"
        else:
            text = f"({self.real}){str(rounded).replace('inf', 'infinity').upper()}"
        return _Expression(text, _ATOM if text[0].isdigit() else _UNARY)


def _index(start: int, step: int, counter: str) -> str:
    moving = counter if abs(step) == 1 else f"{abs(step)} * {counter}"
    if step == 0:
        return str(start)
    return f"{start} {'+' if step > 0 else '-'} {moving}" if start else moving


def _listed(items: Iterable[str], indent: str) -> str:
    items = list(items)
    count = max(1, 92 // (max(map(len, items)) + 2))
    lines = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
    return textwrap.indent(",\n".join(lines), indent)
