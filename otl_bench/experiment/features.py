"""A task's sources and target, before and after preprocessing. All runs with the same steps share them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, Features, Rows, is_table, mask_columns, select_columns, stack_rows
from otl_bench._utils.cache import LRUCache
from otl_bench._utils.hashing import compute_digest, create_rng
from otl_bench.config.components import StepConfig
from otl_bench.experiment.task import Task
from otl_bench.learners.inputs import SourceData, fit_features
from otl_bench.limits import KERNEL_BYTES
from otl_bench.preprocessing.chain import TransformedSources, Transformer

_MAX_CACHED_STEP_LISTS = 3


class SourceSample(NamedTuple):
    data: SourceData
    orders: dict[str, Array]  # each source's indices into `data`, in its training order


class TaskFeatures(NamedTuple):
    sources: TransformedSources
    target: Rows


def create_steps(step_configs: Sequence[StepConfig]) -> list[Transformer]:
    return [step.spec.load_class()(**step.parameters) for step in step_configs]


def get_steps_key(step_configs: Sequence[StepConfig]) -> str:
    return compute_digest([step.get_canonical_form() for step in step_configs])


def can_use_sources(task: Task, step_configs: Sequence[StepConfig]) -> bool:
    """The sources of a task with pairs have other columns than the target, and need a paired step."""
    is_mapped = any(step.spec.requires_pairs for step in step_configs)
    return bool(task.sources) and (is_mapped or not task.dataset.pairs)


def get_source_sample(task: Task, replicate: int | None) -> SourceSample:
    """Return the sources as they are, or the bootstrap sample of a replicate. The task must have sources."""
    if replicate is None:
        return task.permanent_cache.get("sources", partial(_stack_sources, task))
    return task.cache.get(("sources", replicate), partial(_resample_sources, task, replicate))


def get_features(task: Task, step_configs: Sequence[StepConfig], replicate: int | None) -> TaskFeatures:
    key = ("features", get_steps_key(step_configs), replicate)
    return task.cache.get(key, partial(_compute_features, task, step_configs, replicate))


def select_target_columns(task: Task, X: Features) -> Features:
    if task.target.columns is None:
        return X
    indices = np.flatnonzero(task.target.columns)
    return X.iloc[:, indices] if is_table(X) else select_columns(X, indices)


def get_feature_types(task: Task) -> Array | None:
    feature_types = task.dataset.feature_types
    if feature_types is None or task.target.columns is None:
        return feature_types
    return feature_types[task.target.columns]


def _stack_sources(task: Task) -> SourceSample:
    domains = list(task.sources.values())
    row_counts = [len(domain.y) for domain in domains]
    orders = {}
    for (name, domain), start in zip(task.sources.items(), np.cumsum([0, *row_counts]), strict=False):
        is_stored = task.protocol.order == "stored" and domain.source_order is not None
        orders[name] = start + (domain.source_order if is_stored else np.arange(len(domain.y)))
    pairs = task.dataset.pairs
    if pairs:
        X = stack_rows([mask_columns(domain.X, domain.columns) for domain in domains])
        pairs = pairs[0], select_target_columns(task, pairs[1])
    else:
        X = select_target_columns(task, _concatenate([domain.X for domain in domains]))
    data = SourceData(
        X=X,
        y=task.decode_labels(np.concatenate([domain.y for domain in domains])),
        domain=np.repeat(list(task.sources), row_counts),
        sample_weight=np.concatenate(
            [np.ones(len(item.y)) if item.weights is None else item.weights for item in domains]
        ),
        columns={name: task.get_feature_mask(name) for name in task.sources},
        feature_types=None if pairs else get_feature_types(task),
        pairs=pairs,
        cache=LRUCache(_MAX_CACHED_STEP_LISTS),
        time=None if task.target.time is None else np.concatenate([np.asarray(domain.time) for domain in domains]),
    )
    return SourceSample(data, orders)


def _concatenate(parts: list[Features]) -> Features:
    if not is_table(parts[0]):
        return stack_rows(parts)
    import pandas as pd

    return pd.concat(parts, ignore_index=True)


def _resample_sources(task: Task, replicate: int) -> SourceSample:
    """Draw each source's rows of positive weight with replacement, in random order."""
    original = get_source_sample(task, None)
    draws = []
    for name, order in original.orders.items():
        candidates = order[original.data.sample_weight[order] > 0]
        draws.append(create_rng(task.get_source_seed(replicate), name, "bootstrap").choice(candidates, len(candidates)))
    data = original.data.select_rows(np.concatenate(draws))
    return SourceSample(data, {name: np.flatnonzero(data.domain == name) for name in original.orders})


def get_fitting_data(task: Task, step_configs: Sequence[StepConfig], replicate: int | None) -> SourceData:
    """Return the rows on which the steps are fitted. They have labels only if they are the sources."""
    if can_use_sources(task, step_configs):
        return get_source_sample(task, replicate).data
    if task.sources and task.dataset.pairs:  # the only rows with the target's columns outside the stream
        return SourceData(select_target_columns(task, task.dataset.pairs[1]), feature_types=get_feature_types(task))
    return SourceData(select_target_columns(task, task.target.X), feature_types=get_feature_types(task), is_target=True)


def _compute_features(task: Task, step_configs: Sequence[StepConfig], replicate: int | None) -> TaskFeatures:
    sources = fit_features(create_steps(step_configs), get_fitting_data(task, step_configs, replicate))

    def transform_target() -> Rows:
        rows = sources.steps.transform_rows(select_target_columns(task, task.target.X))
        # Runs share kernel matrices if those of HetOTLMS fit: one, and two more for each heterogeneous source.
        n_matrices = 1 + 2 * sum(task.get_feature_mask(name) is not None for name in task.sources)
        rows.cache = LRUCache(KERNEL_BYTES) if n_matrices * 8 * len(rows) ** 2 < 0.9 * KERNEL_BYTES else None
        return rows

    is_raw = not sources.steps.steps
    return TaskFeatures(
        sources, task.permanent_cache.get("raw target", transform_target) if is_raw else transform_target()
    )
