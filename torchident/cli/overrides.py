"""From what users type to overrides that Hydra accepts."""

import re
from collections.abc import Sequence
from pathlib import Path

_OPTION = re.compile(r"(model|algo|data|fit|trainer)\.[\w.]+")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"\s*(?:{_QUOTED})\s*(?=,|$)|(?:\[[^]]*\]|\([^)]*\)|[^,])+")
_PATHS = {"data.path", "data.test_path"}
_NAMES = {"data.inputs", "data.outputs", "data.time", "data.sheet", "data.decimal"}


def to_hydra(arguments: Sequence[str], sweeping: bool) -> list[str]:
    """Options live in Python signatures and not in the YAML, so Hydra must be told to add them.
    File and column names are quoted, since its grammar refuses spaces, brackets and accents."""
    flags, overrides = [], []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key.startswith("-"):
            flags.append(argument)
            continue
        if (name := key.lstrip("+")) in _PATHS | _NAMES:
            whole = not sweeping or value == "," or (name in _PATHS and Path(value).exists())
            choices = [value] if whole else _items(value)
            value = ",".join(_value(choice, name in _PATHS) for choice in choices)
        overrides.append(f"{'++' if _OPTION.fullmatch(key) else ''}{key}={value}")
    return flags + overrides  # argparse wants the overrides side by side


def quoted(text: str) -> str:
    escaped = re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), text)
    return "'" + escaped.replace("${", "\\${") + "'"


def _value(text: str, is_path: bool) -> str:
    if text.startswith("[") and text.endswith("]"):
        return f"[{','.join(_scalar(item, is_path) for item in _items(text[1:-1]))}]"
    return _scalar(text, is_path)


def _scalar(text: str, is_path: bool) -> str:
    literal = "null" if is_path else r"null|-?\d+|true|false"
    return text if re.fullmatch(f"{literal}|{_QUOTED}", text, re.IGNORECASE) else quoted(text)


def _items(text: str) -> list[str]:
    """Cut at the commas that are outside quotes and brackets."""
    return [item.strip() for item in _ITEM.findall(text)]
