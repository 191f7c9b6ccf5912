"""Hyperparameter search on the sources alone, so that no choice depends on the target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import create_rng, derive_seed
from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.outcomes import Outcomes
from otl_bench.evaluation.prequential import evaluate_prequential
from otl_bench.evaluation.ranking import compute_differences
from otl_bench.evaluation.schedule import LabelSchedule
from otl_bench.learners.costs import Costs, encode_costs
from otl_bench.learners.inputs import SourceData, fit_features
from otl_bench.pipeline import TransferPipeline, fit_pipeline
from otl_bench.schema.label_types import get_label_type

type Candidate = dict[str, Any]
type Fold = Sequence[Array]  # the indices of the training rows, and of the stream


class SearchResult(NamedTuple):
    best_parameters: Candidate
    candidates: list[Candidate]
    metric: str  # the one that decided
    values: Array  # of each candidate: the mean over the folds


def search_grid(
    create_pipeline: Callable[[Candidate, int], TransferPipeline],
    grid: Mapping[str, Sequence[object]],
    sources: SourceData,
    classes: Array | None,
    *,
    metric: str = "mistakes",
    costs: Costs | None = None,
    coverage: float = 0.9,
    schedule: LabelSchedule = LabelSchedule(),  # noqa: B008
    shuffle: bool = True,
    allows_lookahead: bool = False,
    random_state: int = 0,
) -> SearchResult:
    """Select the candidate with the best prequential `metric` in leave-one-source-out validation.

    Each source is the stream in turn, and the steps and the learner are fitted on the other sources. A single source
    is split into halves. Of tied candidates, the first in the grid is selected.

    Parameters
    ----------
    create_pipeline : callable
        Returns an unfitted pipeline for a candidate and the length of a stream.
    grid : mapping
        The values of each parameter. The candidates are all their combinations.
    sources, classes
        The task's sources, and all its classes, or None for numeric labels.
    metric : str, default="mistakes"
        A fold in which no candidate has a value is left out, and in the others a candidate needs one. If that leaves
        no candidate, the error rate or the RMSE decides.
    shuffle : bool, default=True
        If false, rows keep their order, and a single source's second half is the stream.
    allows_lookahead : bool, default=False
        Unless it is true, sources with a `time` are split so that the training rows precede the stream.
    costs, coverage, schedule, random_state
        As in `evaluate_prequential`.
    """
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    indices = np.flatnonzero(sources.sample_weight)
    if shuffle:
        indices = create_rng(random_state, "tune").permutation(indices)
    if len(indices) < 2:
        raise ValueError(f"tune needs at least 2 source rows, but there are {len(indices)}")
    folds = list(_split_by_source(sources, indices))
    if sources.time is not None and not allows_lookahead:
        folds = _split_by_time(sources.time, indices, folds, schedule)
    n_classes = 0 if classes is None else len(classes)
    label_type = get_label_type(n_classes)
    metrics = list(dict.fromkeys([metric, label_type.error_metric]))
    class_costs = None if costs is None or classes is None else encode_costs(costs, classes)
    values = np.empty((len(metrics), len(folds), len(candidates)))
    for fold_index, fold in enumerate(folds):
        training, stream = (sources.select_rows(rows) for rows in fold)
        X_stream = stream.mask_features()
        for index, candidate in enumerate(candidates):
            pipeline = fit_pipeline(create_pipeline(candidate, len(stream.y)), training, classes)
            result = evaluate_prequential(
                pipeline.learner_,
                fit_features(pipeline.steps[:-1], training).steps.transform_rows(X_stream, is_source=True),
                stream.y,
                **schedule._asdict(),
                time=stream.time,
                costs=costs,
                coverage=coverage,
                random_state=derive_seed(random_state, "labels", fold_index),
                compute_scores=METRICS[metric].requires_scores,
            )
            y_true, y_pred = (label_type.encode_labels(y, classes) for y in (stream.y, result.y_pred))
            outputs = *result.outputs, class_costs, result.arrivals, result.is_labeled
            outcomes = Outcomes(y_true, y_pred, n_classes, 0.0, *outputs)
            values[:, fold_index, index] = [METRICS[name].function(outcomes) for name in metrics]  # None becomes NaN
    return _select_best(candidates, dict(zip(metrics, values, strict=True)))


def _select_best(candidates: list[Candidate], values_by_metric: dict[str, Array]) -> SearchResult:
    """Use the first metric that gives any candidate a mean."""
    for metric, values in values_by_metric.items():
        informative = values[np.isfinite(values).any(axis=1)]
        if len(informative) and np.isfinite(means := informative.mean(axis=0)).any():
            best_index = np.nanargmin(compute_differences(METRICS[metric].loss_sign * means, 0))
            return SearchResult(candidates[best_index], candidates, metric, means)
    raise AssertionError("the error rate and the RMSE are always defined")


def _split_by_source(sources: SourceData, indices: Array) -> Iterator[Fold]:
    domain = sources.domain[indices]
    if (domain == domain[0]).all():
        yield np.array_split(indices, 2)
        return
    for held_out in filter(domain.__contains__, sources.columns):
        yield indices[domain != held_out], indices[domain == held_out]


def _split_by_time(time: Array, indices: Array, source_folds: list[Fold], schedule: LabelSchedule) -> list[Fold]:
    """Start each stream no earlier than the median of the distinct times, and train on what is known by then."""
    distinct_times = np.unique(time[indices])
    median_time = distinct_times[len(distinct_times) // 2]
    folds: list[Fold] = []
    for training, held_out in source_folds if len(source_folds) > 1 else [(indices, indices)]:
        stream = held_out[time[held_out] >= median_time]
        if len(stream) and (is_known := schedule.select_known_rows(time[training], time[stream])).any():
            folds.append((training[is_known], stream))
    if not folds:
        raise ValueError(
            "tune needs source rows whose labels arrive before the later half of the sources; set a later "
            "`dataset.start`, or `dataset.allow_lookahead`"
        )
    return folds
