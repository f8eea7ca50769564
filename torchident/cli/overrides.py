"""From what users type to overrides that Hydra accepts."""

import re
from collections.abc import Sequence

_OPTION = re.compile(r"(model|algo|data|fit)\.[\w.]+")
_TEXT_KEYS = {
    "data.path",
    "data.test_path",
    "data.inputs",
    "data.outputs",
    "data.time",
    "data.sheet",
    "data.decimal",
    "resume",
    "hydra.run.dir",
    "hydra.sweep.dir",
}


def to_hydra(arguments: Sequence[str]) -> list[str]:
    """Options live in Python signatures and not in the YAML, so Hydra must be told to add them.
    File and column names are quoted, since its grammar refuses spaces, brackets and accents."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    flags, overrides = [], []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key.startswith("-"):
            flags.append(argument)
            continue
        if key in _TEXT_KEYS:
            value = _quoted(value, sweeping and key.startswith("data."))
        overrides.append(f"{'++' if _OPTION.fullmatch(key) else ''}{key}={value}")
    return flags + overrides  # argparse wants the overrides side by side


def _quoted(value: str, sweeping: bool) -> str:
    if value.startswith("[") and value.endswith("]") and not sweeping:
        if value[1:2] in "'\"":
            return value
        return f"[{','.join(_quoted(item.strip(), False) for item in value[1:-1].split(','))}]"
    if re.fullmatch(r"-?\d+|true|false|null|'.*'|\".*\"", value, re.IGNORECASE):
        return value
    if sweeping:
        lists = value.startswith("[")
        parts = re.split(r"(?<=\]),(?=\[)", value) if lists else value.split(",")
        return ",".join(_quoted(part, False) for part in parts)
    escaped = re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), value)
    return "'" + escaped.replace("${", "\\${") + "'"
