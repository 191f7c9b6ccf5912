"""An experiment's stored runs, summarised one at a time and arranged as the cells of its tables."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from otl_bench.errors import InputError, format_unknown_name_error
from otl_bench.evaluation.curves import build_curve_grid, compute_error_curves
from otl_bench.evaluation.metrics import METRICS, get_metric_names
from otl_bench.evaluation.outcomes import Outcomes
from otl_bench.evaluation.transfer import StreamProfile, compute_profile
from otl_bench.results.records import MAIN, NO_SOURCES, Failure, Manifest, RunDetails, RunGroup, RunRecord, Variant
from otl_bench.results.store import DATABASE, Store, open_store

EXCERPT_ROWS = 120


class Status(StrEnum):
    """Whether a cell has a value of a metric, or why it has none. Tables print the member's value."""

    MEASURED = "measured"
    FAILED = "failed"
    UNDEFINED = "undefined"
    NOT_AVAILABLE = "not available"
    NOT_RUN = "not run"


class Excerpt(NamedTuple):
    row_numbers: np.ndarray
    y_true: np.ndarray
    y_pred: np.ndarray
    intervals: np.ndarray | None


class RunSummary(NamedTuple):
    """What a report needs of a run. Its size does not depend on the length of the stream."""

    n_rows: int
    mistakes: int | None  # None without classes
    seconds: float
    source_seconds: float
    details: RunDetails
    values: dict[str, float | None]  # by metric: NaN if undefined, None if not available
    curves: tuple[np.ndarray, np.ndarray] | None  # cumulative and sliding-window errors
    regret_curve: np.ndarray | None  # cumulative
    source_weights: np.ndarray | None
    profile: StreamProfile | None  # only for an algorithm with ablations
    excerpts: list[Excerpt]  # of numeric labels: the start and the end of the stream


class TrivialRates(NamedTuple):
    """The values of `Manifest.error_metric` for two predictors that ignore the features."""

    majority: float  # the best constant
    no_change: float


@dataclass(frozen=True)
class Cell:
    """The replicates of one algorithm on one task."""

    runs: list[RunSummary]  # empty if any run failed
    failure: Failure | None = None
    oracle_source: str | None = None  # the best source, where each of several had its own runs

    @property
    def uses_sources(self) -> bool:
        return any(run.details.sources for run in self.runs)

    def get_status(self, metric: str) -> Status:
        if self.failure:
            return Status.FAILED
        values = [run.values[metric] for run in self.runs]
        if None in values:
            return Status.NOT_AVAILABLE
        return Status.MEASURED if all(math.isfinite(value or 0) for value in values) else Status.UNDEFINED

    def get_values(self, metric: str) -> np.ndarray | None:
        """Return the metric's value in each replicate, or None unless every replicate has one."""
        if self.get_status(metric) is not Status.MEASURED:
            return None
        return np.array([run.values[metric] for run in self.runs])


class ExperimentResults:
    """The summaries of a manifest's runs, with `extra_metrics` beside the manifest's own.

    Raises InputError if a run is corrupt, is missing or lacks scores.
    """

    def __init__(self, manifest: Manifest, store: Store, extra_metrics: Iterable[str] = ()) -> None:
        self.manifest = manifest
        self.failures = manifest.get_failures()
        self.trivial_rates: dict[str, TrivialRates] = {}  # by task, as means over the replicates
        self._metric_names = list(dict.fromkeys([*manifest.metric_names, *extra_metrics]))
        if manifest.has_streams:
            self._metric_names.append(manifest.error_metric)
        ablated = {(group.task, group.algorithm) for group in manifest.groups if group.variant == NO_SOURCES}
        self._profiled_keys = {
            group.key
            for group in manifest.groups
            if (group.task, group.algorithm) in ablated and group.sweep_index is None
        }
        self.summaries: dict[str, list[RunSummary]] = {}
        cell_groups: dict[tuple[str, str, Variant], list[RunGroup]] = {}
        # Variants may share a key, and so their runs. The main one comes first, as it alone needs curves.
        for group in sorted(manifest.groups, key=lambda group: group.variant != MAIN):
            lacks_rates = manifest.has_streams and group.task not in self.trivial_rates and group.variant == MAIN
            if not self.summaries.setdefault(group.key, []) or lacks_rates:
                self.summaries[group.key] = self._summarize_group(group, store, lacks_rates)
            cell_groups.setdefault((group.task, group.algorithm, group.variant), []).append(group)
        self._cells: dict[tuple[str, str, Variant], Cell] = {}
        for (task, label, variant), groups in cell_groups.items():
            ablated_key = task, label, variant._replace(ablation=None)
            main_source = self._cells[ablated_key].oracle_source if variant.ablation else None
            groups = [group for group in groups if group.only_source == main_source] or groups
            self._cells[task, label, variant] = self._build_cell(groups)

    def get_cells(self, task: str, variant: Variant = MAIN) -> dict[str, Cell]:
        """Return a task's cells by the algorithms' labels. An ablation has the oracle source of its algorithm."""
        cell_keys = {label: (task, label, variant) for label in self.manifest.algorithms}
        return {label: self._cells[cell_key] for label, cell_key in cell_keys.items() if cell_key in self._cells}

    def _summarize_group(self, group: RunGroup, store: Store, with_rates: bool) -> list[RunSummary]:
        manifest = self.manifest
        if group.failure:
            return []
        costs = np.array(manifest.costs) if manifest.costs else None
        summaries = []
        rates = []
        for run in store.iter_runs(group, manifest.replicates, self._metric_names):
            outputs: Any = (
                *(run.scores or (None, None)),
                costs,
                run.arrivals,
                run.is_labeled,
                run.details.initial_prediction,
                run.true_labels,
            )
            outcomes = Outcomes(run.y_true, run.y_pred, len(manifest.classes), run.seconds, *outputs)
            summaries.append(self._summarize_run(run, outcomes, group))
            if with_rates:
                rates.append(list(map(METRICS[manifest.error_metric].function, outcomes.list_trivial_outcomes())))
        if with_rates:
            self.trivial_rates[group.task] = TrivialRates(*np.array(rates).mean(axis=0).tolist())
        return summaries

    def _summarize_run(self, run: RunRecord, outcomes: Outcomes, group: RunGroup) -> RunSummary:
        profile = None
        if group.key in self._profiled_keys:
            metric = METRICS[self.manifest.main_metric]
            profile = compute_profile(outcomes, metric, with_blocks=not self.manifest.has_independent_replicates)
        has_curves = self.manifest.has_streams and group.variant == MAIN
        regrets = outcomes.regrets if has_curves else None
        return RunSummary(
            n_rows=outcomes.n_rows,
            mistakes=outcomes.mistakes if self.manifest.classes else None,
            seconds=run.seconds,
            source_seconds=run.source_seconds,
            details=run.details,
            values={name: METRICS[name].function(outcomes) for name in self._metric_names},
            curves=compute_error_curves(outcomes.losses, outcomes.label_type) if has_curves else None,
            regret_curve=None
            if regrets is None
            else regrets.cumsum()[build_curve_grid(len(regrets)).cumulative_rows - 1],
            source_weights=run.source_weights,
            profile=profile,
            excerpts=take_excerpts(outcomes) if has_curves and not self.manifest.classes else [],
        )

    def _build_cell(self, groups: list[RunGroup]) -> Cell:
        for group in groups:
            if group.failure:
                return Cell([], group.failure)

        def sum_errors(group: RunGroup) -> float:
            return sum(run.mistakes or run.values.get("rmse") or 0 for run in self.summaries[group.key])

        best = min(groups, key=sum_errors)
        return Cell(self.summaries[best.key], oracle_source=best.only_source if len(groups) > 1 else None)


def take_excerpts(outcomes: Outcomes) -> list[Excerpt]:
    indices = np.arange(outcomes.n_rows)
    parts = [indices[:EXCERPT_ROWS], indices[-EXCERPT_ROWS:]] if len(indices) > 2 * EXCERPT_ROWS else [indices]
    columns = outcomes.y_true, outcomes.y_pred, outcomes.scores
    return [Excerpt._make([part + 1, *(None if x is None else x[part] for x in columns)]) for part in parts]


def find_experiments(directories: Iterable[Path], markers: Sequence[Path] = (DATABASE,)) -> list[Path]:
    """Return each experiment that is one of `directories` or directly inside one, once.

    An experiment is a directory that holds one of the files `markers`.
    """

    def is_experiment(path: Path) -> bool:
        return any((path / marker).exists() for marker in markers)

    experiments: dict[Path, Path] = {}
    for directory in directories:
        found = [directory] if is_experiment(directory) else sorted(filter(is_experiment, directory.glob("*")))
        if not found:
            raise InputError(f"{directory}: no stored runs here; `otl-bench run` makes them")
        for path in found:
            experiments.setdefault(path.resolve(), path)
    return list(experiments.values())


def get_finished_manifests(store: Store) -> dict[str, Manifest]:
    """Return the store's manifests. Raises InputError if its first run was interrupted."""
    manifests = store.get_manifests()
    if not manifests:
        raise InputError(f"{store.path.parent.parent}: the run has not finished; the same `otl-bench run` continues it")
    return manifests


def replace_metrics(manifest: Manifest, metrics: Sequence[str] | None) -> Manifest:
    """Return `manifest` with other metrics, or unchanged if none is given."""
    valid_names = get_metric_names(manifest.kind)
    for name in metrics or ():
        if name in METRICS and name not in valid_names:
            raise InputError(f"{manifest.name}: the metric {name} does not apply to a {manifest.kind} experiment")
        if name not in valid_names:
            raise InputError(f"{manifest.name}: {format_unknown_name_error('metric', name, valid_names)}")
    return manifest.model_copy(update={"metrics": list(dict.fromkeys(metrics))}) if metrics else manifest


def load_experiment(
    directory: Path, metrics: Sequence[str] | None = None, with_ablations: bool = False
) -> ExperimentResults:
    """Load the runs of the main report of the experiment in `directory`, without those of its sweeps."""
    with open_store(directory, read_only=True) as store:
        manifest = next(iter(get_finished_manifests(store).values()))
        groups = [
            item for item in manifest.groups if item.sweep_index is None and (with_ablations or not item.ablation)
        ]
        manifest = manifest.model_copy(update={"groups": groups, "sweeps": []})
        return ExperimentResults(replace_metrics(manifest, metrics), store)
