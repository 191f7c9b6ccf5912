"""A task's sources and target after preprocessing. All runs with the same steps share them."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, Matrix, Rows, mask_columns, select_columns, stack_rows
from otl_bench._utils.cache import LRUCache
from otl_bench._utils.hashing import compute_digest, create_rng
from otl_bench.config.components import StepConfig
from otl_bench.datasets.domain import is_table
from otl_bench.experiment.task import Task
from otl_bench.limits import KERNEL_BYTES
from otl_bench.preprocessing.chain import (
    FittedSteps,
    SourceData,
    TransformedSources,
    Transformer,
    complete_steps,
    fit_steps,
    select_rows,
)

if TYPE_CHECKING:
    import pandas as pd


class SourceSample(NamedTuple):
    data: SourceData
    order: Array  # indices into `data`: source after source, each in its training order

    def split_order(self) -> dict[Hashable, Array]:
        """Return each source's part of `order`."""
        ends = np.cumsum(np.bincount(self.data.source_indices[self.order], minlength=len(self.data.masks)))
        return dict(zip(self.data.masks, np.split(self.order, ends[:-1]), strict=True))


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
    """Return the sources as they are, or the bootstrap sample of a replicate."""
    if replicate is None or not task.sources:
        return task.permanent_cache.get("sources", partial(_stack_sources, task))
    return task.cache.get(("sources", replicate), partial(_resample_sources, task, replicate))


def get_features(task: Task, step_configs: Sequence[StepConfig], replicate: int | None) -> TaskFeatures:
    key = ("features", get_steps_key(step_configs), replicate)
    return task.cache.get(key, partial(_compute_features, task, step_configs, replicate))


def get_target_features(
    task: Task, step_configs: Sequence[StepConfig], replicate: int | None
) -> tuple[FittedSteps, Rows]:
    """Return what a target-only learner needs. Without any step, the sources are not even stacked."""
    if step_configs or is_table(task.target.X):
        features = get_features(task, step_configs, replicate)
        return features.sources.steps, features.target
    identity = FittedSteps([], {}, get_feature_types(task))
    return identity, _transform_target(task, identity)


def select_target_columns(task: Task, X: Matrix | pd.DataFrame) -> Matrix | pd.DataFrame:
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
    if not domains:
        X = select_target_columns(task, select_rows(task.target.X, slice(0)))
        return SourceSample(_create_unlabeled_data(X, get_feature_types(task)), np.arange(0))
    row_counts = [len(domain.y) for domain in domains]
    starts = np.cumsum([0, *row_counts])
    sample_weight = np.ones(starts[-1])
    for domain, start in zip(domains, starts, strict=False):
        if domain.weights is not None:
            sample_weight[start : start + len(domain.y)] = domain.weights
    order = np.arange(starts[-1])
    if task.protocol.order == "stored":
        orders = [np.arange(len(item.y)) if item.source_order is None else item.source_order for item in domains]
        order = np.concatenate([start + indices for start, indices in zip(starts, orders, strict=False)])
    pairs = task.dataset.pairs
    if pairs:
        X = stack_rows([mask_columns(domain.X, domain.columns) for domain in domains])
        pairs = pairs[0], select_target_columns(task, pairs[1])
    else:
        X = select_target_columns(task, _concatenate([domain.X for domain in domains]))
    data = SourceData(
        X=X,
        y=task.classes[np.concatenate([domain.y for domain in domains])],
        source_indices=np.repeat(np.arange(len(domains)), row_counts),
        masks={name: task.get_feature_mask(name) for name in task.sources},
        sample_weight=sample_weight,
        feature_types=None if pairs else get_feature_types(task),
        pairs=pairs,
    )
    return SourceSample(data, order)


def _concatenate(parts: list[Matrix] | list[pd.DataFrame]) -> Matrix | pd.DataFrame:
    if not is_table(parts[0]):
        return stack_rows(parts)
    import pandas as pd

    return pd.concat(parts, ignore_index=True)


def _create_unlabeled_data(X: Matrix | pd.DataFrame, feature_types: Array | None) -> SourceData:
    n_samples = X.shape[0]
    return SourceData(X, None, np.zeros(n_samples, np.intp), {"pairs": None}, np.ones(n_samples), feature_types)


def _resample_sources(task: Task, replicate: int) -> SourceSample:
    """Draw each source's rows of positive weight with replacement, in random order."""
    original = get_source_sample(task, None)
    draws = []
    for name, order in original.split_order().items():
        candidates = order[original.data.sample_weight[order] > 0]
        draws.append(create_rng(task.get_source_seed(replicate), name, "bootstrap").choice(candidates, len(candidates)))
    indices = np.concatenate(draws)
    return SourceSample(original.data.select_rows(indices), np.arange(len(indices)))


def _compute_features(task: Task, step_configs: Sequence[StepConfig], replicate: int | None) -> TaskFeatures:
    data = get_source_sample(task, replicate).data
    if data.pairs and not can_use_sources(task, step_configs):
        # The pairs are the only rows with the target's columns outside the stream.
        data = _create_unlabeled_data(data.pairs[1], get_feature_types(task))
    sources = fit_steps(complete_steps(create_steps(step_configs), data.X), data)
    sources.rows.cache = LRUCache(KERNEL_BYTES)  # for the Gaussian source models
    return TaskFeatures(sources, _transform_target(task, sources.steps))


def _transform_target(task: Task, steps: FittedSteps) -> Rows:
    if steps.steps:
        return _create_shared_rows(task, steps)
    return task.permanent_cache.get("raw target", partial(_create_shared_rows, task, steps))


def _create_shared_rows(task: Task, steps: FittedSteps) -> Rows:
    rows = steps.transform_rows(select_target_columns(task, task.target.X))
    # Runs share kernel matrices if those of HetOTLMS fit: one for whole rows, and two for each heterogeneous source.
    n_matrices = 1 + 2 * sum(task.get_feature_mask(name) is not None for name in task.sources)
    if n_matrices * 8 * len(rows) ** 2 < 0.9 * KERNEL_BYTES:
        rows.cache = LRUCache(KERNEL_BYTES)
    return rows
