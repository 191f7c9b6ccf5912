"""Define a deployment from a study's config, with the seeds, tuning and source rows of its backtest."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import yaml
from threadpoolctl import threadpool_limits

from otl_bench._numeric.rows import is_table
from otl_bench.config.components import AlgorithmConfig, format_parameters
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.files import FilesConfig
from otl_bench.config.load import Config
from otl_bench.config.section import ConfigError
from otl_bench.config.selection import Selection
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.file_tables import TIME_REASON
from otl_bench.deployment.api import Deployment, check_new_directory
from otl_bench.deployment.definition import Definition, FileLayout, StoredSources
from otl_bench.deployment.description import Describer
from otl_bench.deployment.estimators import describe_columns, describe_pipeline
from otl_bench.deployment.inputs import InputColumn, MatrixInput, TableInput
from otl_bench.errors import InputError
from otl_bench.experiment.constructors import add_import_directory
from otl_bench.experiment.datasets import load_configured_dataset
from otl_bench.experiment.encoders import resolve_encoders, uses_embeddings
from otl_bench.experiment.features import get_fitting_data, get_source_sample
from otl_bench.experiment.models import create_pipeline
from otl_bench.experiment.plan import runs_on_each_source
from otl_bench.experiment.run import get_training_order, tune_algorithm
from otl_bench.experiment.task import Task
from otl_bench.experiment.task_builder import (
    build_protocol,
    build_tasks,
    check_algorithm,
    check_text_column,
    select_source_columns,
)
from otl_bench.learners.inputs import SourceData

_SPARE_COLUMN_COUNT = 2**13
_logger = logging.getLogger("otl_bench")


def create_from_config(
    directory: Path, config: Config, algorithm_name: str | None, task_name: str | None
) -> Deployment:
    """Without `task_name`, every domain is a source."""
    algorithm = _select_algorithm(config, algorithm_name)
    check_new_directory(directory)
    with config.locate_errors():
        try:
            return Deployment._store(directory, *_define_from_config(config, algorithm, task_name))
        except ConfigError, InputError, OSError:
            raise
        except Exception as error:  # a user's class may raise anything
            key_path = ("algorithms", config.experiment.algorithms.index(algorithm))
            raise ConfigError(key_path, f"{algorithm.label}: {type(error).__name__}: {error}") from None


def _select_algorithm(config: Config, name: str | None) -> AlgorithmConfig:
    if not isinstance(config.experiment, ExperimentConfig):
        raise InputError(f"{config.document.display_name}: a deployment needs a classification or regression config")
    selection = Selection(algorithms=(name,) if name else ())
    algorithms = selection.select_algorithms(config.experiment)
    if len(algorithms) > 1:
        raise InputError(f"--algorithm: name one of {', '.join(repr(item.label) for item in algorithms)}")
    selection.check_config(config)
    return algorithms[0]


def _define_from_config(
    config: Config[ExperimentConfig], algorithm: AlgorithmConfig, task_name: str | None
) -> tuple[Definition, list[Any], StoredSources]:
    """Return the definition, the class labels and the sources."""
    keep_text = uses_embeddings(algorithm)
    dataset = load_configured_dataset(config.experiment.dataset, config.directory, keep_text, config.experiment.seed)
    experiment = config.experiment.resolve_defaults(dataset.is_ordered)
    if keep_text:
        check_text_column(dataset, experiment)
    task = _build_task(experiment, dataset, task_name)
    check_algorithm(task, algorithm, experiment.algorithms.index(algorithm))
    if len(task.sources) > 1 and runs_on_each_source(algorithm, task):
        _logger.warning("%s gets the pooled sources here; the study scores it on one source at a time", algorithm.label)
    if algorithm.external_modules:
        add_import_directory(config.directory)
    algorithm, _ = resolve_encoders(algorithm, config.directory, dataset)
    if algorithm.tune:
        with threadpool_limits(1, "blas"):
            tuned_parameters = tune_algorithm(task, algorithm, experiment.main_metric)
        _logger.info("Tuned on the sources: %s", format_parameters(tuned_parameters))
        algorithm = algorithm.replace_parameters(tuned_parameters)
    seed, describer = task.get_source_seed(None), Describer()
    pipeline = create_pipeline(task, algorithm, seed, len(task.target.y) if task_name else None, describer.record_call)
    data, order = get_fitting_data(task, algorithm.steps, None), None
    if data.y is not None:
        order = get_training_order(task, algorithm, get_source_sample(task, None), None, seed)
        data = replace(data, y=task.encode_labels(data.y))
    files = experiment.dataset if isinstance(experiment.dataset, FilesConfig) else None
    model_input, kept_columns = _describe_input(task, data, bool(files and files.text))
    n_spare_columns = 0
    if dataset.n_original_columns and not dataset.pairs:  # live rows have columns that no file uses
        n_spare_columns = min(_SPARE_COLUMN_COUNT, dataset.n_original_columns - data.X.shape[1])
        data = _append_empty_columns(data, n_spare_columns)
    ignored_columns = [record.name for record in dataset.column_records if record.dropped_reason]
    settings = experiment.model_copy(update={"algorithms": [algorithm]}).model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude={"sweep", "tasks"}
    )
    definition = Definition(
        algorithm=str(algorithm.label),
        model=describe_pipeline(pipeline, describer, data.X),
        input=model_input,
        kept_columns=kept_columns,
        n_spare_columns=n_spare_columns,
        ignored_columns=ignored_columns + ([files.label or "label", *filter(None, [files.domain])] if files else []),
        source_names=[] if data.y is None else list(task.sources),
        is_target=data.is_target,
        n_classes=len(dataset.classes),
        coverage=None if dataset.classes else task.protocol.coverage,
        label_format=dataset.label_format,
        has_fixed_classes=bool(files and files.classes),
        costs=task.protocol.costs,
        metrics=[name for name in experiment.metrics if name != "regret" and "metrics" in config.document.data],
        files=_describe_files(files, dataset),
        config_text=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None),
        import_directory=str(config.directory) if algorithm.external_modules else None,
    )
    return definition, _convert_class_names(dataset.classes), StoredSources(data, order)


def _build_task(experiment: ExperimentConfig, dataset: Dataset, name: str | None) -> Task:
    layout = experiment.resolve_tasks(list(dataset.domains))
    if name:
        Selection(tasks=(name,)).select_names("task", list(layout))
        return build_tasks(experiment.model_copy(update={"replicates": 1}), dataset, {name: layout[name]})[name]
    if dataset.pairs:
        raise ConfigError(("dataset", "pairs"), "pairs map one side to the other, so name the task with --task")
    any_target = replace(next(iter(dataset.domains.values())), columns=None)  # it gives the columns, and no rows
    return Task(
        "", any_target, select_source_columns(experiment, dataset), dataset, build_protocol(experiment, dataset)
    )


def _describe_input(task: Task, data: SourceData, has_text_key: bool) -> tuple[Any, list[int] | None]:
    """Also return the columns of a matrix that the model gets, if they are not simply the first ones."""
    dataset, X = task.dataset, task.target.X
    if is_table(X):
        return TableInput(columns=describe_columns(data, dataset.cell_formats, is_encoded=True)), None
    indices = np.arange(X.shape[1]) if dataset.original_column_indices is None else dataset.original_column_indices
    indices = indices if task.target.columns is None else indices[task.target.columns]
    is_prefix = dataset.n_original_columns is None and indices[-1] == len(indices) - 1
    kept_columns = None if is_prefix else indices.tolist()
    if has_text_key:
        (name,) = (record.name for record in dataset.column_records if not record.dropped_reason)
        return TableInput(columns=[InputColumn(name=name, type="text")], form="word_counts"), kept_columns
    if dataset.column_names:
        names = [dataset.column_names[index] for index in indices]
        return MatrixInput(n_columns=len(names), is_sparse=sp.issparse(X), names=names), None
    n_columns = len(indices) if is_prefix else dataset.n_original_columns or X.shape[1]
    return MatrixInput(n_columns=n_columns, is_sparse=sp.issparse(X)), kept_columns


def _append_empty_columns(data: SourceData, count: int) -> SourceData:
    """A source that lacks any column lacks these too."""
    X = sp.csr_array((data.X.data, data.X.indices, data.X.indptr), (data.X.shape[0], data.X.shape[1] + count))
    masks = data.columns and {name: x if x is None else np.pad(x, (0, count)) for name, x in data.columns.items()}
    types = None if data.feature_types is None else np.pad(data.feature_types, (0, count), "edge")
    return replace(data, X=X, columns=masks, feature_types=types)


def _describe_files(files: FilesConfig | None, dataset: Dataset) -> FileLayout:
    if files is None:
        return FileLayout()
    options = files.model_dump(include={"label", "format", "encoding", "sheet", "column_names", "matrix"})
    times = [
        InputColumn(name=record.name, type=record.type, format=dataset.cell_formats[record.name])
        for record in dataset.column_records
        if record.dropped_reason == TIME_REASON
    ]
    return FileLayout(**options, time=times[0] if times else None, first_index=dataset.first_index)


def _convert_class_names(names: list[str]) -> list[Any]:
    """Classes that are all integers are returned as integers, in Python and in JSON."""
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", name) for name in names)
    return list(map(int, names)) if are_integers else list(names)
