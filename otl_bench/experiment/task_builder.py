"""Build a config's tasks from its data set, and reject what only the data shows to be invalid."""

from dataclasses import replace

import numpy as np

from otl_bench._numeric.rows import is_table
from otl_bench._utils.schedule_values import SCHEDULE_KEYS
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import ColumnsConfig, ExperimentConfig
from otl_bench.config.section import ConfigError, check_distinct, check_name
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.evaluation.schedule import LabelSchedule
from otl_bench.experiment.encoders import uses_embeddings
from otl_bench.experiment.task import StreamProtocol, Task
from otl_bench.experiment.task_rows import restrict_to_start
from otl_bench.schema.labels import get_label_key

type TaskLayout = dict[str, tuple[str, list[str]]]  # the target and the sources, by task name


def build_protocol(experiment: ExperimentConfig, dataset: Dataset) -> StreamProtocol:
    schedule = LabelSchedule.parse(*(getattr(experiment, key) for key in SCHEDULE_KEYS))
    _check_durations(schedule, experiment.order, dataset)
    costs = _encode_costs(experiment.costs, dataset.classes)
    coverage = getattr(experiment, "coverage", 0.9)
    return StreamProtocol(experiment.order, experiment.seed, schedule, experiment.resample_sources, costs, coverage)


def build_tasks(experiment: ExperimentConfig, dataset: Dataset, layout: TaskLayout) -> dict[str, Task]:
    protocol = build_protocol(experiment, dataset)
    source_domains = select_source_columns(experiment, dataset)
    metadata = replace(dataset, domains={})  # a pickled task holds only its own domains
    tasks = {}
    for name, (target, source_names) in layout.items():
        sources = {source: source_domains[source] for source in source_names}
        task = Task(target, dataset.domains[target], sources, metadata, protocol)
        _check_sources(task)
        _check_stored_orders(task, experiment.replicates)
        tasks[name] = restrict_to_start(task)
    return tasks


def select_source_columns(experiment: ExperimentConfig, dataset: Dataset) -> dict[str, Domain]:
    """Return each domain with the columns that it keeps as a source."""
    domains = dict(dataset.domains)
    for name, selection in experiment.columns.items():
        mask = _build_column_mask(name, selection, dataset)
        available = domains[name].columns
        domains[name] = replace(domains[name], columns=mask if available is None else mask & available)
    return domains


def check_algorithm(task: Task, algorithm: AlgorithmConfig, index: int) -> None:
    key_path = ("algorithms", index)
    if not task.sources and algorithm.requires_sources:
        raise ConfigError(key_path, f"{algorithm.label} needs sources, and the target {task.target_name!r} has none")
    n_classes = len(task.dataset.classes)
    for component in [algorithm, *algorithm.steps]:
        if n_classes > 2 and component.spec and component.spec.two_classes_only:
            raise ConfigError(key_path, f"{component.name} takes two classes, and the data has {n_classes}")


def check_text_column(dataset: Dataset, experiment: ExperimentConfig) -> None:
    if not all(is_table(domain.X) for domain in dataset.domains.values()):
        index = [uses_embeddings(algorithm) for algorithm in experiment.algorithms].index(True)
        raise ConfigError(("algorithms", index), "the step embed needs a text column or images, and the data has none")


def _check_durations(schedule: LabelSchedule, order: str, dataset: Dataset) -> None:
    time = next(iter(dataset.domains.values())).time
    for key in schedule.duration_keys:
        if time is None or time.dtype.kind != "M":
            message = "a duration needs `dataset.time` with a column of dates; otherwise give a number of rows"
            raise ConfigError((key,), message)
        if order != "file":
            raise ConfigError((key,), f"a duration needs the rows in time order, but `order` is {order}")


def _encode_costs(costs: dict[str, float], classes: list[str]) -> list[float]:
    """A name matches a class as a label in the data would, so that 1.0 is the class 1."""
    classes_by_key = {get_label_key(name): name for name in classes}
    names = [name if name in classes else classes_by_key.get(get_label_key(name), name) for name in costs]
    for name, key in zip(names, costs, strict=True):
        check_name("class", name, classes, "costs", key)
    check_distinct("class", names, "costs")
    costs_by_class = dict(zip(names, costs.values(), strict=True))
    return [costs_by_class.get(name, 1.0) for name in classes] if costs else []


def _build_column_mask(domain_name: str, selection: ColumnsConfig, dataset: Dataset) -> np.ndarray:
    n_columns = dataset.n_original_columns or dataset.domains[domain_name].X.shape[1]
    ranges = [*selection.ranges, *((position, position) for position in selection.positions)]
    if selection.first:
        ranges.append((1, selection.first))
    mask = np.zeros(n_columns, bool)
    for first, last in ranges:
        if last > n_columns:
            raise ConfigError(("columns", domain_name), f"column {last:,} lies past the data's {n_columns:,} columns")
        mask[first - 1 : last] = True
    if dataset.original_column_indices is not None:
        mask = mask[dataset.original_column_indices]
    for index, name in enumerate(selection.names):
        mask[_find_column(name, dataset, ("columns", domain_name, "names", index))] = True
    return mask


def _find_column(name: str, dataset: Dataset, key_path: tuple[str | int, ...]) -> int:
    """An exact match takes precedence over one that ignores case."""
    column_names = dataset.column_names or []
    matches = [column for column in column_names if column.casefold() == name.casefold()]
    if matches and name not in matches:
        name = matches[0]
    for record in dataset.column_records:
        if record.dropped_reason and not matches and record.name.casefold() == name.casefold():
            raise ConfigError(key_path, f"the column {record.name!r} is not a feature: {record.dropped_reason}")
    return column_names.index(check_name("column", name, column_names, *key_path))


def _check_sources(task: Task) -> None:
    for name, source in task.sources.items():
        mask = task.get_feature_mask(name)
        if mask is not None and not mask.any():
            message = f"the source {name!r} shares no column with the target {task.target_name!r}"
            raise ConfigError(("dataset",), f"{message}; unrelated columns need `pairs`")
        if shared_row_count := task.target.count_shared_rows(source):
            message = (
                f"the source {name!r} and the target {task.target_name!r} share {shared_row_count:,} rows of one file, "
                "which would reveal the target's labels; give them `rows` ranges that do not overlap"
            )
            raise ConfigError(("dataset", "domains", task.target_name), message)


def _check_stored_orders(task: Task, replicates: int) -> None:
    order_count = 0 if task.target.target_orders is None else len(task.target.target_orders)
    if task.protocol.order == "stored" and order_count < replicates:
        message = f"{task.target_name!r} has {order_count} stored orders (ID_new) for {replicates} replicates"
        raise ConfigError(("order",), message)
