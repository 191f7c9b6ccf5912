"""Draw charts as PDF and PNG. Lines differ in dashes as well as colour, so they survive grey print."""

import io
import math
import textwrap
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from otl_bench.report.colors import COLORS, get_label_color
from otl_bench.report.figures import Chart, Line, LineChart, RankDiagram

_DASHES: tuple[Any, ...] = ((0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (9, 1.5)))
_MARKERS = "osD^v<>"
STYLE: Any = {
    # STIX matches the Times of most papers, and embedding it in a PDF takes a fraction of DejaVu's time.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,
}
_DPI = 140
_PANEL_WIDTH_INCHES = 3.7
_PANEL_HEIGHT_INCHES = 2.5
_TITLE_CHARACTERS = 44
_LABEL_CHARACTERS = 70
_TICK_CHARACTERS = 50  # of all labels along one panel
_TEXT_LINE_INCHES = 0.21
_LINE_SPACING = 1.2  # STIX's own leaves room for mathematics
_CHARACTER_INCHES = 0.07


def render_chart(chart: Chart) -> dict[str, bytes]:
    """Return the chart's files by their suffix."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return save_figure(draw_line_chart(chart) if isinstance(chart, LineChart) else draw_rank_diagram(chart))


def save_figure(figure: Figure) -> dict[str, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    if engine := figure.get_layout_engine():  # once for both formats
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


def draw_line_chart(chart: LineChart) -> Figure:
    labels = list(dict.fromkeys(label for lines in chart.panels.values() for label in lines))
    n_columns = {1: 1, 2: 2, 4: 2}.get(len(chart.panels), 3)
    n_rows = math.ceil(len(chart.panels) / n_columns)
    width = max(_PANEL_WIDTH_INCHES * n_columns, 7.4 if len(labels) > 6 else 6.0)
    legend_texts = [
        textwrap.fill(label + " (best)" * (label == chart.best_label), _LABEL_CHARACTERS) for label in labels
    ]
    entry_width = _CHARACTER_INCHES * min(max(map(len, legend_texts)), _LABEL_CHARACTERS) + 0.7
    legend_columns = max(min(int(width / entry_width), len(labels)), 1)
    titles = [textwrap.fill(title, _TITLE_CHARACTERS) for title in chart.panels]
    n_text_lines = (
        sum(text.count("\n") + 1 for text in legend_texts) / legend_columns
        + n_rows * max(map(len, titles)) / _TITLE_CHARACTERS
    )
    height = max(_PANEL_HEIGHT_INCHES * n_rows, 3.2) + _TEXT_LINE_INCHES * n_text_lines
    figure = Figure((width, height), dpi=_DPI, layout="constrained")
    handles: dict[str, Line2D] = {}
    for index, lines in enumerate(chart.panels.values()):
        axes = figure.add_subplot(n_rows, n_columns, index + 1, title=titles[index])
        is_lowest = index + n_columns >= len(titles)
        axes.set(xlabel=chart.x_label if is_lowest else "", ylabel="" if index % n_columns else chart.y_label)
        for label, line in lines.items():
            handles[label] = _draw_line(axes, chart, line, label, (chart.algorithms + labels).index(label))
        _format_axes(axes, chart, list(lines.values()))
    legend = figure.legend(
        [handles[label] for label in labels],
        legend_texts,
        loc="outside lower center",
        ncols=legend_columns,
        handlelength=3,
    )
    if chart.best_label in labels:
        legend.get_texts()[labels.index(chart.best_label)].set_fontweight("bold")
    for text in [*legend.get_texts(), *(axes.title for axes in figure.axes)]:
        text.set_linespacing(_LINE_SPACING)
    figure.suptitle(chart.warning, x=0.01, ha="left", size="medium", weight="bold")
    return figure


def _draw_line(axes: Axes, chart: LineChart, line: Line, label: str, style_index: int) -> Line2D:
    if label == chart.scatter_label:
        return axes.plot(line.x, line.mean, ".", color="black", markersize=3, zorder=4)[0]
    color = get_label_color(label) if chart.algorithms else COLORS[style_index % len(COLORS)]
    if chart.has_bands and line.std.any():
        axes.fill_between(line.x, line.mean - line.std, line.mean + line.std, color=color, alpha=0.13, linewidth=0)
    is_point = line.x[0] == line.x[-1]
    marker = _MARKERS[style_index % len(_MARKERS)] if chart.has_markers or is_point else ""
    style: dict[str, Any] = {"linestyle": _DASHES[style_index % len(_DASHES)], "linewidth": 1.2}
    if chart.scatter_label:
        style["linestyle"] = "solid"
    elif label == chart.best_label:
        style = {"linewidth": 2.2, "zorder": 3}
    return axes.plot(line.x, line.mean, color=color, marker=marker, markersize=3.5, **style)[0]


def _format_axes(axes: Axes, chart: LineChart, lines: list[Line]) -> None:
    if chart.burn_in_fraction is not None:
        signs = (-1, 1) if chart.has_bands else (0,)
        edges = np.array([line.mean + sign * line.std for line in lines for sign in signs])
        edges = edges[:, int(chart.burn_in_fraction * edges.shape[1]) :]
        margin = 0.05 * np.ptp(edges)
        padding = 0.01 * min(edges.max() or 1, 1)
        axes.set_ylim(max(edges.min() - margin, 0) - padding, edges.max() + margin + padding)
    for start, stop in chart.x_spans:
        axes.axvspan(start, stop, facecolor="0.93", edgecolor="0.55", linestyle=":", linewidth=1, zorder=0)
    if chart.has_zero_line:
        axes.axhline(0, color="0.3", linewidth=0.8)
    if chart.x_ticks:
        step = math.ceil(len(chart.x_ticks) * (max(map(len, chart.x_ticks)) + 1) / _TICK_CHARACTERS)
        axes.set_xticks(range(0, len(chart.x_ticks), step), chart.x_ticks[::step], fontsize=8)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, min_n_ticks=3, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="0.9", linewidth=0.6)


def draw_rank_diagram(diagram: RankDiagram) -> Figure:
    """Draw a rank axis with the better half of the algorithms on its left. y counts lines of text below that axis."""
    ranks = list(diagram.average_ranks.values())
    texts = [f"{label} ({rank:.2f})" for label, rank in diagram.average_ranks.items()]
    left_count = math.ceil(len(ranks) / 2)
    first_y = len(diagram.cliques) / 2 + 1.2
    height = _TEXT_LINE_INCHES * (first_y + left_count + len(diagram.warning.splitlines())) + 0.6
    figure = Figure((4.5 + 2 * _CHARACTER_INCHES * max(map(len, texts)), height), dpi=_DPI, layout="constrained")
    axes = figure.add_subplot(xlim=(1, len(ranks)), ylim=(first_y + left_count - 0.5, 0), yticks=[])
    axes.set(xlabel="Average rank", xticks=range(1, len(ranks) + 1, math.ceil(len(ranks) / 20)))
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.set_frame_on(False)
    axes.axhline(0, color="black", linewidth=1, clip_on=False)
    for position, (rank, text) in enumerate(zip(ranks, texts, strict=True)):
        x, alignment, line = (
            (1, "right", position) if position < left_count else (len(ranks), "left", len(ranks) - 1 - position)
        )
        axes.plot([rank, rank, x], [0, first_y + line, first_y + line], color="0.35", linewidth=0.8, clip_on=False)
        axes.text(
            x, first_y + line, f"  {text}  ", ha=alignment, va="center", weight="bold" if rank == ranks[0] else "normal"
        )
    for index, (first, last) in enumerate(diagram.cliques):
        ends = [ranks[first], ranks[last]]  # their markers keep a bar between equal ranks visible
        axes.plot(ends, [index / 2 + 0.6] * 2, "o-", color=COLORS[0], linewidth=3, markersize=3, clip_on=False)
    figure.supxlabel(diagram.warning, x=0.01, ha="left", size="medium", weight="bold", linespacing=_LINE_SPACING)
    return figure
