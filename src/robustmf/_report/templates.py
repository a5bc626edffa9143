"""The Jinja environment, in which all text is escaped unless it is `Markup`."""

import re
from functools import cache
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

import robustmf


def readable(value: Any) -> Any:
    """A number as people write it; anything else as it is."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return value


def counted(count: int | np.integer, noun: str, plural: str = "") -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _prose(text: str) -> Markup:
    """Sentences in which an option such as --mask is not broken at its hyphens."""
    return Markup(re.sub(r"(?<!\S)--?[a-z][a-z-]*", r"<code>\g<0></code>", str(escape(text))))


def part(name: str, *arguments: Any) -> Markup:
    """Call a macro of parts.html."""
    return Markup(
        getattr(environment().get_template("_report/parts.html").module, name)(*arguments)
    )


@cache
def environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("robustmf", "")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"readable": readable, "counted": counted, "prose": _prose}
    templates.globals["version"] = robustmf.__version__
    templates.globals["source"] = lambda name: Markup(loader.get_source(templates, name)[0])
    return templates
