"""The README's figure: every learner on the same features, for text and for tables."""

import matplotlib
from matplotlib.figure import Figure

from benchmarks.result_tables import compute_tabular_means, compute_text_means
from benchmarks.tasks import BASIC_CONFIGS
from otl_bench.report.colors import COLORS
from otl_bench.report.drawing import STYLE, save_figure


def draw_panel(axes, title, rates):
    labels = sorted(rates, key=rates.get)
    colors = [COLORS[0] if label == "StackOTL" else "0.72" for label in labels]
    bars = axes.barh(labels, [rates[label] for label in labels], color=colors)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(title=title, xlabel="Mistakes (%), geometric mean")
    axes.margins(x=0.12, y=0.01)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()


def render_headline():
    """Return the figure as PNG."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((8.4, 3.3), dpi=180, layout="constrained")
        text_axes, table_axes = figure.subplots(1, 2)
        draw_panel(text_axes, "Text: 8 tasks, all on tf-idf", compute_text_means("best"))
        draw_panel(table_axes, "Tables: 15 tasks, all on one encoding", compute_tabular_means(BASIC_CONFIGS, 15))
        return save_figure(figure)["png"]
