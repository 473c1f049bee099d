"""HTML from templates. Whatever is put into one is escaped."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from ...core.messages import to_json
from ...core.times import spoken, to_datetime
from . import advice, spectrum, wording

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def environment(templates: Path) -> Environment:
    """For the templates in this folder, which may use parts.html. Each is given a `zone`."""
    loader = FileSystemLoader([templates, Path(__file__).with_name("templates")])
    pages = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Callable[..., object]] = [
        spoken,
        to_datetime,
        advice.what_to_check,
        advice.why_raised,
        spectrum.charts,
    ]
    filters += [wording.ago, wording.deeds, wording.headline, wording.labels, wording.listed]
    filters += [wording.number, wording.outcome, wording.quantity, wording.read_at]
    timed = wording.cover_lines, wording.moment, wording.sentence, wording.watched
    known = cast(dict[str, object], pages.filters)
    known |= {one.__name__: one for one in filters} | {one.__name__: _zoned(one) for one in timed}
    known |= {"json": _json, "grouped": "{:,}".format, "percent": "{:.0%}".format}
    return pages


def _zoned(words: Callable[..., object]) -> Callable[..., object]:
    @pass_context
    def in_the_pages_zone(context: Context, *values: object) -> object:
        return words(*values, zone=context["zone"])

    return in_the_pages_zone


def _json(value: object) -> str:
    return to_json(value).decode()
