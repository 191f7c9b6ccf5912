"""How a deployment is doing: its outcomes as they were recorded, beside those of the frozen model."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench.deployment.definition import Definition
from otl_bench.deployment.journal import Journal, open_journal
from otl_bench.deployment.labels import Classes, Numbers, create_label_codec, pack_outputs
from otl_bench.deployment.model import LiveModel
from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.outcomes import Outcomes
from otl_bench.schema.label_types import CATEGORICAL, NUMERIC

_SERVICE_METRICS = {
    CATEGORICAL: ("mistakes", "balanced_accuracy", "precision", "recall", "f_measure", "mcc", "kappa", "cost"),
    NUMERIC: ("rmse", "mae", "r2", "relative_rmse", "coverage", "interval_width"),
}


class History(NamedTuple):
    """The predicted rows that have a label, in the order of their predictions."""

    live: Outcomes
    frozen: Outcomes
    times: Array  # of the predictions, in seconds since 1970


def read_history(journal: Journal, codec: Classes | Numbers, frozen_model: LiveModel) -> History | None:
    """`frozen_model` predicts each row. It may lack the later classes."""
    parts = []
    for chunk in journal.iterate_outcomes():
        labels, positions, times, predictions, blobs, texts = zip(*chunk, strict=True)
        frozen, outputs = frozen_model.predict_rows(frozen_model.transform_rows(texts))
        arrays = [codec.unpack_outputs(x) for x in (blobs, pack_outputs(outputs, len(texts)))]
        parts.append([*map(np.array, (labels, positions, times, predictions)), frozen, *arrays])
    if not parts:
        return None
    labels, positions, times, *columns = map(np.concatenate, zip(*parts, strict=True))  # type: ignore[assignment]
    label_positions, values = zip(*journal.iterate_labels(), strict=True)
    arrived_labels, label_counts = codec.convert_to_learner(values), np.searchsorted(label_positions, positions)
    results = []
    for predicted, outputs in zip(columns[:2], columns[2:], strict=True):
        outputs = outputs if frozen_model.has_outputs else None
        outcomes = _create_outcomes(labels, predicted, outputs, codec, frozen_model.definition)
        outcomes.initial_prediction = getattr(frozen_model.pipeline.learner_, "initial_prediction_", None)
        outcomes.no_change_predictions = outcomes.find_latest_labels(arrived_labels, label_counts)
        results.append(outcomes)
    return History(results[0], results[1], np.asarray(times))


def compute_metrics(directory: Path, definition: Definition) -> dict[str, Any]:
    """Return the counts of rows, and the metrics that need no probabilities. Its own connection delays no request."""
    with closing(open_journal(directory)) as journal, journal.open_transaction():
        codec = create_label_codec(definition, journal.read_classes())
        row_counts, groups = journal.count_rows(), journal.count_outcomes(with_outputs=not codec.labels)
    metrics: dict[str, float | None] = dict.fromkeys(_SERVICE_METRICS[definition.label_type])
    if groups:
        labels, predictions, blobs, counts = zip(*groups, strict=True)
        outputs = None if codec.labels else codec.unpack_outputs(blobs)
        outcomes = _create_outcomes(labels, predictions, outputs, codec, definition)
        outcomes = outcomes.select_rows(np.arange(len(counts)).repeat(counts))
        values = {name: METRICS[name].function(outcomes) for name in metrics}
        metrics = {name: None if value is None or np.isnan(value) else value for name, value in values.items()}
    return {**row_counts, "classes": codec.sorted_labels, "metrics": metrics}


def _create_outcomes(
    labels: Any, predictions: Any, outputs: Array | None, codec: Classes | Numbers, definition: Definition
) -> Outcomes:
    y_true, y_pred = codec.convert_to_learner(labels), codec.convert_to_learner(predictions)
    if isinstance(codec, Numbers):
        return Outcomes(y_true, y_pred, 0, scores=outputs)
    n_classes = len(codec.labels)
    costs = np.append(definition.costs, np.ones(n_classes))[codec.numbers] if definition.costs else None
    return Outcomes(y_true, y_pred, n_classes, probabilities=outputs, costs=costs)
