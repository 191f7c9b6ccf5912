import pytest


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("OTL_BENCH_DATA", str(tmp_path / "data"))
