"""report.html: one page that needs no other file."""

import base64
import math
from functools import cache
from importlib.resources import files
from typing import Any

from torchident.analysis.canvas import Picture
from torchident.analysis.cells import figure, percent
from torchident.analysis.residuals import findings

_ROWS = 300  # of a table; metrics.json has them all


def render(result: Any, pictures: dict[str, Picture]) -> str:
    """The page for a fit's `Result`."""
    held = [score for score in result.scores if score.split == result.held_out]
    rated = [score for score in held if not math.isnan(score.fit)]
    remarks = [f"{s.split} record {s.record}: {s.note}" for s in result.scores if s.note]
    tests = sorted(result.residual_tests, key=lambda test: test.p)
    return _template().render(
        result=result,
        model=result.model,
        metrics=result.metrics,
        worst=min(rated or held, key=lambda score: score.fit),
        scores=held + [score for score in result.scores if score.split != result.held_out],
        several=len(held) > 1,
        cautions=[*result.cautions, *dict.fromkeys(remarks), *findings(tests)],
        tests=result.residual_tests if len(tests) <= 16 else tests[:16],
        pictures=pictures,
        rows=_ROWS,
    )


@cache
def _template() -> Any:
    import jinja2

    pages = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"figure": figure, "percent": percent}
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    pages.tests["finite"] = math.isfinite
    return pages.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
