"""Describe a planned experiment in the records that its report reads."""

import numpy as np

from otl_bench._numeric.rows import is_table
from otl_bench.config.components import AlgorithmConfig, StepConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.errors import format_truncated_list
from otl_bench.experiment.encoders import list_embedding_steps, uses_embeddings
from otl_bench.experiment.overlap import OverlapIndex
from otl_bench.experiment.provenance import get_versions
from otl_bench.experiment.task import Task
from otl_bench.experiment.task_builder import TaskLayout, select_source_columns
from otl_bench.experiment.task_rows import format_time, has_lookahead
from otl_bench.results.records import (
    AlgorithmRecord,
    DomainRecord,
    InputColumnRecord,
    Manifest,
    SweepRecord,
    TaskRecord,
)


def build_manifest(
    experiment: ExperimentConfig, dataset: Dataset, tasks: dict[str, Task], layout: TaskLayout
) -> Manifest:
    """Describe the config and the data. The planner adds the algorithms and the run groups."""
    used_names = {name for target, sources in layout.values() for name in (target, *sources)}
    domains = {name: domain for name, domain in dataset.domains.items() if name in used_names}
    source_domains = select_source_columns(experiment, dataset)
    overlap_index = None if dataset.pairs else OverlapIndex(domains)
    notes = [_describe_dropped_columns(name, task) for name, task in tasks.items()]
    for name, task in tasks.items():
        if late_sources := [source for source in layout[name][1] if source not in task.sources]:
            names = format_truncated_list(late_sources)
            notes.append(f"Task {name} leaves out the sources with no label before its start: {names}.")
    return Manifest(
        kind=dataset.label_type.kind,
        name=experiment.name,
        title=experiment.title or experiment.name,
        config=experiment.model_dump(mode="json", by_alias=True, exclude_none=True),
        order=experiment.order,
        replicates=experiment.replicates,
        seed=experiment.seed,
        label_delay=experiment.label_delay,
        label_batch=experiment.label_batch,
        label_fraction=experiment.label_fraction,
        costs=next(iter(tasks.values())).protocol.costs,
        has_lookahead=any(map(has_lookahead, tasks.values())),
        tuning_metric=experiment.main_metric,
        coverage=getattr(experiment, "coverage", None),
        resample_sources=experiment.resample_sources,
        metrics=experiment.metrics,
        sweeps=[SweepRecord(**sweep.model_dump()) for sweep in experiment.sweep],
        classes=dataset.classes,
        credit=dataset.credit,
        notes=[*dataset.notes, *filter(None, notes)],
        input_columns=[InputColumnRecord(**record._asdict()) for record in dataset.column_records],
        domains={name: _describe_domain(domain, source_domains[name], dataset) for name, domain in domains.items()},
        tasks={name: _describe_task(task, overlap_index) for name, task in tasks.items()},
        algorithms={},
        groups=[],
        versions=get_versions(),
    )


def describe_algorithm(algorithm: AlgorithmConfig, task: Task) -> AlgorithmRecord:
    step_names = [_describe_step(step, algorithm) for step in algorithm.steps]
    if is_table(task.target.X) and not any(step.spec.accepts_tables for step in algorithm.steps):
        step_names.insert(0, "tabular (scale=False)" if step_names[:1] == ["tfidf"] else "tabular")
    if list_embedding_steps(algorithm, task.dataset) and not uses_embeddings(algorithm):
        step_names[0] = "embed" if step_names[0] == "tabular" else f"embed and {step_names[0]}"
    return AlgorithmRecord(
        name=algorithm.class_path or algorithm.name,
        settings=algorithm.describe_settings(),
        features=", then ".join(step_names) or "raw",
        latex_name=algorithm.latex_name,
    )


def _describe_step(step: StepConfig, algorithm: AlgorithmConfig) -> str:
    """Leave out a value that the algorithm's `tune` replaces."""
    fixed = {name: value for name, value in step.parameters.items() if f"{step.name}.{name}" not in algorithm.tune}
    return str(step.model_copy(update={"parameters": fixed}))


def _describe_task(task: Task, overlap_index: OverlapIndex | None) -> TaskRecord:
    record = TaskRecord(target=task.target_name, sources=list(task.sources))
    row_counts = {name: len(domain.y) for name, domain in {task.target_name: task.target, **task.sources}.items()}
    if task.target.time is not None:  # the task has only some rows of its domains
        record.start, record.row_counts = format_time(task.start), row_counts
    elif task.protocol.order == "stored" and task.target.true_labels is not None:  # a stream for each replicate
        record.row_counts = row_counts | {task.target_name: len(task.get_target_order(1))}
    if task.protocol.order != "shuffled":
        record.drift_spans = task.target.drift_spans
    if overlap_index and task.sources:
        record.overlap_fraction = overlap_index.compute_fraction(record.target, record.sources, row_counts)
    return record


def _describe_domain(domain: Domain, as_source: Domain, dataset: Dataset) -> DomainRecord:
    effective_size = None
    if domain.weights is not None:
        from otl_bench.learners.sources import compute_effective_sample_size

        effective_size = compute_effective_sample_size(domain.weights)
    return DomainRecord(
        rows=len(domain.y),
        columns=domain.n_features,
        source_columns=as_source.n_features,
        class_counts=domain.count_classes(len(dataset.classes)),
        label_moments=None if dataset.classes else (domain.y.mean(), domain.y.std()),
        effective_size=effective_size,
        fingerprint=domain.fingerprint,
    )


def _describe_dropped_columns(task_name: str, task: Task) -> str | None:
    column_names = task.dataset.column_names
    if task.target.columns is None or task.dataset.pairs or not column_names:
        return None
    is_in_sources = np.zeros(len(column_names), bool)
    for source in task.sources.values():
        is_in_sources |= True if source.columns is None else source.columns
    dropped_names = [column_names[index] for index in np.flatnonzero(is_in_sources & ~task.target.columns)]
    if not dropped_names:
        return None
    return f"Task {task_name} drops the columns that its target lacks: {format_truncated_list(dropped_names)}."
