"""Work in the main process before the first run: size checks, and text embeddings."""

from functools import partial

import scipy.sparse as sp

from otl_bench._numeric.rows import Matrix
from otl_bench.config.components import StepConfig
from otl_bench.config.section import ConfigError
from otl_bench.datasets.domain import is_table
from otl_bench.experiment.encoders import list_embedding_steps
from otl_bench.experiment.features import (
    can_use_sources,
    create_steps,
    get_features,
    get_source_sample,
    select_target_columns,
)
from otl_bench.experiment.models import create_pipeline
from otl_bench.experiment.spec import ClassifierRunSpec
from otl_bench.experiment.task import Task
from otl_bench.limits import MAX_DENSE_VALUES

_ASSUMED_MAX_FEATURES = 2**19  # of an encoder's output: hashed words, embeddings and the other columns


def check_run_size(task: Task, spec: ClassifierRunSpec) -> None:
    """Raise ConfigError if a step's dense output or the learner would exceed its limit."""
    steps = create_steps(spec.algorithm.steps)
    try:
        if not is_table(task.target.X) and all(step.preserves_columns for step in steps):
            _check_sizes(task, spec, _get_large_matrices(task, spec.algorithm.steps), task.target.n_features)
        elif task.sources and _may_exceed_limits(task, spec):
            # Only the fitted steps determine the number of features. Fitting them checks their own limits.
            _check_sizes(task, spec, [], get_features(task, spec.algorithm.steps, None).target.n_features)
    except ValueError as error:
        message = f"{spec.algorithm.label} on the target {task.target_name!r}: {error}"
        raise ConfigError(("algorithms", spec.algorithm_index), message) from None


def cache_embeddings(task: Task, spec: ClassifierRunSpec) -> None:
    """Encode each text once, with a progress bar, so that every run reads the embeddings from the disk cache."""
    frames = [domain.X for domain in (task.target, *task.sources.values())]
    for step in create_steps(list_embedding_steps(spec.algorithm)):
        task.permanent_cache.get(repr(step.get_params()), partial(step.cache_embeddings, frames))


def _check_sizes(task: Task, spec: ClassifierRunSpec, step_inputs: list[Matrix], n_features: int) -> None:
    for step in create_steps(spec.algorithm.steps):
        for X in step_inputs:
            step.check_size(X)
    if not spec.external_modules:  # users' code is never imported in this process
        pipeline = create_pipeline(task, spec.algorithm, seed=0, horizon=spec.n_rows)
        n_sources = 1 if spec.only_source else len(task.sources)
        pipeline.steps[-1].check_size(n_features, len(task.classes), n_sources if pipeline.pretrain else 0)


def _may_exceed_limits(task: Task, spec: ClassifierRunSpec) -> bool:
    """Check an empty sparse matrix that is at least as wide as the output of the steps."""
    n_features = max(task.target.n_features, _ASSUMED_MAX_FEATURES)
    has_matrix_step = not all(step.spec.accepts_tables for step in spec.algorithm.steps)
    step_inputs = [sp.csr_array((_count_rows(task), n_features))] if has_matrix_step else []
    try:
        _check_sizes(task, spec, step_inputs, n_features)
    except ValueError:
        return True
    return False


def _get_large_matrices(task: Task, steps: list[StepConfig]) -> list[Matrix]:
    """Stack the sources only if they could exceed the limit for a dense matrix."""
    if not steps or _count_rows(task) * task.target.n_features <= MAX_DENSE_VALUES:
        return []
    target = select_target_columns(task, task.target.X)
    return [target, get_source_sample(task, None).data.X] if can_use_sources(task, steps) else [target]


def _count_rows(task: Task) -> int:
    return len(task.target.y) + sum(len(source.y) for source in task.sources.values())
