import pytest


@pytest.fixture(autouse=True)
def skip_drawing(monkeypatch):
    """Drawing takes most of a small experiment's time. It is tested with the report, and in subprocesses here."""
    monkeypatch.setattr("otl_bench.report.drawing.render_chart", lambda chart: {"png": b"", "pdf": b""})
