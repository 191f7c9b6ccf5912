"""The config and the synthetic tables that `otl-bench init` writes."""

import datetime
import random
from pathlib import Path

from otl_bench.errors import InputError

_DOMAINS = ("north", "south", "west")
_N_ROWS = 200
_N_MEASUREMENTS = 12
_PLAN_EFFECTS = {"basic": -1.5, "plus": 0.0, "premium": 1.5}


def write_project_template(directory: Path) -> Path:
    """Write the config and its tables, and return the config's path. Nothing is written if one of them exists."""
    config_path = directory / "my-study.yaml"
    tables = {directory / "example-data" / f"{domain}.csv": _generate_table(domain) for domain in _DOMAINS}
    files = {config_path: Path(__file__).with_suffix(".yaml").read_text("utf-8"), **tables}
    for path in files:
        if path.exists():
            raise InputError(f"{path}: the file exists, so nothing was written; name another directory")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return config_path


def _generate_table(domain: str) -> str:
    """Return a CSV table of mixed types, labelled by a linear rule that differs slightly between the domains."""
    rng = random.Random(domain)
    weights = [(-1) ** index + rng.gauss(0, 0.3) for index in range(_N_MEASUREMENTS)]
    measurement_names = [f"x{index + 1}" for index in range(_N_MEASUREMENTS)]
    rows = [["customer_id", "signed_up", "plan", "discount", *measurement_names, "outcome"]]
    for number in range(1, _N_ROWS + 1):
        date = datetime.date(2024, 1, 1) + datetime.timedelta(days=rng.randrange(366))
        plan = rng.choice(list(_PLAN_EFFECTS))
        discount = rng.randrange(0, 31, 5)
        measurements = [rng.gauss(0, 1) for _ in weights]
        score = sum(weight * value for weight, value in zip(weights, measurements, strict=True))
        score += _PLAN_EFFECTS[plan] + (discount - 15) / 10 + rng.gauss(0, 0.5)
        discount_cell = f"{discount}%" if rng.random() > 0.1 else ""
        cells = [f"{domain[0].upper()}-{number:04}", date.isoformat(), plan, discount_cell]
        rows.append([*cells, *(f"{value:.2f}" for value in measurements), "yes" if score > 0 else "no"])
    return "".join(",".join(row) + "\n" for row in rows)
