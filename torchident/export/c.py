"""Export as C99 that needs math.h alone and allocates nothing."""

import re
import textwrap
from pathlib import Path

from torchident.errors import InputError, require_choice
from torchident.export.c_body import Body
from torchident.export.fractional import Approximation
from torchident.export.step import Destination, Step, require_free, write
from torchident.models.base import Model

_ON_THE_STACK = 512  # values; more lie in the state, whose place the caller chooses

_HEADER = """\
/* {about}
 */
#ifndef {NAME}_H
#define {NAME}_H

#ifdef __cplusplus
extern "C" {{
#endif

#define {NAME}_N_INPUTS {model.n_inputs}
#define {NAME}_N_OUTPUTS {model.n_outputs}
#define {NAME}_N_STATES {model.n_states}
#define {NAME}_DT {dt!r} /* the time between steps */

extern const char *const {name}_input_names[{NAME}_N_INPUTS];
extern const char *const {name}_output_names[{NAME}_N_OUTPUTS];

typedef struct {{
{members}
}} {name}_state;

/* Put the model at rest. */
void {name}_init({name}_state *state);

/* Write the outputs y at this sample for its inputs u, and move on to the next. */
void {name}_step({name}_state *state, const {real} *u, {real} *y);

#ifdef __cplusplus
}}
#endif

#endif
"""
_SOURCE = """\
/* Written by torchident. The header describes the model. */
#include "{header}"

#include <math.h>

const char *const {name}_input_names[{NAME}_N_INPUTS] = {{{inputs}}};
const char *const {name}_output_names[{NAME}_N_OUTPUTS] = {{{outputs}}};

{definitions}void {name}_init({name}_state *state)
{{
{init}
}}

void {name}_step({name}_state *state, const {real} *u, {real} *y)
{{
{step}
}}
"""


def to_c(
    model: Model, path: Destination, *, precision: str = "double", overwrite: bool = False
) -> tuple[Path, Path]:
    """Write NAME.c and NAME.h for a path with either ending or none, and return their paths.

    They define `NAME_state`, `NAME_init(&state)` and `NAME_step(&state, u, y)`.
    """
    single = require_choice("precision", precision, ("double", "single")) == "single"
    base = Path(path).with_suffix("") if Path(path).suffix in (".c", ".h") else Path(path)
    if not re.fullmatch(r"[\w .+-]+", base.name):
        raise InputError(f"C cannot include a file named {base.name!r}: use letters and digits")
    source, header = (base.with_name(base.name + ending) for ending in (".c", ".h"))
    require_free([source, header], overwrite)
    step = Step(model)
    if single and isinstance(step.model, Approximation):
        raise InputError("a fractional model's slowest poles need precision double, not single")
    name = re.sub(r"\W+", "_", base.name, flags=re.ASCII)
    name = name if name[0].isalpha() else f"model_{name.lstrip('_')}"
    fields = _fields(step, name, "float" if single else "double") | {"header": header.name}
    write({source: _SOURCE.format(**fields), header: _HEADER.format(**fields)})
    return source, header


def _fields(step: Step, name: str, real: str) -> dict[str, object]:
    model, body = step.model, Body(step.program, real)
    members, code = [f"{real} x[{max(model.n_states, 1)}];"], "\n".join(body.lines)
    start = [f"{real} v[{body.size}];"] * bool(body.size)
    if body.size > _ON_THE_STACK:
        members.append(f"{real} work[{body.size}]; /* holds nothing between steps */")
        start = [f"{real} *const v = state->work;"]
    if re.search(r"(?<!>)\bx\[", code):
        start.append(f"const {real} *const x = v; /* the state before this step */")
    each_state = f"for (long i = 0; i < {name.upper()}_N_STATES; i++)"
    if model.n_states:
        rest = f"{body.table('rest', step.rest)}[i]" if step.rest.any() else "0"
        init = f"{each_state} state->x[i] = {rest};"
        start.append(f"{each_state} v[i] = state->x[i];")
    else:
        init = "state->x[0] = 0; /* unused: C has no empty struct */"
        start.append("(void)state;")
    start += ["(void)u;"] * ("u[" not in code)
    start += ["(void)v;"] * (body.size > 0 and not re.search(r"(?<!>)\b[xv]\[", code))
    return {
        "name": name,
        "NAME": name.upper(),
        "real": real,
        "model": model,
        "dt": float(model.dt),
        "about": "\n * ".join(_about(step)).replace(" * \n", " *\n"),
        "members": _indented(members),
        "inputs": ", ".join(map(_string, model.inputs)),
        "outputs": ", ".join(map(_string, model.outputs)),
        "definitions": "".join(f"{definition}\n\n" for definition in body.definitions),
        "init": _indented([init]),
        "step": _indented([*start, "", *body.lines]),
    }


def _about(step: Step) -> list[str]:
    model = step.model
    lines = [f"{_escaped(step.kind)} model in physical units, written by torchident.", ""]
    for i, (low, high) in enumerate(model.calibration.u_range.T):
        seen = f", trained from {low:.6g} to {high:.6g}" * model.fitted
        lines.append(f"u[{i}]: {_string(model.inputs[i])}{seen}")
    lines += [f"y[{i}]: {_string(output)}" for i, output in enumerate(model.outputs)]
    for note in step.notes:
        lines += ["", *textwrap.wrap(_escaped(note), 96)]
    return lines


def _escaped(text: str) -> str:
    """Text with no way to end a string or a comment, or to form a trigraph."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?*' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )


def _string(text: str) -> str:
    return f'"{_escaped(text)}"'


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
