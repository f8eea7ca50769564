"""A run's config.yaml, from which `resume=` rebuilds the run."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from torchident.errors import InputError
from torchident.files import write_atomically

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_PATHS = ("path", "test_path")


def anchored(data: dict[str, Any]) -> dict[str, Any]:
    """The data's options, with paths that hold in any working folder."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        return str(Path(path).absolute()) if isinstance(path, str) else path

    return {name: absolute(value) if name in _PATHS else value for name, value in data.items()}


def write(folder: Path, config: dict[str, Any]) -> None:
    """A default that YAML cannot hold, such as a class, stays in its signature."""
    groups = {
        group: {name: value for name, value in node.items() if _is_plain(value)}
        for group, node in config.items()
        if isinstance(node, dict)
    }
    text = yaml.safe_dump(config | groups, allow_unicode=True, sort_keys=False)
    write_atomically(folder / "config.yaml", text)


def read(folder: Path, composed: dict[str, Any], typed: Sequence[str]) -> dict[str, Any]:
    """The stored config. Of the keys that were `typed` into `composed`, the trainer's and the
    data's paths replace the stored values, and the others must agree with them."""
    file = folder / "config.yaml"
    if not file.is_file():
        raise InputError(f"cannot resume {folder}: it has no config.yaml")
    try:
        config = yaml.safe_load(file.read_bytes())
        config = {"seed": config["seed"]} | {
            group: dict(config[group]) for group in ("model", "algo", "data", "fit", "trainer")
        }
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged, or not the config of a run") from error
    config["trainer"] |= composed["trainer"]
    if "seed" in typed and composed["seed"] != config["seed"]:
        raise InputError(f"cannot resume {folder}: its seed was {config['seed']}")
    for group in ("model", "algo", "data", "fit"):
        node, kept = composed.get(group) or {}, config[group]
        for name, value in node.items():
            if name == "example" or not (group in typed or f"{group}.{name}" in typed):
                continue
            if group == "data" and name in _PATHS:
                kept[name] = value
            elif value != (before := kept.get(name, config["model"].get(name))):
                raise InputError(f"cannot resume {folder}: its {group}.{name} was {before}")
    if unnamed := [t for t in foreign_targets(config) if t not in foreign_targets(composed)]:
        raise InputError(
            f"{file} names code that is not torchident's; to run it, add {' '.join(unnamed)}"
        )
    return config


def foreign_targets(config: dict[str, Any]) -> list[str]:
    """As overrides, the targets that no shipped config names."""
    texts = "\n".join(file.read_text() for file in CONF.rglob("*.yaml"))
    shipped = [None, *re.findall(r"_target_: *([\w.]+)", texts)]
    return [
        f"{group}._target_={target}"
        for group in ("model", "algo", "data")
        if (target := (config.get(group) or {}).get("_target_")) not in shipped
    ]


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return value is None or type(value) in (bool, int, float, str)
