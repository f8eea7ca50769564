"""How each peer identifies a model, after the pattern of its own examples.

A recipe takes standardised training signals, (time, channel) each, and returns a simulator. That
takes a test record's inputs and its warm-up outputs alone.
"""

import contextlib
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.processes import Values

Array = np.ndarray
Simulator = Callable[[Array, Array], Array]
_ROWS = 20_000  # that FROLS is given, since it holds several copies of all candidates' values


def dynonet(
    u: Array, y: Array, iterations: int, order: int, channels: int, integrator: bool = False
) -> Simulator:
    """A filter, a network, and a second filter or an integrator, by Adam and then L-BFGS.

    It starts from rest.
    """
    import torch
    from dynonet.lti import MimoLinearDynamicalOperator as Filter
    from dynonet.static import MimoStaticNonLinearity as Map

    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    first = Filter(u.shape[1], channels, n_b=order, n_a=order, n_k=1)
    if integrator:
        net = torch.nn.Sequential(first, Map(channels, y.shape[1], n_hidden=20))
    else:
        second = Filter(channels, y.shape[1], n_b=order, n_a=order)
        net = torch.nn.Sequential(first, Map(channels, channels, n_hidden=10), second)
    pace = float(np.diff(y, axis=0).std())

    def run(u: Array, y_init: Array) -> Any:
        out = net(torch.tensor(u[None]))[0]
        if not integrator:
            return out
        out = pace * out.cumsum(0)
        return out - out[len(y_init) - 1] + torch.tensor(y_init[-1])

    target, kept = torch.tensor(y), {}
    losses: list[float] = []

    def closure() -> Any:
        net.zero_grad()
        loss = (run(u, y[:1]) - target)[len(y) // 100 :].square().mean()
        if not loss < 1e6:
            raise OverflowError
        if loss.item() < min(losses, default=np.inf):
            kept.update({name: x.clone() for name, x in net.state_dict().items()})
        losses.append(loss.item())
        loss.backward()
        return loss

    adam = torch.optim.Adam(net.parameters(), 1e-3)
    with contextlib.suppress(OverflowError):
        for _ in range(iterations // 4):
            adam.step(closure)
    for _ in range(20):  # a line search that meets an unstable filter begins again at the best
        if (left := iterations - len(losses)) <= 0:
            break
        net.load_state_dict(kept)
        lbfgs = torch.optim.LBFGS(net.parameters(), 1, left, left, 0, 0, 50, "strong_wolfe")
        with contextlib.suppress(OverflowError):
            lbfgs.step(closure)
    net.load_state_dict(kept)
    return lambda u, y_init: run(u, y_init).detach().numpy()


def jax_sysid(
    u: Array, y: Array, iterations: int, order: int, hidden: int, samples: int | None = None
) -> Simulator:
    """A linear state-space model with a network beside each equation, by Adam and then L-BFGS."""
    import jax
    from jax_sysid.models import Model

    jax.config.update("jax_enable_x64", True)
    u, y = u[:samples], y[:samples]  # for a long record, more iterations pay better than more data
    rng, n, m, p = np.random.default_rng(0), order, u.shape[1], y.shape[1]

    def equation(x: Any, weights: Any) -> Any:
        linear, inner, bias, outer, offset = weights
        return linear @ x + outer @ jax.nn.sigmoid(inner @ x + bias) + offset

    def drawn(linear: Array) -> list[Array]:
        inner = rng.normal(0, 0.3, (hidden, linear.shape[1]))
        outer = rng.normal(0, 0.1, (len(linear), hidden))
        return [linear, inner, np.zeros(hidden), outer, np.zeros(len(linear))]

    model = Model(
        n,
        p,
        m,
        state_fcn=jax.jit(lambda x, u, params: equation(jax.numpy.hstack([x, u]), params[:5])),
        output_fcn=jax.jit(lambda x, u, params: equation(x, params[5:])),
    )
    dynamics = np.c_[0.5 * np.eye(n), rng.normal(0, 0.1, (n, m))]
    model.init(params=drawn(dynamics) + drawn(rng.normal(0, 0.1, (p, n))))
    model.loss(rho_x0=0.1 / len(y), rho_th=0.1 / len(y))
    model.optimization(adam_eta=0.01, adam_epochs=iterations // 4, lbfgs_epochs=iterations)
    model.fit(y, u)

    def simulate(u: Array, y_init: Array) -> Array:
        x0 = model.learn_x0(u[: len(y_init)], y_init, verbosity=False, LBFGS_refinement=True)
        return np.asarray(model.predict(x0, u)[0])

    return simulate


def sysidentpy(u: Array, y: Array, lags: int, degree: int, terms: int) -> Simulator:
    """A polynomial NARX model by FROLS for each output, since it takes one at a time."""
    models = [frols(u[:_ROWS], x[:_ROWS, None], lags, lags, degree, terms) for x in y.T]

    def simulate(u: Array, y_init: Array) -> Array:
        skipped = len(y_init) - lags
        runs = [
            model.predict(X=u[skipped:], y=y_init[skipped:, [i]]) for i, model in enumerate(models)
        ]
        return np.r_[y_init[:skipped], np.hstack(runs)]

    return simulate


def frols(u: Array, y: Array, na: int, nb: int, degree: int, terms: int) -> Any:
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    model = FROLS(
        ylag=max(na, 1),
        xlag=nb if u.shape[1] == 1 else [[*range(1, nb + 1)]] * u.shape[1],
        model_type="NARMAX" if na else "NFIR",
        order_selection=False,
        n_terms=terms,
        estimator=LeastSquares(),
        basis_function=Polynomial(degree),
    )
    model.fit(X=u, y=y)
    return model


RECIPES: dict[str, tuple[Callable[..., Simulator], str]] = {
    "dynoNet": (dynonet, "dynonet.lti"),
    "jax-sysid": (jax_sysid, "jax_sysid.models"),
    "SysIdentPy": (sysidentpy, "sysidentpy.model_structure_selection"),
}


def identify(peer: str, u: Array, y: Array, y_init: Array, **given: Any) -> Values:
    """The `seconds` of a fit, with compiling and without imports, and the free run `test_K` for
    each input of that name. `y_init` is (test, warm-up, output). The rest are recipe's options."""
    tests = [given.pop(f"test_{k}") for k in range(len(y_init))]
    recipe, module = RECIPES[peer]
    import_module(module)
    u_mean, u_spread, y_mean, y_spread = u.mean(0), u.std(0), y.mean(0), y.std(0)
    began = time.perf_counter()
    simulate = recipe((u - u_mean) / u_spread, (y - y_mean) / y_spread, **given)
    results: Values = {"seconds": time.perf_counter() - began}
    for k, (inputs, first) in enumerate(zip(tests, y_init, strict=True)):
        run = simulate((inputs - u_mean) / u_spread, (first - y_mean) / y_spread)
        results[f"test_{k}"] = y_mean + y_spread * run
    return results
