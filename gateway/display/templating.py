"""HTML from templates. Whatever is put into one is escaped."""

from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...core.messages import to_json
from ...core.times import spoken, to_datetime
from . import wording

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
    words = (wording.sentence, wording.headline, wording.lasted, wording.moment, wording.number)
    pages.filters |= {word.__name__: word for word in (*words, spoken, to_datetime)}
    pages.filters |= {"json": _json, "grouped": "{:,}".format, "percent": "{:.0%}".format}
    return pages


def _json(value: object) -> str:
    return to_json(value).decode()
