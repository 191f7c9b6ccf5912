"""The paper's numbers for tables and figures, by the bundled config and the role in the report."""

from otl_bench.results.records import Manifest

_REUTERS_TABLES = {"EN-EN": 7, "FR-FR": 8, "GR-GR": 9, "IT-IT": 10, "SP-SP": 11}
_TABLES = {
    "newsgroups": {"tasks": 2, "results": 5},
    "sentiment": {"tasks": 3, "results": 6},
    "reuters": {"tasks": 4},
    "newsgroups-hetero": {"source-columns": 12, "results": 13},
    "sentiment-hetero": {"source-columns": 12, "results": 14},
}
_FIGURES = {
    "reuters": {"sweep": 6},
    "newsgroups-hetero": {"stream": 7},
    "sentiment-hetero": {"stream": 8},
    "timing": {"sweep": 9},
}


def get_table_number(manifest: Manifest, role: str) -> int | None:
    return _TABLES.get(manifest.paper or "", {}).get(role)


def get_task_table_number(manifest: Manifest, task: str | None) -> int | None:
    """Return the number of the paper's table of one task's metrics."""
    return _REUTERS_TABLES.get(task or "") if manifest.paper == "reuters" else None


def get_result_table_number(manifest: Manifest, task: str) -> int | None:
    """Return the number of the paper's table that holds the results of `task`."""
    return get_task_table_number(manifest, task) or get_table_number(manifest, "results")


def get_figure_number(manifest: Manifest, role: str) -> int | None:
    return _FIGURES.get(manifest.paper or "", {}).get(role)


def get_task_table_notes(manifest: Manifest) -> list[str]:
    if manifest.paper in ("sentiment", "reuters"):
        return ["The paper's dimensions are one higher, as they count the label."]
    return []
