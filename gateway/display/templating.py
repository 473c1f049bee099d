"""HTML from templates. Whatever is put into one is escaped."""

from importlib.resources import files
from pathlib import Path
from typing import cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...core.messages import to_json
from ...core.times import spoken, to_datetime
from .wording import ago, cover_lines, headline, labels, moment, number, outcome, sentence

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def environment(templates: Path) -> Environment:
    """For the templates in this folder, which may use parts.html."""
    loader = FileSystemLoader([templates, Path(__file__).with_name("templates")])
    pages = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (ago, cover_lines, headline, labels, moment, number, outcome, sentence)
    known = cast(dict[str, object], pages.filters)
    known |= {one.__name__: one for one in (*filters, spoken, to_datetime)}
    known |= {"json": _json, "grouped": "{:,}".format, "percent": "{:.0%}".format}
    return pages


def _json(value: object) -> str:
    return to_json(value).decode()
