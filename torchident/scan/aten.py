"""What each of torch's operations means on arrays of scalar nodes."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from torchident.scan.graph import Scalar

# These only move elements, so running them on a tensor of node numbers traces them, with the
# aliasing of views and in-place writes included.
MOVES = frozenset(
    """alias as_strided cat clone constant_pad_nd copy diag_embed diagonal embedding expand flip
    gather index index_copy index_put index_select lift_fresh narrow permute repeat roll select
    select_scatter slice slice_scatter split split_with_sizes squeeze stack t transpose
    tril triu unbind unfold unsafe_split unsqueeze view _reshape_alias _unsafe_view""".split()  # noqa: SIM905
)
# These look at the shape of their argument alone.
FACTORIES = frozenset(
    """empty_like full_like new_empty new_full new_ones new_zeros ones_like
    zeros_like""".split()  # noqa: SIM905
)


def _clamp(x: Scalar, low: Any = None, high: Any = None) -> Scalar:
    x = x if low is None else (x < low).where(low, x)
    return x if high is None else (x > high).where(high, x)


def _minimum(a: Scalar, b: Scalar) -> Scalar:
    return -(-a).apply("maximum", -b)


def _divide(a: Scalar, b: Scalar, rounding_mode: str | None = None) -> Scalar:
    return (a / b).apply(rounding_mode) if rounding_mode else a / b


def _softplus(x: Scalar, beta: Any = 1.0, threshold: Any = 20.0) -> Scalar:
    linear = x * beta > threshold
    return linear.where(x, linear.where(0, x * beta).apply("exp").apply("log1p") / beta)


def _elu(x: Scalar, alpha: Any = 1.0, scale: Any = 1.0, input_scale: Any = 1.0) -> Scalar:
    negative = ((x > 0).where(0, x) * input_scale).apply("expm1") * alpha
    return (x > 0).where(x, negative) * scale


def _gelu(x: Scalar, approximate: str = "none") -> Scalar:
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).apply("tanh"))
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).apply("erf"))


def _primitive(op: str) -> Callable[..., Scalar]:
    return lambda x, *others: x.apply(op, *others)


_PRIMITIVES = """abs acos acosh asin asinh atan atan2 atanh ceil cos cosh detach eq erf exp expm1
    floor le log log1p lt maximum sigmoid sin sinh sqrt tan tanh trunc"""

ELEMENTWISE: dict[str, Callable[..., Scalar]] = {
    **{op: _primitive(op) for op in _PRIMITIVES.split()},
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "floor_divide": lambda a, b: _divide(a, b, "floor"),
    "remainder": lambda a, b: a - b * _divide(a, b, "floor"),
    "fmod": lambda a, b: a - b * _divide(a, b, "trunc"),
    "neg": lambda x: -x,
    "pow": lambda a, b: a**b,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / x**0.5,
    "hypot": lambda a, b: (a * a + b * b) ** 0.5,
    "exp2": lambda x: (x * math.log(2)).apply("exp"),
    "log2": lambda x: x.apply("log") / math.log(2),
    "log10": lambda x: x.apply("log") / math.log(10),
    "round": _primitive("rint"),
    "sign": Scalar.sign,
    "sgn": Scalar.sign,
    "minimum": _minimum,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "hardtanh": lambda x, low=-1, high=1: (x <= low).where(low, (x >= high).where(high, x)),
    "relu": lambda x: (x <= 0).where(0, x),
    "leaky_relu": lambda x, slope=0.01: (x > 0).where(x, x * slope),
    "_prelu_kernel": lambda x, slope: (x > 0).where(x, x * slope),
    "softplus": _softplus,
    "elu": _elu,
    "gelu": _gelu,
    "silu": lambda x: x * x.apply("sigmoid"),
    "lerp": lambda a, b, weight: a + weight * (b - a),
    "where": Scalar.where,
    "masked_fill": lambda x, mask, value: mask.where(value, x),
    "fill": lambda x, value: value,
    "zero": lambda x: x * 0,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "ne": lambda a, b: 1 - a.equals(b),
    "isnan": lambda x: 1 - x.equals(x),
    "logical_not": lambda x: x.equals(0),
    "logical_and": lambda a, b: a.where(b.where(1, 0), 0),
    "logical_or": lambda a, b: a.where(1, b.where(1, 0)),
    "logical_xor": lambda a, b: a.where(b.equals(0), b.where(1, 0)),
}


def _extreme(values: list[Scalar], sign: int) -> tuple[Scalar, Scalar]:
    """The first largest (sign 1) or smallest (-1) value and its place. A NaN wins."""
    best, place = values[0], values[0].graph.lift(0)
    for index, value in enumerate(values[1:], start=1):
        holds = value <= best if sign > 0 else value >= best
        holds = best.equals(best).where(holds, 1)
        best, place = holds.where(best, value), holds.where(place, index)
    return best, place


def _total(values: list[Scalar]) -> Scalar:
    return values[0].graph.total(values)


def _softmax(values: list[Scalar]) -> list[Scalar]:
    peak = _extreme(values, 1)[0].apply("detach")
    weights = [(value - peak).apply("exp") for value in values]
    share = 1 / _total(weights)
    return [weight * share for weight in weights]


def _norm(values: list[Scalar], order: float) -> Scalar:
    if order in (0, -math.inf):
        raise NotImplementedError
    if order == math.inf:
        return REDUCTIONS["amax"]([value.apply("abs") for value in values])
    total = _total([value.apply("abs") ** order for value in values])
    return total.equals(0).where(0, total.equals(0).where(1, total) ** (1 / order))


REDUCTIONS: dict[str, Callable[[list[Scalar]], Scalar]] = {
    "sum": _total,
    "mean": lambda values: _total(values) / len(values),
    "prod": lambda values: reduce(Scalar.__mul__, values),
    "amax": lambda values: reduce(_primitive("maximum"), values),
    "amin": lambda values: reduce(_minimum, values),
    "max": lambda values: _extreme(values, 1)[0],
    "min": lambda values: _extreme(values, -1)[0],
    "argmax": lambda values: _extreme(values, 1)[1],
    "argmin": lambda values: _extreme(values, -1)[1],
    "any": lambda values: reduce(ELEMENTWISE["logical_or"], values, values[0] * 0),
    "all": lambda values: reduce(ELEMENTWISE["logical_and"], values, values[0] ** 0),
}
RUNNING: dict[str, Callable[[list[Scalar]], Any]] = {
    "cumsum": lambda values: np.cumsum(np.array(values)),
    "cumprod": lambda values: np.cumprod(np.array(values)),
    "_softmax": _softmax,
}
_SPREADS = ("var", "var_mean", "std")


def along_axes(name: str, x: np.ndarray, options: dict[str, Any]) -> list[np.ndarray]:
    """The results of a reduction or a running operation, their axes of length one left out."""
    if options.keys() - {
        "self",
        "dim",
        "keepdim",
        "dtype",
        "ord",
        "correction",
        "unbiased",
        "half_to_float",
    }:
        raise NotImplementedError
    dim = options.get("dim")
    x = np.atleast_1d(x)
    axes = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    rows = moved.reshape(-1, math.prod(x.shape[axis] for axis in axes)).tolist()
    if name in RUNNING:
        result = np.array([RUNNING[name](row) for row in rows]).reshape(moved.shape)
        return [np.moveaxis(result, -1, axes[0])]
    if name == "linalg_vector_norm":
        return [np.array([_norm(row, options.get("ord", 2)) for row in rows])]
    if name in _SPREADS:
        means = np.array([REDUCTIONS["mean"](row) for row in rows])
        squares = np.array(
            [_total([(v - m) ** 2 for v in row]) for row, m in zip(rows, means, strict=True)]
        )
        correction = options.get("correction", options.get("unbiased"))
        variances = squares / (len(rows[0]) - (1 if correction is None else correction))
        return [variances**0.5 if name == "std" else variances, means]
    names = [name, f"arg{name}"] if name in ("max", "min") and dim is not None else [name]
    return [np.array([REDUCTIONS[each](row) for row in rows]) for each in names]


ALONG_AXES = frozenset([*REDUCTIONS, *RUNNING, *_SPREADS, "linalg_vector_norm"])
