"""The library versions and the machine that produce a run."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from otl_bench import __version__
from otl_bench.experiment.workers import count_cores

# The libraries whose version may change a prediction: the name of each distribution, and of its module.
NUMERICAL_LIBRARIES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "scikit-learn": "sklearn",
    "numba": "numba",
    "pandas": "pandas",
    "lightgbm": "lightgbm",
}


@cache
def get_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in NUMERICAL_LIBRARIES}
    return {"otl-bench": __version__, "python": platform.python_version(), **libraries}


@cache
def describe_machine() -> str:
    """Describe the processor and the system. The host and the user are omitted, because results get published."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.processor()
    return f"{processor}, {count_cores()} cores, {platform.system()} {platform.machine()}".lstrip(", ")
