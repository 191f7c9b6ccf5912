"""Create the TransferPipeline that a config's algorithm describes."""

import operator
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

from otl_bench.config.components import AlgorithmConfig, MethodConfig
from otl_bench.experiment.constructors import inspect_constructor
from otl_bench.experiment.features import create_steps
from otl_bench.experiment.task import Task
from otl_bench.learners.online import OnlineLearner
from otl_bench.pipeline import TransferPipeline
from otl_bench.registry import load_export

_get_constructor = cache(inspect_constructor)


def create_pipeline(
    task: Task, algorithm: AlgorithmConfig, seed: int, horizon: int | None, call: Callable[..., Any] = operator.call
) -> TransferPipeline:
    """`horizon` is the length of the stream. `call` gets a user's class or function, and its arguments."""
    learner = _create_learner(task, algorithm, seed, horizon, call)
    if algorithm.adapt:
        learner = _adapt_learner(learner, algorithm.adapt, seed)
    uses_sources = learner.uses_sources if algorithm.uses_sources is None else algorithm.uses_sources
    return TransferPipeline([*create_steps(algorithm.steps), learner], pretrain=uses_sources)


def _create_learner(
    task: Task, algorithm: AlgorithmConfig, seed: int, horizon: int | None, call: Callable[..., Any]
) -> OnlineLearner:
    factory = algorithm.spec.load_class() if algorithm.spec else resolve_name(str(algorithm.class_path))
    is_native = isinstance(factory, type) and issubclass(factory, OnlineLearner)
    shuffle = task.protocol.order != "stored"
    defaults: dict[str, Any] = {"random_state": seed, "seed": seed}
    if is_native:
        defaults |= {"shuffle": shuffle, "horizon": horizon, "vocabulary_size": _get_vocabulary_size(task, algorithm)}
    accepted_names = _get_constructor(factory).parameter_names
    parameters = {name: value for name, value in defaults.items() if name in accepted_names and value is not None}
    parameters |= algorithm.parameters
    learner = factory(**parameters) if algorithm.spec else call(factory, **parameters)
    if is_native:
        return learner
    wrapper = load_export(f"Incremental{algorithm.label_type.class_suffix}")
    return wrapper(estimator=learner, shuffle=shuffle, random_state=seed)


def _get_vocabulary_size(task: Task, algorithm: AlgorithmConfig) -> int | None:
    """Return the number of columns before the loader removed the empty ones, if the learner gets those columns."""
    if task.dataset.n_original_columns is None:
        return None
    preserves_columns = all(step.spec.load_class().preserves_columns for step in algorithm.steps)
    return task.dataset.n_original_columns if preserves_columns else None


def _adapt_learner(learner: OnlineLearner, method_config: MethodConfig, seed: int) -> OnlineLearner:
    parameters = dict(method_config.parameters)
    options = {"warmup": parameters.pop("warmup")} if "warmup" in parameters else {}
    method = method_config.spec.load_class()(random_state=seed, **parameters)
    return load_export(f"Adapted{learner.label_type.class_suffix}")(learner=learner, method=method, **options)
