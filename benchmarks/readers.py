"""Reading users' files, against the library calls that give the same matrix."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.io
from sklearn.compose import ColumnTransformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.measure import Measurement, bind_call, measure_process, measure_time_ratio
from benchmarks.tasks import make_synthetic_task
from otl_bench import TabularEncoder
from otl_bench.datasets import load_files

LIBRARY_CALLS = {
    "svm": ("load_svmlight_file", load_svmlight_file),
    "csv": ("pyarrow's read_csv", lambda path: np.ascontiguousarray(pyarrow.csv.read_csv(path).to_pandas(), float)),
    "parquet": ("pandas' read_parquet", lambda path: np.ascontiguousarray(pd.read_parquet(path), float)),
    "npz": ("numpy's load", lambda path: dict(np.load(path))),
    "mat": ("loadmat", scipy.io.loadmat),
}
NUMERIC_COLUMNS = ["age", "visits", "income", "balance", "score", "tenure"]
CATEGORY_COUNTS = {"plan": 3, "channel": 5, "device": 4, "job": 12, "country": 20, "product": 8}


def measure_readers():
    with TemporaryDirectory() as name:
        directory = Path(name)
        for n_rows in (200, 2000, 20_000):
            words = make_synthetic_task(n_rows, 60_000, 1, words=200)
            numbers = make_synthetic_task(n_rows, 200, 1)
            table = pd.DataFrame(numbers.X.round(5)).add_prefix("x").assign(label=numbers.y)
            dump_svmlight_file(words.X, words.y, str(directory / "one.svm"))
            table.to_csv(directory / "one.csv", index=False)
            table.to_parquet(directory / "one.parquet")
            np.savez(directory / "one.npz", X=numbers.X, y=numbers.y)
            scipy.io.savemat(directory / "one.mat", {"X": numbers.X, "y": numbers.y})
            for suffix, (library, read_file) in LIBRARY_CALLS.items():
                path = str(directory / f"one.{suffix}")
                max_ratio = 1.2 if suffix in ("svm", "csv") and n_rows >= 2000 else None
                calls = bind_call(load_files, {"one": path}), bind_call(read_file, path)
                yield measure_time_ratio(f"Reading .{suffix}", f"{n_rows:,} rows", library, *calls, max_ratio)


def measure_mixed_table(n_rows=1_000_000):
    """Each side runs in its own process, because Arrow's memory is invisible to tracemalloc. Imports are not timed."""
    with TemporaryDirectory() as name:
        path = Path(name) / "mixed.csv"
        write_mixed_table(path, n_rows)
        seconds = dict.fromkeys(ENCODERS, float("inf"))
        megabytes = {}
        for side in 2 * list(ENCODERS):
            _, megabytes[side] = measure_process("-m", "benchmarks.readers", side, path)
            seconds[side] = min(seconds[side], float(path.with_suffix(".seconds").read_text()))
    work = "Reading and encoding a mixed table", f"{n_rows:,} rows"
    cost = seconds["otl-bench"], megabytes["otl-bench"]
    for measure, values, max_ratio in (("time", seconds, 0.5), ("peak memory", megabytes, 1.0)):
        ratio = values["otl-bench"] / values["scikit-learn"]
        yield Measurement(
            *work, f"{measure} over read_csv and ColumnTransformer", ratio, *cost, most=max_ratio, published=True
        )


def write_mixed_table(path, n_rows):
    """Write an identifier, six numbers, six categories, a date and a label. Five columns lack 5% of their cells."""
    rng = np.random.default_rng(0)
    columns = {"customer_id": np.arange(n_rows), "age": rng.integers(18, 90, n_rows), "visits": rng.poisson(3, n_rows)}
    for name in NUMERIC_COLUMNS[2:]:
        columns[name] = pa.array(rng.lognormal(5, 1, n_rows).round(2), mask=rng.random(n_rows) < 0.05)
    for name, count in CATEGORY_COUNTS.items():
        codes = pa.array(rng.integers(0, count, n_rows), mask=rng.random(n_rows) < (0.05 if name == "job" else 0))
        columns[name] = pa.array([f"{name}-{index}" for index in range(count)]).take(codes)
    columns["signed_up"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows).astype("timedelta64[D]")
    columns["label"] = pa.array(["no", "yes"]).take(rng.integers(0, 2, n_rows))
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def encode_with_otl_bench(path):
    domain = load_files({"one": path}).domains["one"]
    return TabularEncoder().fit_transform(domain.X), domain.y


def encode_with_scikit_learn(path):
    """The column types, which otl-bench infers, are given here."""
    frame = pd.read_csv(path, parse_dates=["signed_up"])
    transformer = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMERIC_COLUMNS),
            ("categories", OneHotEncoder(handle_unknown="ignore"), list(CATEGORY_COUNTS)),
            ("dates", make_pipeline(FunctionTransformer(extract_calendar_fields), StandardScaler()), "signed_up"),
        ]
    )
    return transformer.fit_transform(frame), frame["label"].factorize(sort=True)[0]


def extract_calendar_fields(dates):
    return np.column_stack([dates.dt.year, dates.dt.month, dates.dt.day, dates.dt.dayofweek])


ENCODERS = {"otl-bench": encode_with_otl_bench, "scikit-learn": encode_with_scikit_learn}

if __name__ == "__main__":
    start = time.perf_counter()
    ENCODERS[sys.argv[1]](sys.argv[2])
    Path(sys.argv[2]).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
