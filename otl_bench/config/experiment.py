"""The schema of a classification or regression experiment."""

from collections import Counter
from typing import Annotated, ClassVar, Self

from pydantic import Field, PositiveInt, ValidationInfo, field_validator, model_validator

from otl_bench._utils.schedule_values import parse_schedule_value
from otl_bench.config.base import BaseExperimentConfig
from otl_bench.config.components import AlgorithmConfig, RegressorConfig, StepConfig, format_parameters
from otl_bench.config.datasets import AnyDatasetConfig
from otl_bench.config.section import (
    AS_LIST,
    ConfigError,
    Name,
    Section,
    build_choice_validator,
    check_distinct,
    check_name,
)
from otl_bench.config.sweeps import TASK_PARAMETERS, MetricName, SweepConfig
from otl_bench.evaluation.metrics import choose_main_metric, get_metric_names
from otl_bench.schema.label_types import CATEGORICAL, NUMERIC, LabelType

RowsOrDuration = Annotated[int | str, Field(union_mode="left_to_right")]


class ColumnsConfig(Section):
    """The columns that a domain keeps as a source. Positions count from 1, and a range includes its end."""

    shorthand = "first"
    first: PositiveInt | None = None
    ranges: list[tuple[PositiveInt, PositiveInt]] = []
    positions: list[PositiveInt] = []
    names: list[Name] = []

    @model_validator(mode="after")
    def _validate_selection(self) -> Self:
        if not (self.first or self.ranges or self.positions or self.names):
            raise ValueError("give first, ranges, positions or names")
        if any(last < first for first, last in self.ranges):
            raise ConfigError(("ranges",), "a range is [first, last], and last may not be less than first")
        return self


class TaskConfig(Section):
    shorthand = "target"
    target: Name
    sources: Annotated[list[Name], AS_LIST] | None = None
    name: Name = ""

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        self.name = self.name or self.target
        check_distinct("source", self.sources or [], "sources")
        if self.target in (self.sources or []):
            raise ConfigError(("sources",), f"{self.target!r} is the target; as a source it would reveal its labels")
        return self


class ExperimentConfig(BaseExperimentConfig):
    label_type: ClassVar[LabelType] = CATEGORICAL
    dataset: AnyDatasetConfig
    columns: dict[Name, ColumnsConfig] = {}
    tasks: Annotated[list[TaskConfig], AS_LIST] | None = Field(None, min_length=1)
    features: Annotated[list[StepConfig], AS_LIST] = []
    algorithms: Annotated[list[AlgorithmConfig], AS_LIST] = Field(min_length=1)
    order: Annotated[str, build_choice_validator("order", ["shuffled", "file", "stored"])] = "shuffled"
    label_delay: RowsOrDuration = 0
    label_batch: RowsOrDuration = 1
    label_fraction: float = Field(1.0, ge=0, le=1)
    costs: dict[Name, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    resample_sources: bool = False
    measure_transfer: bool = True
    metrics: Annotated[list[MetricName], AS_LIST] = Field(list(CATEGORICAL.default_metrics), min_length=1)
    sweep: Annotated[list[SweepConfig], AS_LIST] = []

    @field_validator("label_delay", "label_batch")
    @classmethod
    def _validate_interval(cls, value: int | str, info: ValidationInfo) -> int | str:
        """A duration stays as it was typed, for the tables' notes."""
        parsed = parse_schedule_value(str(info.field_name), value)
        return parsed if isinstance(parsed, int) else str(value)

    @property
    def main_metric(self) -> str:
        return choose_main_metric(self.metrics, self.label_type.error_metric)

    def resolve_defaults(self, is_ordered: bool) -> Self:
        """Return a copy with the defaults that depend on whether the data set has a temporal order."""
        experiment = self.model_copy()
        if "order" not in self.model_fields_set and (is_ordered or self.dataset.default_order != self.order):
            experiment.order = "file" if is_ordered else self.dataset.default_order
        if experiment.order == "file" and not self.resample_sources and "replicates" not in self.model_fields_set:
            experiment.replicates = 1
        return experiment

    def resolve_tasks(self, domain_names: list[str]) -> dict[str, tuple[str, list[str]]]:
        """Map each task to its target and sources, which must be in `domain_names`."""
        domains = dict.fromkeys(domain_names)
        for name in self.columns:
            check_name("domain", name, domains, "columns", name)
        default_sources = self.dataset.get_default_tasks(domain_names)
        if self.tasks is None:
            return {target: (target, sources) for target, sources in default_sources.items()}
        tasks = {}
        for index, task in enumerate(self.tasks):
            valid_targets = default_sources if task.sources is None else domains
            check_name("target", task.target, valid_targets, "tasks", index, "target")
            for source in task.sources or []:
                check_name("domain", source, domains, "tasks", index, "sources")
            tasks[task.name] = task.target, default_sources[task.target] if task.sources is None else task.sources
        return tasks

    def select_swept_algorithms(self, sweep_number: int, swept_classes: set[str]) -> list[AlgorithmConfig]:
        """Select the rows that have the sweep's parameter, as `swept_classes` do, and leave it open.

        A value that all of them share under their default labels is the setting of the tables, not of a row.
        """
        name = self.sweep[sweep_number].parameter
        if self.sweep[sweep_number].changes_task:
            return self.algorithms
        rows = [row for row in self.algorithms if row.class_path in swept_classes or name in row.get_parameter_names()]
        values = [row.get_own_parameters(self.features).get(name, ...) for row in rows]
        is_common = all(value == values[0] and row.label == row.name for row, value in zip(rows, values, strict=True))
        if selected := [row for row, value in zip(rows, values, strict=True) if is_common or value is ...]:
            return selected
        message = f"every algorithm fixes {name}; remove it from those to be swept"
        raise ConfigError(("sweep", sweep_number, "parameter"), message)

    def check_sweep_parameter(self, sweep_number: int, constructor_parameters: list[str]) -> None:
        """`constructor_parameters` are those of the users' classes."""
        names = {name for algorithm in self.algorithms for name in algorithm.get_parameter_names()}
        valid_names = sorted({*TASK_PARAMETERS, *self.dataset.sweep_keys, *names, *constructor_parameters})
        check_name("parameter", self.sweep[sweep_number].parameter, valid_names, "sweep", sweep_number, "parameter")

    @model_validator(mode="after")
    def _validate_experiment(self) -> Self:
        self._assign_labels()
        check_distinct("task", [task.name for task in self.tasks or []], "tasks", advice="; give each a `name`")
        check_distinct("metric", self.metrics, "metrics")
        for index, name in enumerate(self.metrics):
            self._check_metric(name, "metrics", index)
        if self.costs and self.label_type is NUMERIC:
            raise ConfigError(("costs",), "`costs` needs categorical labels, but they are numeric")
        if self.costs and "metrics" not in self.model_fields_set:
            self.metrics = ["cost", "mistakes"]
        if self.dataset.has_known_concept and "metrics" not in self.model_fields_set:
            self.metrics = [self.metrics[0], "regret", *(name for name in self.metrics[1:] if name != "time")]
        has_pairs = getattr(self.dataset, "pairs", None) is not None
        if has_pairs and self.tasks is None:
            raise ConfigError(("dataset", "pairs"), "pairs map one side to the other, so the config must list `tasks`")
        for index, algorithm in enumerate(self.algorithms):
            if algorithm.features is None:
                algorithm.features = self.features
            try:
                _validate_step_order(algorithm, has_pairs)
                algorithm.validate_grid()
            except ConfigError as error:
                raise ConfigError(("algorithms", index, *error.key_path), str(error)) from None
        for number, sweep in enumerate(self.sweep):
            sweep.attach_dataset(self.dataset, "sweep", number)
            if not any(map(sweep.requires_signature, self.algorithms)):
                self.check_sweep_parameter(number, [])
            sweep.check_values(self.algorithms, "sweep", number)
            sweep.metric = sweep.metric or ("cost" if self.costs else self.label_type.error_metric)
            self._check_metric(sweep.metric, "sweep", number, "metric")
        if domain_names := self.dataset.get_domain_names():
            self.resolve_tasks(domain_names)
        return self

    def _check_metric(self, name: str, *key_path: str | int) -> None:
        if name not in (valid_names := get_metric_names(self.label_type.kind)):
            message = f"the metric {name} does not apply to {self.label_type.name} labels (`dataset.label_type`)"
            raise ConfigError(key_path, f"{message}; expected one of {', '.join(valid_names)}")
        if name == "regret" and not self.dataset.has_known_concept:
            raise ConfigError(key_path, "the metric regret needs a known concept, which only `kind: synthetic` has")

    def _assign_labels(self) -> None:
        """The default label of an algorithm that occurs more than once includes its settings."""
        unlabeled = [algorithm for algorithm in self.algorithms if algorithm.label is None]
        for algorithm in unlabeled:
            algorithm.label = f"{algorithm.name} + {algorithm.adapt.name}" if algorithm.adapt else algorithm.name
        label_counts = Counter(algorithm.label for algorithm in unlabeled)
        for algorithm in unlabeled:
            if label_counts[algorithm.label] > 1 and (suffix := _format_label_suffix(algorithm)):
                algorithm.label = f"{algorithm.label} ({suffix})"
        labels = [algorithm.label for algorithm in self.algorithms]
        check_distinct("algorithm", labels, "algorithms", advice="; give each a `label`")


class RegressionConfig(ExperimentConfig):
    label_type = NUMERIC
    algorithms: Annotated[list[RegressorConfig], AS_LIST] = Field(min_length=1)  # type: ignore[assignment]
    metrics: Annotated[list[MetricName], AS_LIST] = Field(list(NUMERIC.default_metrics), min_length=1)
    coverage: float = Field(0.9, gt=0, lt=1)


def _format_label_suffix(algorithm: AlgorithmConfig) -> str:
    method_parameters = algorithm.adapt.parameters if algorithm.adapt else {}
    parts = [format_parameters(algorithm.parameters | method_parameters)]
    if algorithm.features is not None:
        parts.append(", ".join(map(str, algorithm.features)) or "raw")
    if algorithm.pretrain is not None:
        parts.append("from sources" if algorithm.pretrain else "no sources")
    if algorithm.tune:
        parts.append("tuned")
    return ", ".join(filter(None, parts))


def _validate_step_order(algorithm: AlgorithmConfig, has_pairs: bool) -> None:
    for index, step in enumerate(algorithm.steps):
        if step.spec.requires_pairs and (index > 0 or not has_pairs):
            raise ConfigError((), "cca and translate need `dataset.pairs`, and must come first")
        if step.spec.two_classes_only and algorithm.label_type is NUMERIC:
            raise ConfigError((), f"the step {step.name} takes two classes, but the labels are numeric")
        if step.spec.accepts_tables and index > 0:
            raise ConfigError((), f"the step {step.name} takes the table's columns, so it must come first")
    if has_pairs and algorithm.uses_sources and not any(step.spec.requires_pairs for step in algorithm.steps):
        raise ConfigError((), f"the sources have other columns, so {algorithm.label} needs the step cca or translate")
