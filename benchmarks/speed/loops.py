"""Runs and gradients of the time loop. Compiling is left out on both sides."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import torchident as ti
from benchmarks.peers import networks
from benchmarks.processes import timed
from benchmarks.speed.comparison import Bench, Comparison, agree, each
from examples.extend.minimal_gated import MinimalGated
from torchident.arrays import Array
from torchident.layers.base import assign
from torchident.scan.loop import flatten
from torchident.training.objective import Objective
from torchident.training.settings import Settings

_SAMPLES = 10_000


def population(bench: Bench) -> Comparison:
    model, (u, y) = _drawn(ti.models.RNN()), _signals(bench.size(_SAMPLES))
    objective = Objective(model, [ti.Data(u, y)], Settings(initial_state="zero"))
    members = np.random.default_rng(0).normal(objective.start, 0.1, (32, len(objective.start)))
    seconds, losses = timed(lambda: objective.losses(members), bench.repeats)
    jax = _jax(bench, "losses", members, (10, 10), u, y)
    check = agree("losses", losses, jax["values"])
    return each(len(u) * len(members), "ns a sample and member", seconds, jax["seconds"], check)


def simulate(bench: Bench) -> Comparison:
    model, (u, y) = _drawn(ti.models.RNN()), _signals(bench.size(_SAMPLES))
    seconds, run = timed(lambda: model.simulate(u, x0=np.zeros(4)), bench.repeats)
    jax = _jax(bench, "simulate", flatten(_parameters(model)), (10, 10), u, y)
    return each(len(u), "ns a sample", seconds, jax["seconds"], agree("runs", run, jax["values"]))


def gradient(bench: Bench, units: int = 10, windows: int | None = None) -> Comparison:
    model = _drawn(ti.models.RNN(hidden=(units, units)))
    u, y = _signals(windows, bench.size(200)) if windows else _signals(bench.size(_SAMPLES))
    seconds, slopes = timed(_gradient_job(model, model, u, y), bench.repeats)
    jax = _jax(bench, "gradient", flatten(_parameters(model)), (units, units), u, y)
    check = agree("gradients", flatten(slopes), jax["values"])
    return each(u.size, "ns a sample", seconds, jax["seconds"], check)


def wiener_hammerstein(bench: Bench) -> Comparison:
    model: Any = _drawn(ti.models.WienerHammerstein(8, 8, nonlinearity="mlp", units=10))
    model.map.readout.data[0, :2] = 0  # dynoNet's network has no linear part
    assign(model.offset, 0.0)
    u, y = _signals(bench.size(100_000))
    seconds, slopes = timed(_gradient_job(model, model, u, y), bench.repeats)
    fractions = [f.transfer_function() for f in (model.in_filter, model.out_filter.branches[0])]
    dynonet = bench.peer(
        networks.wiener_hammerstein,
        filters=[row for b, a in fractions for row in (a[1:], b)],
        inner=torch.cat([model.map.gain, model.map.bias]).detach(),
        readout=model.map.readout.detach()[0, 2:],
        u=u,
        y=y,
        repeats=bench.repeats,
    )
    by = dict(zip(_parameters(model), slopes, strict=True))
    check = agree("gradients", flatten([by[model.map.gain], by[model.map.bias]]), dynonet["values"])
    return each(len(u), "ns a sample", seconds, dynonet["seconds"], check)


def own_step(bench: Bench, backward: bool) -> Comparison:
    model, (u, y) = _drawn(MinimalGated()), _signals(bench.size(_SAMPLES))

    def plain(u: Tensor) -> Tensor:
        x, outputs = u.new_zeros(model.n_states), []
        for now in u:
            x, output = model.step(x, now)
            outputs.append(output)
        return torch.stack(outputs)

    if backward:
        (ours, slopes), (theirs, expected) = (
            timed(_gradient_job(model, run, u, y), bench.repeats) for run in (model, plain)
        )
        check = agree("gradients", flatten(slopes), flatten(expected))
    else:
        ours, outputs = timed(lambda: model.simulate(u, x0=np.zeros(4)), bench.repeats)
        with torch.no_grad():
            theirs, expected = timed(lambda: plain(torch.tensor(u)[:, None]), bench.repeats)
        check = agree("runs", outputs, expected.numpy())
    return each(len(u), "ns a sample", ours, theirs, check)


def _drawn(model: Any) -> Any:
    rng = np.random.default_rng(1)
    for parameter in model.parameters():
        assign(parameter, rng.normal(0, 0.3, parameter.shape))
    return model


def _parameters(model: ti.Model) -> list[Tensor]:
    return [parameter for parameter in model.parameters() if parameter.numel()]


def _signals(*shape: int) -> Array:
    return np.random.default_rng(2).standard_normal((2, *shape))


def _gradient_job(
    model: ti.Model, run: Callable[[Tensor], Tensor], u: Array, y: Array
) -> Callable[[], Sequence[Tensor]]:
    inputs, target = torch.tensor(u)[..., None], torch.tensor(y)[..., None]
    parameters = _parameters(model)
    return lambda: torch.autograd.grad((run(inputs) - target).square().mean(), parameters)


def _jax(bench: Bench, job: str, theta: Array, hidden: Sequence[int], u: Array, y: Array) -> Any:
    return bench.peer(
        networks.rnn, job=job, theta=theta, hidden=hidden, u=u, y=y, repeats=bench.repeats
    )
