import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED, write_study

settings.register_profile(
    "quick", max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
MODULES_WITHOUT_BUILD = ("h5py", "vowpalwabbit") if sys.version_info >= (3, 15) else ()


@pytest.fixture(scope="session", autouse=True)
def isolate_from_network(tmp_path_factory):
    """With a mirror set, no other URL is requested. Parallel workers share the parsed corpora."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTL_BENCH_DATA", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "data"))
        patch.setenv("OTL_BENCH_MIRROR", str(SHARED / "datasets"))
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the workers fill the cores; a test of parallel jobs sets --jobs
        yield


@pytest.fixture
def study(tmp_path):
    """Writes a config over three small SVMlight domains, with any keys replaced."""
    return lambda **keys: write_study(tmp_path, **keys)


@pytest.fixture
def skip_drawing(monkeypatch):
    """Replace each figure by a placeholder, and return the list of the charts that were to be drawn."""
    charts = []

    def record_chart(chart):
        charts.append(chart)
        return {"pdf": b"pdf", "png": b"png"}

    monkeypatch.setattr("otl_bench.report.drawing.render_chart", record_chart)
    return charts


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    is_excused = is_skipped and any(f"'{module}'" in str(report.longrepr) for module in MODULES_WITHOUT_BUILD)
    if is_skipped and not is_excused and os.environ.get("OTL_BENCH_NO_SKIPS"):
        report.outcome = "failed"
    return report
