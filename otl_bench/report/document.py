"""A report as tables, charts and a page, and the two stages in which its files are written."""

from base64 import b64encode
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from otl_bench._utils.hashing import compute_digest
from otl_bench.report.contents import PAGE_FILE, Contents, compute_code_digest, read_contents
from otl_bench.report.figures import Chart
from otl_bench.report.formats import format_table_files
from otl_bench.report.table import Table

_FIGURE_SUFFIXES = ("pdf", "png")


@dataclass
class Section:
    title: str
    table_groups: list[list[Table]] = field(default_factory=list)  # the tables of a group share their notes
    charts: list[Chart] = field(default_factory=list)
    text: str = ""

    def __post_init__(self) -> None:
        groups = [[table for table in tables if table.rows] for tables in self.table_groups]
        self.table_groups = [tables for tables in groups if tables]


@dataclass
class Document:
    contents: Contents
    sections: list[Section]
    data_files: dict[str, str]  # CSV files for further analysis, by name
    provenance: list[tuple[str, str]]
    config_text: str = ""

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.table_groups or section.charts]

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


@dataclass
class PendingReport:
    """A report whose tables are written. It holds no store, and can be pickled."""

    directory: Path
    terminal_text: str
    document: Document | None = None  # None if the figures and the page are up to date too
    input_digest: str = ""

    @property
    def is_complete(self) -> bool:
        return self.document is None


def start_report(document: Document, directory: Path, input_digest: str = "") -> PendingReport:
    """Write the tables and CSV files, and delete every file of the previous report that they outdate."""
    contents = document.contents
    previous = read_contents(directory) or Contents(title="", files=[])
    for chart in document.charts:
        digest = compute_digest(chart.compute_digest(), compute_code_digest())
        names = _list_figure_files(chart)
        contents.chart_digests[chart.name] = digest
        if previous.chart_digests.get(chart.name) == digest and previous.has_intact_files(directory, names):
            contents.checksums |= {name: previous.checksums[name] for name in names}
            contents.files += names
    tables = [table for section in document.sections for group in section.table_groups for table in group]
    texts = format_table_files(tables) | document.data_files
    stale_names = set(previous.files) - {*texts, *contents.files}
    # Only these patterns are deleted, whatever paths an edited list may name.
    for pattern in (PAGE_FILE, "*.csv", "tables/*", "figures/*"):
        for path in directory.glob(pattern):
            if path.relative_to(directory).as_posix() in stale_names:
                path.unlink()
    contents.write_files(directory, {name: text.encode() for name, text in texts.items()})
    return PendingReport(directory, contents.terminal_text, document, input_digest)


def preload_plotting() -> None:
    """Import what `finish_report` needs, so that a worker can do so while it would be idle."""
    for module in ("otl_bench.report.drawing", "otl_bench.report.pages", "matplotlib.backends.backend_pdf"):
        import_module(module)


def finish_report(pending: PendingReport) -> None:
    """Draw the figures that changed, and write the page. Hold the lock of the report's directory."""
    document = pending.document
    if document is None:
        return
    from otl_bench.report.pages import render_report_page

    contents = document.contents
    images = {}
    for chart in document.charts:
        if not set(_list_figure_files(chart)) <= set(contents.files):
            from otl_bench.report.drawing import render_chart  # matplotlib is slow to import

            files = {f"figures/{chart.name}.{suffix}": content for suffix, content in render_chart(chart).items()}
            contents.write_files(pending.directory, files)
        images[chart.name] = b64encode((pending.directory / f"figures/{chart.name}.png").read_bytes()).decode()
    contents.input_digest = pending.input_digest
    contents.write_files(pending.directory, {PAGE_FILE: render_report_page(document, images).encode()})


def _list_figure_files(chart: Chart) -> list[str]:
    return [f"figures/{chart.name}.{suffix}" for suffix in _FIGURE_SUFFIXES]
