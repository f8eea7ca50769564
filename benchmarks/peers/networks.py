"""Runs and gradients in JAX and dynoNet, in float64. Each job gives `seconds` and `values`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.processes import Values, timed

Array = np.ndarray


def rnn(job: str, theta: Array, hidden: Array, u: Array, y: Array, repeats: int) -> Values:
    """A sigmoid network on two past outputs and two past inputs, from the zero state.

    theta holds each layer's weight, then its bias. Signals are (time,), or (window, time). The
    job is "simulate", "gradient" of the mean squared error, or "losses" of each row of theta.
    """
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    shapes = [s for m, n in pairwise([4, *hidden, 1]) for s in ((n, m), (n,))]
    parts = np.split(theta, np.cumsum([np.prod(shape) for shape in shapes])[:-1], axis=-1)
    weights = [x.reshape(*theta.shape[:-1], *s) for x, s in zip(parts, shapes, strict=True)]

    def simulate(weights: Any, u: Any) -> Any:
        def step(x: Any, now: Any) -> tuple[Any, Any]:
            z = x
            for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
                z = jax.nn.sigmoid(weight @ z + bias)
            output = (weights[-2] @ z + weights[-1])[0]
            return jnp.stack([output, x[0], now, x[2]]), output

        return jax.lax.scan(step, jnp.zeros(4), u)[1]

    def loss(weights: Any, u: Any, y: Any) -> Any:
        run = jax.vmap(simulate, (None, 0)) if u.ndim == 2 else simulate
        return jnp.mean((run(weights, u) - y) ** 2)

    jobs: dict[str, Callable[..., Any]] = {
        "simulate": lambda weights, u, y: [simulate(weights, u)],
        "gradient": jax.grad(loss),
        "losses": lambda weights, u, y: [jax.vmap(loss, (0, None, None))(weights, u, y)],
    }
    compiled, arguments = jax.jit(jobs[job]), jax.device_put((weights, u, y))
    seconds, results = timed(lambda: jax.block_until_ready(compiled(*arguments)), repeats)
    return {"seconds": seconds, "values": np.concatenate([np.ravel(x) for x in results])}


def wiener_hammerstein(
    filters: Array, inner: Array, readout: Array, u: Array, y: Array, repeats: int
) -> Values:
    """The whole gradient of the mean squared error. Its values are those by the tanh units' gains
    and biases, `inner`, which both sides store alike. `filters` has a and b of each in turn."""
    import torch
    from dynonet.lti import SisoLinearDynamicalOperator as Filter
    from dynonet.static import SisoStaticNonLinearity as Map

    order = filters.shape[1]
    first, static, second = Filter(order, order, 1), Map(len(readout)), Filter(order, order)
    net = torch.nn.Sequential(first, static, second).double()
    hidden, last = static.net[0], static.net[2]
    tensors = [first.a_coeff, first.b_coeff, second.a_coeff, second.b_coeff]
    tensors += [hidden.weight, hidden.bias, last.weight, last.bias]
    for tensor, values in zip(tensors, [*filters, *inner, readout, np.zeros(1)], strict=True):
        tensor.data = torch.tensor(values).reshape(tensor.shape)
    inputs, target = torch.tensor(u)[None, :, None], torch.tensor(y)[None, :, None]
    seconds, gradient = timed(
        lambda: torch.autograd.grad((net(inputs) - target).square().mean(), tensors), repeats
    )
    return {"seconds": seconds, "values": np.concatenate([x.ravel() for x in gradient[4:6]])}
