"""Render the HTML pages."""

import jinja2

from otl_bench.report.contents import Contents
from otl_bench.report.document import Document
from otl_bench.report.table import arrange_for_display

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("otl_bench.report"), autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
)


def render_report_page(document: Document, images: dict[str, str]) -> str:
    """Return a page that needs no other file. `images` holds each chart's PNG in base 64, by the chart's name."""
    template = _TEMPLATES.get_template("report.html")
    return template.render(document=document, images=images, arrange_for_display=arrange_for_display)


def render_index_page(title: str, reports: dict[str, Contents]) -> str:
    """Return the page that lists `reports`, which are keyed by their directories' names."""
    return _TEMPLATES.get_template("index.html").render(title=title, reports=reports)
