"""Hyperparameter search on the sources alone, so that no choice depends on the target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.hashing import create_rng, derive_seed
from otl_bench.evaluation.prequential import evaluate_prequential
from otl_bench.pipeline import TransferPipeline
from otl_bench.preprocessing.chain import SourceData, TransformedSources, complete_steps, fit_steps

type Candidate = dict[str, Any]


class SearchResult(NamedTuple):
    best_parameters: Candidate
    candidates: list[Candidate]
    error_rates: Array  # of each candidate: the mean over the folds


class _Fold(NamedTuple):
    training_indices: Array
    stream_indices: Array


def search_grid(
    create_pipeline: Callable[[Candidate, int], TransferPipeline],
    grid: Mapping[str, Sequence[object]],
    sources: SourceData,
    classes: Array,
    *,
    shuffle: bool = True,
    label_delay: int = 0,
    label_fraction: float = 1.0,
    random_state: int = 0,
) -> SearchResult:
    """Select the candidate with the lowest prequential error rate in leave-one-source-out validation.

    Each source is the stream in turn, and the steps and the learner are fitted on the other sources. A single source
    is split into halves. Of tied candidates, the first in the grid is selected.

    Parameters
    ----------
    create_pipeline : callable
        Returns an unfitted pipeline for a candidate and the length of a stream.
    grid : mapping
        The values of each parameter. The candidates are all their combinations.
    sources : SourceData
        The task's sources.
    classes : array
        All classes of the task.
    shuffle : bool, default=True
        If false, rows keep their order, and a single source's second half is the stream.
    label_delay, label_fraction, random_state
        As in `evaluate_prequential`.
    """
    assert sources.y is not None
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    error_rates = []
    for fold_index, fold in enumerate(_split_sources(sources, shuffle, random_state)):
        training = sources.select_rows(fold.training_indices)
        X_stream = sources.select_rows(fold.stream_indices).mask_features()
        y_stream = sources.y[fold.stream_indices]
        pipelines = [create_pipeline(candidate, len(y_stream)) for candidate in candidates]
        fold_rates = np.empty(len(candidates))
        for candidate_indices in _group_by_steps(pipelines):
            steps = complete_steps(pipelines[candidate_indices[0]].steps[:-1], training.X)
            transformed = fit_steps(steps, training)
            stream = transformed.steps.transform_rows(X_stream, is_source=True)
            for index in candidate_indices:
                fold_rates[index] = _compute_error_rate(
                    _fit_pipeline(pipelines[index], transformed, training, classes),
                    stream,
                    y_stream,
                    classes=classes,
                    label_delay=label_delay,
                    label_fraction=label_fraction,
                    random_state=derive_seed(random_state, "labels", fold_index),
                )
        error_rates.append(fold_rates)
    mean_rates = np.mean(error_rates, axis=0)
    return SearchResult(candidates[mean_rates.round(12).argmin()], candidates, mean_rates)


def _split_sources(sources: SourceData, shuffle: bool, random_state: int) -> Iterator[_Fold]:
    indices = np.flatnonzero(sources.sample_weight)
    if shuffle:
        indices = create_rng(random_state, "tune").permutation(indices)
    source_indices = sources.source_indices[indices]
    if len(indices) < 2:
        raise ValueError(f"tune needs at least 2 source rows, but there are {len(indices)}")
    if source_indices.min() == source_indices.max():
        yield _Fold(*np.array_split(indices, 2))
        return
    for held_out in np.unique(source_indices):
        yield _Fold(indices[source_indices != held_out], indices[source_indices == held_out])


def _group_by_steps(pipelines: list[TransferPipeline]) -> list[list[int]]:
    """Group the indices of pipelines whose steps have equal parameters, and so need only one fit."""
    groups: dict[str, list[int]] = {}
    for index, pipeline in enumerate(pipelines):
        key = repr([(type(step), step.get_params()) for step in pipeline.steps[:-1]])
        groups.setdefault(key, []).append(index)
    return list(groups.values())


def _fit_pipeline(
    pipeline: TransferPipeline, transformed: TransformedSources, training: SourceData, classes: Array
) -> TransferPipeline:
    if pipeline.pretrain:
        return pipeline.fit_learner(transformed, training, classes=classes)
    return pipeline.set_fitted_steps(transformed.steps)


def _compute_error_rate(pipeline: TransferPipeline, stream: Rows, y: Array, **options: Any) -> float:
    result = evaluate_prequential(pipeline.learner_, stream, y, compute_scores=False, **options)
    del pipeline.learner_  # a grid's models would otherwise all stay in memory
    return float(np.mean(result.y_pred != y))
