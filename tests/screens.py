"""What the browser tests share: readings to plot, and what Plotly has made of them."""

import numpy as np
from playwright.sync_api import expect

from oddmote.core.reports import records
from oddmote.gateway.results import Scores, score_record


def readings(node, times, **channels):
    values = np.column_stack([np.broadcast_to(one, len(times)) for one in channels.values()])
    rows = records(score_record(len(channels)), times, np.nan, np.nan, 0.3, values, np.nan)
    return Scores(node, tuple(channels), rows)


def drawn(page, within=""):
    """The lines that Plotly holds."""
    expect(page.locator(f"{within} .plot .scatterlayer .trace").first).to_be_attached()
    return page.evaluate(f"document.querySelector('{within} .plot').data")


def points(line):
    """A line's values by their times in microseconds, without its breaks."""
    times = np.array(line["x"], "datetime64[us]").astype(np.int64).tolist()
    return {time: value for time, value in zip(times, line["y"], strict=True) if value is not None}
