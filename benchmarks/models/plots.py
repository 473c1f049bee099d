"""The small plots of docs/models.md."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from oddmote.training.estimators.gtn import Explanation

DPI = 80


def lines(path: Path, table: pd.DataFrame, x: str, y: str, x_label: str) -> None:
    """A line for each method, the first of them bold."""
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for i, (method, rows) in enumerate(table.groupby("method", sort=False)):
        axes.plot(rows.groupby(x)[y].mean(), "o-", label=method, lw=1 if i else 2.5, ms=3)
    axes.set(xlabel=x_label, ylabel=y, xticks=table[x].unique())
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=DPI)


def attention(path: Path, explanation: Explanation) -> None:
    """Both maps and the gate's weights, averaged over the cases."""
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    gate, *maps = (part.mean(axis=0) for part in explanation)
    towers = zip(figure.subplots(1, 2), ("step", "channel"), gate, maps, strict=True)
    for axes, token, weight, values in towers:
        figure.colorbar(axes.imshow(values, cmap="Blues", vmin=0, aspect="auto"))
        axes.locator_params(integer=True)
        axes.set(
            title=f"{token.title()} tower, gate {weight:.2f}",
            xlabel=f"to {token}",
            ylabel=f"from {token}",
        )
    figure.savefig(path, dpi=DPI)
