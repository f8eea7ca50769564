"""Equilibria, and the exact derivatives of a step at an operating point."""

from typing import Any, NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.errors import InputError
from torchident.export.step import Step
from torchident.scan.derivatives import pull_back
from torchident.scan.graph import ZERO, Node

_SETTLING = (64, 512, 4096)  # samples, tried in turn
_ITERATIONS, _HALVINGS = 50, 30


class Linear(NamedTuple):
    """dx_next = A dx + B du and dy = C dx + D du, about the state x (measured from rest), the
    input u and the output y."""

    A: Array
    B: Array
    C: Array
    D: Array
    x: Array
    u: Array
    y: Array


def linear_model(step: Step, u: Any = None, x: Any = None) -> Linear:
    """At the input u (by default the one at rest), and at the state x or else u's equilibrium."""
    model, n, jacobian = step.model, step.model.n_states, _Jacobian(step)
    u = _vector("u", model.calibration.u_rest if u is None else u, model.n_inputs, "inputs")
    x = _equilibrium(step, jacobian, u) if x is None else step.rest + _vector("x", x, n, "states")
    j, y = jacobian(x, u), step.program(x, u)[n:]
    if not (np.isfinite(j).all() and np.isfinite(y).all()):
        raise InputError(
            f"the model has no finite derivative at u = {u.tolist()} and this state: "
            "choose another operating point"
        )
    return Linear(j[:n, :n], j[:n, n:], j[n:, :n], j[n:, n:], x - step.rest, u, y)


def _vector(name: str, given: Any, count: int, things: str) -> Array:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, not {given!r}") from None
    if values.shape != (count,):
        raise InputError(f"{name} has shape {values.shape}, but the model has {count} {things}")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, not {values.tolist()}")
    return values


class _Jacobian:
    """Of (x_next, y) by (x, u)."""

    def __init__(self, step: Step) -> None:
        graph, program = step.cell.graph.copy(), step.program
        # `detach` hides a path from training, but the signals still take it.
        graph.nodes = [Node("add", (*n.args, ZERO)) if n.op == "detach" else n for n in graph.nodes]
        columns = {node: column for column, node in enumerate(program.x + program.u)}
        entries = {
            row * len(columns) + columns[leaf]: derivative
            for row, result in enumerate(program.results)
            for leaf, derivative in pull_back(graph, [(result, graph.lift(1))], per_sample=True)[
                0
            ].items()
            if leaf in columns
        }
        self._shape, self._places = (len(program.results), len(columns)), list(entries)
        self._program = step.program_for(graph, list(entries.values()))

    def __call__(self, x: Array, u: Array) -> Array:
        matrix = np.zeros(self._shape)
        matrix.flat[self._places] = self._program(x, u)
        return matrix


def _equilibrium(step: Step, jacobian: _Jacobian, u: Array) -> Array:
    """The one that the model approaches from rest, or else one near rest, stable or not."""
    n = len(step.rest)
    with np.errstate(all="ignore"):
        for start in (_settled(step, u), step.rest) if n else ():
            x = _newton(step, jacobian, start, u)
            terms = np.nan_to_num(np.abs(jacobian(x, u)[:n]), posinf=0) @ np.abs(np.r_[x, u])
            drift = np.abs(step.program(x, u)[:n] - x)
            if np.isfinite(terms).all() and (drift <= 1e-12 * (np.abs(x) + terms) + 1e-13).all():
                return x
    if n:
        raise InputError(
            f"found no equilibrium for u = {u.tolist()}, as with an integrator that drifts: "
            "give a state as well, or another input"
        )
    return step.rest


def _settled(step: Step, u: Array) -> Array:
    x, loops, scaled = step.rest, step.loops, step.model.calibration.scale_u(u)
    for length in _SETTLING:
        x, before = (
            loops.cell.simulate(loops.p, x[None], np.tile(scaled, (1, length, 1))).final[0],
            x,
        )
        if np.allclose(x, before, rtol=1e-6, atol=0):
            break
    return x


def _newton(step: Step, jacobian: _Jacobian, x: Array, u: Array) -> Array:
    from scipy.linalg import matrix_balance, pinv

    n = len(x)

    def drift(x: Array) -> Array:
        return step.program(x, u)[:n] - x

    for _ in range(_ITERATIONS):
        slope, error = jacobian(x, u)[:n, :n] - np.eye(n), drift(x)
        if not (np.isfinite(slope).all() and np.isfinite(error).all()):
            break
        # Balancing evens out the states' units. The cut-off leaves integrators where they are.
        balanced, (units, _) = matrix_balance(slope, permute=False, separate=True)
        move = units * (pinv(balanced, atol=1e-12) @ (error / units))
        size = np.linalg.norm(error / units)
        trials = (x - move / 2**halvings for halvings in range(_HALVINGS))
        better = next((z for z in trials if np.linalg.norm(drift(z) / units) < size), None)
        if better is None:
            break
        x = better
    return x
