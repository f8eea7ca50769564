"""The graph's operations in those ONNX operators that onnxruntime runs in double precision."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np


class Builder(Protocol):
    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value: ...


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    return lambda a, b: a.builder.node(name, *((b, a) if reflected else (a, b)))


class Value:
    """A tensor of an ONNX graph, with the arithmetic that adds further nodes."""

    __array_ufunc__ = None  # so that array * value comes here

    def __init__(self, builder: Builder, name: str) -> None:
        self.builder, self.name = builder, name

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Value:
        return self.builder.node(operator, self, *others, **attributes)

    def where(self, then: Any, otherwise: Any) -> Value:
        return self.apply("Where", then, otherwise)

    def __abs__(self) -> Value:
        return self.apply("Abs")

    def __neg__(self) -> Value:
        return self.apply("Neg")

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __le__, __gt__ = _operator("Less"), _operator("LessOrEqual"), _operator("Greater")
    equals = _operator("Equal")


def _sqrt(x: Value) -> Value:
    return x.apply("Sqrt")


def _expm1(x: Value) -> Value:
    t = (x * 0.5).apply("Tanh")
    return (abs(x) < 1).where(2 * t / (1 - t), x.apply("Exp") - 1)


def _log1p(x: Value) -> Value:
    """The factor x / ((1 + x) - 1) undoes the rounding of 1 + x."""
    w = 1 + x
    log = w.apply("Log")
    return (x > 1).where(log, w.equals(1).where(x, log * (x / (w - 1))))


def _cosh(x: Value) -> Value:
    root = (abs(x) * 0.5).apply("Exp")  # exp(x) itself overflows before cosh(x) does
    return 0.5 * root * root + 0.5 / root / root


def _asinh(x: Value) -> Value:
    a = abs(x)
    near = _log1p(a + a * a / (1 + _sqrt(1 + a * a)))
    size = (a > 1e8).where(a.apply("Log") + math.log(2), near)
    return (x < 0).where(-size, size)


def _atan(x: Value) -> Value:
    """A guess within 0.005, then two steps y += tan(atan(z) - y), each cubing the error."""
    steep = abs(x) > 1
    z = steep.where(1 / x, x)
    y = z / (1 + 0.28 * z * z)
    for _ in range(2):
        sin, cos = y.apply("Sin"), y.apply("Cos")
        y = y + (z * cos - sin) / (cos + z * sin)
    return steep.where((x > 0).where(math.pi / 2, -math.pi / 2) - y, y)


def _atan2(a: Value, b: Value) -> Value:
    angle = _atan(abs(a).equals(abs(b)).where(a.equals(0).where(0, 1), abs(a / b)))
    angle = (b + 1 / b < 0).where(math.pi - angle, angle)  # 1 / b shows the sign of a zero
    return (a + 1 / a < 0).where(-angle, angle)


def _erf(x: Value) -> Value:
    """Gauss-Legendre quadrature of its integral. Past 6, erf is 1 in double precision."""
    points, weights = (half[24:] for half in np.polynomial.legendre.leggauss(48))
    last = np.array([-1])
    terms = ((x * x).apply("Unsqueeze", last) * -(points**2)).apply("Exp")
    mean = (terms * (weights * 2 / math.sqrt(math.pi))).apply("ReduceSum", last, keepdims=0)
    return (abs(x) > 6).where(x.apply("Sign"), x * mean)


def _native(operator: str) -> Callable[..., Value]:
    return lambda x, *others: x.apply(operator, *others)


_NATIVE = "Abs Add Ceil Cos Div Exp Floor Log Mul Neg Pow Sin Sqrt Sub Tanh"

RULES: dict[str, Callable[..., Value]] = {
    **{operator.lower(): _native(operator) for operator in _NATIVE.split()},
    "rint": _native("Round"),
    "detach": lambda x: x,
    "lt": lambda a, b: (a < b).where(1, 0),
    "le": lambda a, b: (a <= b).where(1, 0),
    "eq": lambda a, b: a.equals(b).where(1, 0),
    "where": lambda test, a, b: test.equals(0).where(b, a),
    "maximum": lambda a, b: (a > b).where(a, a.equals(a).where(b, a)),
    "trunc": lambda x: (x < 0).where(x.apply("Ceil"), x.apply("Floor")),
    "sigmoid": lambda x: 1 / (1 + (-x).apply("Exp")),  # Sigmoid loses the digits of small results
    "expm1": _expm1,
    "log1p": _log1p,
    "sinh": lambda x: x.apply("Tanh") * _cosh(x),
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": lambda x: _log1p(x - 1 + _sqrt(x - 1) * _sqrt(x + 1)),
    "atanh": lambda x: 0.5 * (_log1p(x) - _log1p(-x)),
    "tan": lambda x: x.apply("Sin") / x.apply("Cos"),
    "asin": lambda x: _atan(x / _sqrt((1 - x) * (1 + x))),
    "acos": lambda x: 2 * _atan(_sqrt(1 - x) / _sqrt(1 + x)),
    "atan": _atan,
    "atan2": _atan2,
    "erf": _erf,
}
