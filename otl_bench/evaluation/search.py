"""Hyperparameter search on the sources alone, so that no choice depends on the target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import create_rng, derive_seed
from otl_bench.evaluation.prequential import evaluate_prequential
from otl_bench.learners.inputs import SourceData, fit_features
from otl_bench.pipeline import TransferPipeline, fit_pipeline

type Candidate = dict[str, Any]


class SearchResult(NamedTuple):
    best_parameters: Candidate
    candidates: list[Candidate]
    error_rates: Array  # of each candidate: the mean over the folds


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
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    folds = list(_split_sources(sources, shuffle, random_state))
    error_rates = np.empty((len(folds), len(candidates)))
    for fold_index, fold in enumerate(folds):
        training, stream = (sources.select_rows(indices) for indices in fold)
        X_stream = stream.mask_features()
        for index, candidate in enumerate(candidates):
            pipeline = fit_pipeline(create_pipeline(candidate, len(stream.y)), training, classes)
            result = evaluate_prequential(
                pipeline.learner_,
                fit_features(pipeline.steps[:-1], training).steps.transform_rows(X_stream, is_source=True),
                stream.y,
                label_delay=label_delay,
                label_fraction=label_fraction,
                random_state=derive_seed(random_state, "labels", fold_index),
                compute_scores=False,
            )
            error_rates[fold_index, index] = np.mean(result.y_pred != stream.y)
    mean_rates = error_rates.mean(axis=0)
    return SearchResult(candidates[mean_rates.round(12).argmin()], candidates, mean_rates)


def _split_sources(sources: SourceData, shuffle: bool, random_state: int) -> Iterator[Sequence[Array]]:
    """Yield the indices of each fold's training rows and of its stream."""
    indices = np.flatnonzero(sources.sample_weight)
    if shuffle:
        indices = create_rng(random_state, "tune").permutation(indices)
    domain = sources.domain[indices]
    if len(indices) < 2:
        raise ValueError(f"tune needs at least 2 source rows, but there are {len(indices)}")
    if (domain == domain[0]).all():
        yield np.array_split(indices, 2)
        return
    for held_out in filter(domain.__contains__, sources.columns):
        yield indices[domain != held_out], indices[domain == held_out]
