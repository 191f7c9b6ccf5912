"""Stored runs as pandas DataFrames."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from otl_bench.errors import InputError
from otl_bench.results.experiment import ExperimentResults, Status, find_experiments, load_experiment
from otl_bench.results.export import RUNS_FILE, TEXT_COLUMNS, format_runs_csv, unescape_formula
from otl_bench.results.store import DATABASE

_COUNT_COLUMNS = ("replicate", "n", "mistakes")


def load_results(
    *directories: str | PathLike[str] | Sequence[str | PathLike[str]], metrics: Sequence[str] | None = None
) -> pd.DataFrame:
    """Load the runs of stored experiments as one DataFrame.

    Parameters
    ----------
    *directories : path or list of paths
        Each is the directory of one experiment, or one that holds several. An experiment without a store, such
        as one under version control, is read from its ``runs.csv``.
    metrics : list of str, optional
        Metrics to compute from the stored predictions, instead of those of each experiment's config.

    Returns
    -------
    pandas.DataFrame
        The rows and columns of ``runs.csv``, and the column ``experiment`` with the name of its directory.
        A metric that is undefined or not available is NaN. Failed runs have no row.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from otl_bench import run_experiment
    >>> with TemporaryDirectory() as directory:
    ...     runs = run_experiment("digits", directory, tasks="plain", algorithms="PA", replicates=2)
    ...     load_results(directory).equals(runs)
    True
    """
    paths = [Path(path) for item in directories for path in ([item] if isinstance(item, str | PathLike) else item)]
    if not paths:
        raise InputError("load_results needs at least one directory")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    frames = []
    for directory in find_experiments(paths, [DATABASE] if metrics else [DATABASE, Path(RUNS_FILE)]):
        if (directory / DATABASE).exists():
            text = format_runs_csv(load_experiment(directory, metrics))
        else:
            text = (directory / RUNS_FILE).read_text("utf-8")
        frames.append(_parse_runs(text, directory.resolve().name))
    runs = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return runs.fillna({"tuned": ""})


def build_runs_frame(results: ExperimentResults, experiment: str | None = None) -> pd.DataFrame:
    """Return the rows of one experiment's ``runs.csv``. `experiment` defaults to the manifest's name."""
    return _parse_runs(format_runs_csv(results), experiment or results.manifest.name)


def _parse_runs(text: str, experiment: str) -> pd.DataFrame:
    # Inferred types would turn names such as NA and 2019 into numbers.
    frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    for name in frame.columns:
        if name in TEXT_COLUMNS:
            frame[name] = frame[name].map(unescape_formula)
        else:
            is_missing = frame[name].isin(["", Status.UNDEFINED, Status.NOT_AVAILABLE])
            dtype = int if name in _COUNT_COLUMNS and not is_missing.any() else float
            frame[name] = frame[name].mask(is_missing).astype(dtype)
    return frame.assign(experiment=experiment)
