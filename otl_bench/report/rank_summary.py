"""Algorithms compared across tasks: the summary that opens each report, and the core of `compare`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from otl_bench.errors import format_truncated_list
from otl_bench.evaluation.metrics import METRICS, choose_main_metric
from otl_bench.evaluation.ranking import compute_differences, compute_ranks, find_lowest
from otl_bench.report.cells import beats_trivial_rates, format_number
from otl_bench.report.notes import ERROR_WORDINGS
from otl_bench.report.table import Column, Value, build_text_columns
from otl_bench.report.transfer import WHOLE, Effects, TransferEffect
from otl_bench.results.experiment import Cell, ExperimentResults, Status
from otl_bench.results.records import Manifest


class TaskResult(NamedTuple):
    """One algorithm on one task."""

    status: Status
    mean: float | None = None
    uses_sources: bool = False
    beats_trivial: bool | None = None
    is_oracle: bool = False  # its source was chosen in hindsight
    transfer_sign: int | None = None  # whether its sources help (1) or hurt (-1); None if that is not measured


NOT_RUN = TaskResult(Status.NOT_RUN)


@dataclass
class RankSummary:
    """One metric's means by task and algorithm.

    A task on which no algorithm has a value is left out. An algorithm that lacks a value on any other task is not
    ranked, since its mean would cover other tasks than the rest. `list_notes` names both.
    """

    metric: str
    labels: list[str]
    results: dict[str, dict[str, TaskResult]]  # by task, then by label

    @cached_property
    def tasks(self) -> list[str]:
        return [task for task, row in self.results.items() if any(item.mean is not None for item in row.values())]

    @cached_property
    def ranked_labels(self) -> list[str]:
        return [label for label in self.labels if self.tasks and not self._find_gaps(label)]

    @cached_property
    def means(self) -> np.ndarray:
        """A row for each of `tasks`, and a column for each of `ranked_labels`."""
        rows = [[self.results[task][label].mean for label in self.ranked_labels] for task in self.tasks]
        return np.array(rows, float).reshape(len(self.tasks), len(self.ranked_labels))

    @cached_property
    def losses(self) -> np.ndarray:
        return self._loss_sign * self.means

    @cached_property
    def overall_means(self) -> dict[str, float]:
        return {label: float(column.mean()) for label, column in zip(self.ranked_labels, self.means.T, strict=True)}

    @cached_property
    def average_ranks(self) -> dict[str, float]:
        ranks = compute_ranks(self.losses)
        return {label: float(column.mean()) for label, column in zip(self.ranked_labels, ranks.T, strict=True)}

    @cached_property
    def labels_by_rank(self) -> list[str]:
        return sorted(self.labels, key=lambda label: self.average_ranks.get(label, np.inf))

    def find_best(self, means: dict[str, float]) -> list[str]:
        """Return the labels whose value of the metric is the best of `means`."""
        losses = {label: self._loss_sign * mean for label, mean in means.items()}
        return find_lowest(losses)

    def count_wins(self, label: str) -> tuple[int, int]:
        """Count the tasks on which `label`, using sources, beats every target-only learner, and those compared."""
        wins = []
        for task in self.tasks:
            row = self.results[task]
            target_only = [item for item in row.values() if not item.uses_sources]
            losses = [self._loss_sign * item.mean for item in target_only if item.mean is not None]
            result = row.get(label, NOT_RUN)
            if losses and result.uses_sources and result.mean is not None:
                wins.append(bool(compute_differences(self._loss_sign * result.mean, min(losses)) < 0))
        return sum(wins), len(wins)

    def count_transfer_signs(self, sign: int, label: str) -> tuple[int, int]:
        """Count the tasks on which the effect of `label`'s sources has that sign, and those on which it is measured."""
        signs = [row.get(label, NOT_RUN).transfer_sign for row in self.results.values()]
        return signs.count(sign), len(signs) - signs.count(None)

    def count_trivial_wins(self, label: str) -> tuple[int, int]:
        """Count the tasks on which `label` beats both trivial predictors, and those on which it was compared."""
        outcomes = [row.get(label, NOT_RUN).beats_trivial for row in self.results.values()]
        return outcomes.count(True), len(outcomes) - outcomes.count(None)

    def list_notes(self) -> list[str]:
        notes = []
        if empty_tasks := [task for task in self.results if task not in self.tasks]:
            notes.append(f"Left out, as no algorithm has a value there: {format_truncated_list(empty_tasks)}.")
        for label in self.labels:
            gaps = [
                f"{status} on {format_truncated_list(tasks, 4)}" for status, tasks in self._find_gaps(label).items()
            ]
            if gaps:
                notes.append(f"{label} is not ranked: {'; '.join(gaps)}.")
        oracle_labels = [
            label for label in self.labels if any(row.get(label, NOT_RUN).is_oracle for row in self.results.values())
        ]
        if oracle_labels:
            notes.append(f"Oracle source selection, in hindsight, favours {', '.join(oracle_labels)}.")
        return notes

    @property
    def _loss_sign(self) -> int:
        return METRICS[self.metric].loss_sign

    def _find_gaps(self, label: str) -> dict[Status, list[str]]:
        gaps: dict[Status, list[str]] = {}
        for task in self.tasks:
            result = self.results[task].get(label, NOT_RUN)
            if result.mean is None:
                gaps.setdefault(result.status, []).append(task)
        return gaps


def choose_summary_metric(manifest: Manifest) -> str:
    """Return the first metric of the predictions' quality, or else the time if the tables have it."""
    return choose_main_metric(manifest.metrics, "time" if "time" in manifest.metrics else manifest.main_metric)


def collect_task_results(results: ExperimentResults, metric: str, effects: Effects) -> dict[str, dict[str, TaskResult]]:
    def summarize_cell(task: str, cell: Cell, effect: TransferEffect | None) -> TaskResult:
        values = cell.get_values(metric)
        return TaskResult(
            status=cell.get_status(metric),
            mean=None if values is None else float(values.mean()),
            uses_sources=cell.uses_sources,
            beats_trivial=beats_trivial_rates(results, task, cell),
            is_oracle=cell.oracle_source is not None,
            transfer_sign=effect.get_sign(WHOLE) if effect else None,
        )

    return {
        task: {
            label: summarize_cell(task, cell, effects[task].get(label))
            for label, cell in results.get_cells(task).items()
        }
        for task in results.manifest.tasks
    }


def summarize_algorithm(rank_summary: RankSummary, label: str) -> tuple[Value, Value]:
    """Return an algorithm's mean over the tasks and its average rank."""
    if label not in rank_summary.average_ranks:
        return Value(""), Value("not ranked")
    has_others = len(rank_summary.ranked_labels) > 1
    mean = format_number(rank_summary.overall_means[label], rank_summary.metric)
    rank = f"{rank_summary.average_ranks[label]:.2f}"
    return (
        Value(mean, best=has_others and label in rank_summary.find_best(rank_summary.overall_means)),
        Value(rank, best=has_others and label in find_lowest(rank_summary.average_ranks)),
    )


def build_summary(
    rank_summary: RankSummary, manifests: list[Manifest]
) -> tuple[list[Column], list[list[Value]], list[str]]:
    """Return the columns, rows and notes of a table with a row for each algorithm, from the best average rank."""
    metric = rank_summary.metric
    labels = rank_summary.labels_by_rank
    columns = [*build_text_columns("Algorithm"), Column(f"{METRICS[metric].title}, mean"), Column("Average rank")]
    rows = [[Value(label), *summarize_algorithm(rank_summary, label)] for label in labels]
    notes = ["Each task counts once, with its mean over the replicates. Rank 1 is the best, and ties share a rank."]
    counters: list[tuple[str, Callable[[str], tuple[int, int]], str]]
    if any(group.ablation for manifest in manifests for group in manifest.groups):
        note = "Transfer helps or hurts on a task if the learner differs significantly from itself without sources."
        counters = [
            ("Transfer helps", partial(rank_summary.count_transfer_signs, 1), note),
            ("Transfer hurts", partial(rank_summary.count_transfer_signs, -1), ""),
        ]
    else:
        note = "A win against target-only is a task with a better mean than the best learner there that uses no source."
        counters = [("Wins against target-only", rank_summary.count_wins, note)]
    metric_name = "cost" if any(manifest.costs for manifest in manifests) else manifests[0].error_metric
    note = f"A win against trivial is a task with {ERROR_WORDINGS[metric_name].win}."
    counters.append(("Wins against trivial", rank_summary.count_trivial_wins, note))
    for title, count, note in counters:
        counts = [count(label) for label in labels]
        if any(total for _, total in counts):
            columns.append(Column(title))
            notes[0] = f"{notes[0]} {note}".rstrip()
            for row, (wins, total) in zip(rows, counts, strict=True):
                row.append(Value(f"{wins} of {total}" if total else ""))
    return columns, rows, notes + rank_summary.list_notes()


def format_headline(rank_summary: RankSummary) -> str:
    """Name the algorithms with the best mean, and give that mean."""
    best = rank_summary.find_best(rank_summary.overall_means)
    if not best:
        return ""
    mean = format_number(rank_summary.overall_means[best[0]], rank_summary.metric)
    return f"{format_truncated_list(best, 2)}, {METRICS[rank_summary.metric].title}: {mean}"
