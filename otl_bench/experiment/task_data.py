"""A config's tasks as plain arrays, for programs that use the estimators directly."""

from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, Features, Matrix
from otl_bench.config.components import StepConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import load_config
from otl_bench.errors import InputError
from otl_bench.experiment.datasets import load_configured_dataset
from otl_bench.experiment.task import Task
from otl_bench.experiment.task_builder import build_tasks


class TaskData(NamedTuple):
    """The labels are numbers, -1 and 1 for two classes, or class indices."""

    X_source: Features  # all sources, stacked
    y_source: Array
    domain: Array  # the name of each row's source
    X: Features  # the target, in the order of its file
    y: Array
    columns: dict[str, Array] | None = None  # the feature mask of each source that lacks some of the target's
    is_ordered: bool = False
    feature_types: Array | None = None
    sample_weight: Array | None = None
    pairs: tuple[Matrix, Matrix] | None = None
    time: Array | None = None  # of the target's rows


def load_tasks(config: str | PathLike[str], features: Sequence[str | dict[str, object]] = ()) -> dict[str, TaskData]:
    """Load the sources and the target of each task of a config.

    Parameters
    ----------
    config : path or str
        A YAML file, or the name of a bundled config.
    features : list, optional
        Steps to fit on each task's sources and to apply, written as in a config. The config's own are not applied.

    Returns
    -------
    dict of TaskData
        Named tuples by task name, with the fields ``X_source``, ``y_source``, ``domain``, ``X``, ``y``, ``columns``,
        ``is_ordered``, ``feature_types``, ``sample_weight``, ``pairs`` and ``time``. With times, a task has only the
        rows that its backtest uses.

    Examples
    --------
    >>> task = load_tasks("digits")["rotated"]
    >>> task.X_source.shape, task.X.shape
    ((1348, 64), (449, 64))
    """
    loaded_config = load_config(config)
    experiment = loaded_config.experiment
    if not isinstance(experiment, ExperimentConfig):
        raise InputError(f"{config}: load_tasks takes a classification or regression config")
    steps = [StepConfig.model_validate(step) for step in features]
    keep_text = any(step.name == "embed" for step in steps)
    with loaded_config.locate_errors():
        dataset = load_configured_dataset(experiment.dataset, loaded_config.directory, keep_text, experiment.seed)
        experiment = experiment.resolve_defaults(dataset.is_ordered).model_copy(update={"replicates": 1})
        tasks = build_tasks(experiment, dataset, experiment.resolve_tasks(list(dataset.domains)))
    return {name: _export_task(task, steps) for name, task in tasks.items()}


def _export_task(task: Task, steps: list[StepConfig]) -> TaskData:
    from otl_bench.experiment.features import get_feature_types, get_features, get_source_sample, select_target_columns

    X = select_target_columns(task, task.target.X)
    y = task.decode_labels(task.target.y)
    is_ordered = task.protocol.order == "file" or bool(task.target.drift_spans)
    data = TaskData(X[:0], y[:0], np.array([], str), X, y, None, is_ordered, get_feature_types(task))
    data = data._replace(time=task.target.time)
    masks = {}
    if task.sources:
        sources = get_source_sample(task, None).data
        masks = sources.columns
        data = data._replace(
            X_source=sources.mask_features(),
            y_source=sources.y,
            domain=sources.domain,
            feature_types=sources.feature_types,
            sample_weight=None if (sources.sample_weight == 1).all() else sources.sample_weight,
            pairs=sources.pairs,
        )
    if steps:
        features = get_features(task, steps, None)
        masks = features.sources.steps.masks
        data = data._replace(
            X_source=features.sources.rows.matrix,
            X=features.target.matrix,
            feature_types=features.target.feature_types,
            pairs=None,
        )
    task.clear_caches()
    return data._replace(columns={str(name): mask for name, mask in masks.items() if mask is not None} or None)
