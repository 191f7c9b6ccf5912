"""The README's figure: every learner on the same features, for text, tables and concept drift."""

import matplotlib
from matplotlib.figure import Figure

from benchmarks.result_tables import compute_drift_means, compute_tabular_means, compute_text_means
from otl_bench.report.colors import COLORS
from otl_bench.report.drawing import STYLE, save_figure


def draw_panel(axes, title, rates):
    labels = sorted(rates, key=rates.get)
    colors = [COLORS[0] if label == "StackOTL" else "0.72" for label in labels]
    bars = axes.barh(labels, [rates[label] for label in labels], color=colors)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(title=title, xlabel="Mistakes (%), geometric mean")
    axes.margins(x=0.2, y=0.01)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()


def render_headline():
    """Return the figure as PNG."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((10.5, 3.9), dpi=150, layout="constrained")
        panels = {
            "Text: 8 tasks": compute_text_means("best"),
            "Tables: 17 tasks": compute_tabular_means()[0],
            "Set aside: 4 synthetic drifts": compute_drift_means(),
        }
        for axes, (title, rates) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            draw_panel(axes, title, rates)
        return save_figure(figure)["png"]
