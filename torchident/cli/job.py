"""From a composed config to the objects of one fit."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from torchident.data.dataset import Dataset
from torchident.errors import InputError
from torchident.training.settings import defaults_of, require_known

_ANY_MODELS_EXAMPLE = {"data": {"_target_": "torchident.data.plants.pendulum"}}


@dataclass
class Job:
    """`target(**arguments)` is the model. `config` has every default filled in."""

    dataset: Dataset
    target: Callable[..., Any]
    arguments: dict[str, Any]
    algo: Any
    options: dict[str, Any]
    config: dict[str, Any]


def assemble(config: dict[str, Any]) -> Job:
    model, data, algo = (dict(config.get(group) or {}) for group in ("model", "data", "algo"))
    example, options = model.pop("example", _ANY_MODELS_EXAMPLE), dict(config["fit"])
    if "_target_" not in data:
        if "path" in data:
            raise InputError("data.path needs data=file")
        data, model = example["data"] | data, example.get("model", {}) | model
    load, data_options = _callable(data, "data")
    dataset = load(**data_options)

    first = dataset.train[0]
    channels = {"n_inputs": len(first.inputs), "n_outputs": len(first.outputs)}
    taken = defaults_of(_locate(model["_target_"]))
    target, arguments = _callable(
        {k: v for k, v in channels.items() if k in taken} | model, "model"
    )
    chosen = _locate(algo.pop("_target_")) if "_target_" in algo else algo.pop("name", None)
    options = {"warmup": dataset.warmup} | options | algo
    resolved = {"model": model | arguments, "data": data | data_options}
    return Job(dataset, target, arguments, chosen, options, config | resolved)


def _locate(path: str) -> Any:
    try:
        return get_object(path)
    except (ImportError, ValueError) as error:
        raise InputError(
            f"cannot import {path} from {Path.cwd()}: {error.__cause__ or error}"
        ) from error


def _callable(node: dict[str, Any], group: str) -> tuple[Any, dict[str, Any]]:
    """The node's target, and its arguments with the defaults of its signature."""
    target = _locate(node["_target_"])
    given, defaults = {k: v for k, v in node.items() if k != "_target_"}, defaults_of(target)
    require_known(given, defaults, group)
    for name, default in defaults.items():
        if default is inspect.Parameter.empty and name not in given:
            raise InputError(f"{group}.{name} must be given")
    return target, defaults | given
