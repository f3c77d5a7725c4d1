"""The look of every figure: a colour-blind-safe palette, and labels that are never markup."""

import base64
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("svg", "pdf", "png")
# Okabe and Ito's palette. Each series also has its own marker and dashes, for print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
GREY = "#8A8A8A"
_LEGEND_INCHES = 0.3
_MARKERS = "os^Dv"
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # text stays text, in any script that the reader's fonts have
    "svg.hashsalt": "agentsim",
    "savefig.dpi": 200,
}


@contextmanager
def styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def series(number: int, **changes: Any) -> dict[str, Any]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % 5],
        "linestyle": _DASHES[number % 4],
    } | changes


def panels(
    count: int = 1, columns: int = 3, size: tuple[float, float] = (3.3, 2.7), **shared: Any
) -> tuple["Figure", list["Axes"]]:
    """A figure of `count` panels, each of `size` in inches."""
    from matplotlib.figure import Figure

    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows + _LEGEND_INCHES), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for panel in axes[:count]:
        panel.tick_params(labelbottom=True)
    return figure, axes[:count]


def name(text: object, longest: int = 30) -> str:
    """A scale's or a condition's name as a label."""
    words = " ".join(str(text).replace("_", " ").split())
    printable = "".join(filter(str.isprintable, words))
    return printable if len(printable) <= longest else f"{printable[: longest - 1]}…"


def rows_named(axes: "Axes", names: Sequence[object]) -> None:
    """Label rows 0, 1, 2... from the top."""
    axes.set_yticks(range(len(names)), [name(text) for text in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def offset(number: int, count: int) -> float:
    """How far from the middle of a row to put one of `count` series, so that they lie side by side."""
    return 0.7 * ((number + 0.5) / count - 0.5)


def intervals(
    axes: "Axes", rows: Any, value: Any, low: Any, high: Any, number: int = 0, **style: Any
) -> None:
    """A mark on each row, with a line along its interval."""
    look = series(number, linestyle="")
    axes.hlines(rows, low, high, color=look["color"], linewidth=1.2)
    axes.plot(value, rows, **look, **style)


def density(axes: "Axes", values: Any, **style: Any) -> None:
    """A Gaussian kernel density by Scott's rule, or a line where the values are all the same."""
    from scipy.stats import gaussian_kde

    values = values[~np.isnan(values)]
    if len(values) and np.ptp(values) < 1e-9:
        axes.axvline(values[0], **style)
    elif len(values):
        # No narrower than the steps between scores, which would show as ripples.
        width = max(values.std(ddof=1) * len(values) ** -0.2, 0.6 * np.diff(np.unique(values.round(9))).min())
        grid = np.linspace(values.min() - 2 * width, values.max() + 2 * width, 60)
        axes.plot(grid, gaussian_kde(values, width / values.std(ddof=1))(grid), **style)


def persona_mark(persona: str) -> str:
    """As the `gid` of a label or a series, it makes the report link that to the persona's view."""
    return f"persona:{persona}"


def sittings(axes: "Axes", points: Any, persona: str, number: int) -> None:
    """One persona's sittings, as points (sittings, 2) that lead to its view in the report."""
    look = series(number, linestyle="", markersize=3.5, alpha=0.7)
    axes.plot(*points.T, **look, label=name(persona, 66), gid=persona_mark(persona))


def legend(figure: "Figure", columns: int = 4) -> None:
    """One legend under the panels, with each label once, in at most as many columns as fit."""
    from matplotlib.artist import Artist

    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    labels = [textwrap.fill(label, 38) for label in entries]
    for count in range(max(1, min(columns, len(labels))), 0, -1):
        box = figure.legend(entries.values(), labels, loc="outside lower center", ncols=count)
        extent = box.get_window_extent()
        if count == 1 or extent.width < 0.98 * figure.bbox.width:
            break
        box.remove()
    # The figure was sized for one row of labels.
    figure.set_figheight(figure.get_figheight() + max(0, extent.height / figure.dpi - _LEGEND_INCHES))
    for text, handle in zip(box.get_texts(), entries.values(), strict=True):
        if isinstance(handle, Artist):  # a set of bars is none
            text.set_gid(handle.get_gid())


def image(figure: "Figure", kind: str) -> bytes:
    file = io.BytesIO()
    with styled():
        figure.savefig(file, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def data_uri(figure: "Figure") -> str:
    """As an image, an SVG can run no script."""
    return "data:image/svg+xml;base64," + base64.b64encode(image(figure, "svg")).decode()
