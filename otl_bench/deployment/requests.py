"""The rules by which a request becomes events. Call these functions inside a transaction that writes."""

import logging
import time
from collections.abc import Callable
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, select_rows
from otl_bench.deployment.inputs import AbsentColumnError, are_equal_rows, is_blank_row
from otl_bench.deployment.labels import Items, convert_ids, create_label_codec, pack_outputs
from otl_bench.deployment.replica import Replica
from otl_bench.errors import ConflictError, InputError, format_truncated_list
from otl_bench.schema.frames import convert_to_frame, is_table_like


class Predictions(NamedTuple):
    classes: list[Any]  # in the order of the probabilities; empty for numeric labels
    labels: list[Any]
    outputs: Array | None  # probabilities, or the bounds of intervals
    new_count: int  # of the rows that were not predicted before


class UpdateCounts(NamedTuple):
    learned: int
    repeated: int
    blank: int


def record_predictions(replica: Replica, ids: Items, rows: list[str]) -> Predictions:
    keys = convert_ids(ids)
    ids.check_length(len(rows), "rows")
    model = replica.synchronize()
    predicted, labeled = replica.journal.find_events(keys)
    new_rows: dict[str, str] = {}
    for index, (key, row) in enumerate(zip(keys, rows, strict=True)):
        if key in labeled and key not in predicted:
            raise ConflictError(ids.format_error(index, f"the model has already learned the label of {key!r}"))
        if not are_equal_rows(row, str(predicted[key].row) if key in predicted else new_rows.setdefault(key, row)):
            raise ConflictError(ids.format_error(index, f"the id {key!r} already has a row with other values"))
    positions = range(model.position + 1, model.position + 1 + len(new_rows))
    chunks = replica.run_events(list(new_rows.values()), [None] * len(new_rows), positions)
    values = [value for chunk, _ in chunks for value in chunk.tolist()]
    blobs = [blob for chunk, outputs in chunks for blob in pack_outputs(outputs, len(chunk))]
    fields = repeat(time.time()), new_rows, repeat(0), values, repeat(None), blobs, new_rows.values()
    replica.journal.add_events(zip(positions, *fields, strict=False))
    results = {key: (event.value, event.probabilities) for key, event in predicted.items()}
    results.update(zip(new_rows, zip(values, blobs, strict=True), strict=True))
    outputs = model.codec.unpack_outputs([results[key][1] for key in keys]) if model.has_outputs else None
    labels = [model.codec.get_label(results[key][0]) for key in keys]
    return Predictions(model.codec.sorted_labels, labels, outputs, len(new_rows))


def record_labels(replica: Replica, ids: Items, y: Items, X: Any, encode: Callable[[Any], list[str]]) -> UpdateCounts:
    """`encode` converts the rows of `X` that are needed. The order of the predictions is that of a backtest."""
    keys = convert_ids(ids)
    y.check_length(len(keys), "ids")
    model = replica.synchronize()
    numbers, new_labels = model.codec.encode_labels(y, accepts_new=not replica.definition.has_fixed_classes)
    predicted, labeled = replica.journal.find_events(keys)
    indices: dict[str, int] = {}  # of the labels to learn, by id
    for index, (key, number) in enumerate(zip(keys, numbers, strict=True)):
        if number is not None:
            first_number: Any = labeled[key].value if key in labeled else numbers[indices.setdefault(key, index)]
            if number != first_number:
                label = create_label_codec(replica.definition, model.codec.labels + new_labels).get_label(first_number)
                raise ConflictError(y.format_error(index, f"the id {key!r} already has the label {label!r}"))
    matched = sorted(predicted[key] for key in indices if key in predicted)
    unmatched_indices = {key: index for key, index in indices.items() if key not in predicted}
    new_rows = _encode_unpredicted_rows(X, ids, unmatched_indices, encode) if unmatched_indices else {}
    if new_labels:
        names = format_truncated_list(map(repr, new_labels))
        learner, n_classes = model.pipeline.learner_, len(model.codec.labels)
        try:
            learner.check_size(
                learner.n_features_in_, n_classes + len(new_labels), len(replica.definition.source_names)
            )
        except ValueError as error:
            raise InputError(y.format_error(numbers.index(n_classes), f"cannot add {names}: {error}")) from None
        logging.getLogger("otl_bench").warning("Adding %s to the classes", names)
        replica.journal.add_classes(new_labels)
        model = replica.synchronize()
    ordered_keys = [*(event.id for event in matched), *new_rows]
    labels: Any = [numbers[indices[key]] for key in ordered_keys]
    positions = range(model.position + 1, model.position + 1 + len(labels))
    first_positions = [*(event.position for event in matched), *positions[len(matched) :]]
    replica.run_events([*(str(event.row) for event in matched), *new_rows.values()], labels, first_positions)
    origins = chain((event.position for event in matched), repeat(None))
    fields = repeat(time.time()), ordered_keys, repeat(1), labels, origins, repeat(None)
    replica.journal.add_events(zip(positions, *fields, map(new_rows.get, ordered_keys), strict=False))
    blank_count = numbers.count(None)
    return UpdateCounts(len(indices), len(keys) - len(indices) - blank_count, blank_count)


def _encode_unpredicted_rows(
    X: Any, ids: Items, indices: dict[str, int], encode: Callable[[Any], list[str]]
) -> dict[str, str]:
    """Raise InputError for an id that has neither a prediction nor features."""
    rows, cause = {}, "it has no features"
    if X is not None:
        selection = list(indices.values())
        if isinstance(X, list | tuple):
            ids.check_length(len(X), "rows")
            X = [X[index] for index in selection]
        else:
            X = convert_to_frame(X) if is_table_like(X) else X
            ids.check_length(X.shape[0], "rows")
            X = select_rows(X, np.array(selection))
        try:
            rows = dict(zip(indices, encode(X), strict=True))
        except AbsentColumnError as error:
            cause = str(error)
    if unknown_keys := [key for key in indices if key not in rows or is_blank_row(rows[key])]:
        others = f" (and {len(unknown_keys) - 1:,} more)" if len(unknown_keys) > 1 else ""
        message = f"unknown id {unknown_keys[0]!r}{others}: it was never predicted, and {cause}"
        raise InputError(ids.format_error(indices[unknown_keys[0]], message))
    return rows
