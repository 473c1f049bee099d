"""A page that shows each channel before and after cleaning, with its share of good data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.reports import records
from ...gateway.cleaning.series import Flag, Series
from ...gateway.display.plots import Plot, Plotter
from ...gateway.display.templating import PLOTLY, STATIC, environment
from ...gateway.results import Scores, score_record
from ...gateway.store.thinning import Traces

PLOTS = 120  # the most that a page holds, since each adds about 40 kB


def write_report(site: Sequence[Series], path: Path) -> None:
    worst_first = sorted(site, key=lambda series: series.share(Flag.GOOD))
    page = environment(Path(__file__).with_name("templates")).get_template("cleaning.html")
    text = page.render(
        site=worst_first,
        plots=[_plot(series) for series in worst_first[:PLOTS]],
        flags=list(Flag),
        style=(STATIC / "style.css").read_text(encoding="utf-8"),
        scripts=[file.read_text(encoding="utf-8") for file in (PLOTLY, STATIC / "plots.js")],
    )
    path.write_text(text, encoding="utf-8")


def _plot(series: Series) -> Plot:
    """Before and after have a panel each, so that a wild value does not flatten the result."""
    start, stop = int(series.times[0]), int(series.times[-1]) + 1
    both = np.column_stack([series.values, series.estimates])
    with np.errstate(over="ignore"):
        rows = records(score_record(2), series.times, np.nan, np.nan, np.nan, both, np.nan)
    traces = Traces([Scores(series.node, ("Before", "After"), rows)], start, stop)
    return Plotter(lambda _node, _start, _stop: traces, None).node(series.node, start, stop, ())
