"""How a deployment is doing: its outcomes as they were recorded, beside those of the frozen model."""

from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array
from otl_bench.deployment.definition import Definition
from otl_bench.deployment.journal import Journal, open_journal
from otl_bench.deployment.labels import Classes, pack_probabilities, unpack_probabilities
from otl_bench.deployment.model import LiveModel
from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.outcomes import Outcomes

_COUNT_METRICS = ("mistakes", "balanced_accuracy", "precision", "recall", "f_measure", "mcc", "kappa", "cost")


class History(NamedTuple):
    """The predicted rows that have a label, in the order of their predictions."""

    live: Outcomes
    frozen: Outcomes
    times: Array  # of the predictions, in seconds since 1970


def read_history(journal: Journal, classes: Classes, frozen_model: LiveModel) -> History | None:
    """`frozen_model` predicts each row. It may lack the later classes."""
    parts = []
    for chunk in journal.iterate_outcomes():
        labels, positions, times, predictions, blobs, texts = zip(*chunk, strict=True)
        frozen, probabilities = frozen_model.run_events(frozen_model.transform_rows(texts), [UNLABELED] * len(texts))
        arrays = [unpack_probabilities(x, classes) for x in (blobs, pack_probabilities(probabilities, len(texts)))]
        parts.append([*map(np.array, (labels, positions, times, predictions)), frozen, *arrays])
    if not parts:
        return None
    labels, positions, times, *outputs = map(np.concatenate, zip(*parts, strict=True))  # type: ignore[assignment]
    label_positions, numbers = np.fromiter(chain.from_iterable(journal.iterate_labels()), int).reshape(-1, 2).T
    last_labels = np.append(len(classes.labels) - 1, classes.indices[numbers])[label_positions.searchsorted(positions)]
    results = []
    for predicted, probabilities in zip(outputs[:2], outputs[2:], strict=True):
        outcomes = _create_outcomes(labels, predicted, classes, frozen_model.definition)
        outcomes.probabilities = probabilities if frozen_model.pipeline.learner_.has_probabilities else None
        outcomes.no_change_predictions = last_labels
        results.append(outcomes)
    return History(results[0], results[1], np.asarray(times))


def compute_metrics(directory: Path, definition: Definition) -> dict[str, Any]:
    """Return the counts of rows, and the metrics that need no scores. Its own connection delays no request."""
    with closing(open_journal(directory)) as journal, journal.open_transaction():
        classes = Classes(journal.read_classes(), definition.is_study)
        row_counts, confusion = journal.count_rows(), np.array(journal.count_outcomes(), int).reshape(-1, 3)
    labels, predictions = confusion[:, :2].repeat(confusion[:, 2], axis=0).T
    outcomes = _create_outcomes(labels, predictions, classes, definition)
    values = {name: METRICS[name].function(outcomes) if outcomes.n_rows else None for name in _COUNT_METRICS}
    metrics = {name: None if value is None or np.isnan(value) else value for name, value in values.items()}
    return {**row_counts, "classes": classes.sorted_labels, "metrics": metrics}


def _create_outcomes(labels: Any, predictions: Any, classes: Classes, definition: Definition) -> Outcomes:
    n_classes = len(classes.labels)
    costs = np.append(definition.costs, np.ones(n_classes))[classes.numbers] if definition.costs else None
    return Outcomes(classes.indices[labels], classes.indices[predictions], n_classes, costs=costs)
