"""The Jinja environment that every template shares."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined


def number(value: float) -> str:
    """A number that every dialect reads exactly. OpenBUGS wants a dot and a capital E."""
    if float(value).is_integer() and abs(value) < 2**31:
        return str(int(value))
    mantissa, _, exponent = repr(float(value)).partition("e")
    return (mantissa if "." in mantissa else f"{mantissa}.0") + (f"E{exponent}" if exponent else "")


@cache
def _environment() -> Environment:
    folder = files("bugsgen.templates")
    environment = Environment(
        loader=FunctionLoader(lambda name: folder.joinpath(name).read_text(encoding="utf-8")),
        undefined=StrictUndefined,
        autoescape=lambda name: ".html" in str(name),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = number
    environment.filters["stem"] = lambda label: label.partition("[")[0]
    return environment


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)
