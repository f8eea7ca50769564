"""From a composed config to one fit."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from torchident.cli import stored
from torchident.data.dataset import Dataset
from torchident.errors import InputError, require_count
from torchident.training.algorithms import resolve
from torchident.training.folder import CONFIG, claim
from torchident.training.resuming import resumable
from torchident.training.settings import Settings, defaults_of, require_known

if TYPE_CHECKING:
    from torchident.training.result import Result

_ANY_MODELS_EXAMPLE = {"data": {"_target_": "torchident.data.plants.pendulum"}}
_SUPPLIED = ("data", "seed", "test", "truth", "folder", "resume", "callbacks", "trainer")


@dataclass
class Job:
    """`subject` is the model, or a search for one. `config` has the defaults filled in."""

    dataset: Dataset
    subject: Any
    options: dict[str, Any]
    config: dict[str, Any]

    def run(self, folder: Path, resume: bool, progress: bool) -> "Result":
        with claim(folder, resume) as run:
            if not (folder / CONFIG).exists():  # before Lightning's import, which takes seconds
                stored.write(folder, self.config)
            from torchident.training.fitting import fit
            from torchident.training.progress import Progress, searching

            dataset, config = self.dataset, self.config
            given: dict[str, Any] = self.options | {
                "seed": config["seed"],
                "test": dataset.test,
                "truth": dataset.truth,
                "folder": run,
                "callbacks": [Progress()] * progress,
                "trainer": config["trainer"],
            }
            if inspect.isfunction(self.subject):
                with searching(progress):
                    return resumable(self.subject)(dataset.train, **given | {"callbacks": []})
            return fit(self.subject, dataset.train, **given)


def assemble(config: dict[str, Any], places: Sequence[Path] = ()) -> Job:
    """`places` are where the user's own modules may lie."""
    require_known(config, ("model", "algo", "data", "fit", "trainer", "seed"), "the config")
    model, data, algo, options = (
        dict(config.get(group) or {}) for group in ("model", "data", "algo", "fit")
    )
    require_known(options, ["validation", *defaults_of(Settings)], "fit")
    if clashing := [name for name in (*_SUPPLIED, "model", "algo") if name in algo]:
        raise InputError(f"algo has no option {clashing[0]!r}")
    example = model.pop("example", _ANY_MODELS_EXAMPLE)
    if "_target_" not in data:
        if "path" in data:
            raise InputError("data.path needs data=file")
        data, model = example["data"] | data, example.get("model", {}) | model
    load = _locate(data, "data", places)
    data |= _arguments(data, defaults_of(load), "data")
    dataset = load(**_options(data))

    target = _locate(model, "model", places)
    taken, options = defaults_of(target), {"warmup": dataset.warmup} | options
    if inspect.isfunction(target) and list(taken)[:1] == ["data"]:
        if algo:
            raise InputError("this model is a search, which chooses the algorithm: leave algo out")
        own = {name: value for name, value in taken.items() if name not in _SUPPLIED}
        shared = {name: options.pop(name) for name in own if name in options}
        model |= _arguments(shared | model, own, "model")
        subject, passed = target, options | _options(model)
    else:
        first = dataset.train[0]
        channels = {"n_inputs": len(first.inputs), "n_outputs": len(first.outputs)}
        model = {name: count for name, count in channels.items() if name in taken} | model
        model |= _arguments(model, taken, "model")
        with torch.random.fork_rng(devices=[]):  # torch's layers draw their first weights
            torch.default_generator.manual_seed(require_count("seed", config["seed"], 0, 2**63))
            subject = target(**_options(model))
        chosen: Any = _locate(algo, "algo", places) if "_target_" in algo else algo.get("name")
        name, algorithm = resolve(chosen, subject)
        algo = ({} if "_target_" in algo else {"name": name}) | algorithm.options() | algo
        options = defaults_of(Settings) | options
        passed = options | {k: v for k, v in _options(algo).items() if k != "name"}
        passed["algo"] = chosen
    resolved = {"model": model, "algo": algo, "data": stored.anchored(data), "fit": options}
    return Job(dataset, subject, passed, config | resolved)


def _locate(node: dict[str, Any], group: str, places: Sequence[Path]) -> Callable[..., Any]:
    if "_target_" not in node:
        raise InputError(f"the config of {group} needs _target_: module.Name")
    path = str(node["_target_"])
    home, _, name = path.rpartition(".")
    if not path.startswith("torchident."):
        sys.path += [str(place) for place in places if str(place) not in sys.path]
    try:
        module = import_module(home) if home and not home.startswith(".") else None
    except ModuleNotFoundError as error:
        if not f"{home}.".startswith(f"{error.name}."):
            raise  # the user's module is there, and an import of its own fails
        searched = ", ".join(map(str, places))
        raise InputError(f"cannot import {path}: there is no {error.name} in {searched}") from error
    if not callable(target := getattr(module, name, None)):
        raise InputError(f"{group}._target_ must be module.Name, but {path} is not one")
    return target


def _options(node: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in node.items() if name != "_target_"}


def _arguments(node: dict[str, Any], defaults: dict[str, Any], group: str) -> dict[str, Any]:
    """The node's options, checked against a signature's and completed by its defaults."""
    given = _options(node)
    require_known(given, defaults, group)
    for name, default in defaults.items():
        if default is inspect.Parameter.empty and name not in given:
            raise InputError(f"{group}.{name} must be given")
    return defaults | given
