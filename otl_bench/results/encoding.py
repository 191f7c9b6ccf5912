"""Convert run records to and from the rows of the store, and checksum those rows."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from otl_bench.results.records import RunDetails, RunRecord, RunScores
from otl_bench.schema.label_types import LABEL_TYPES, NUMERIC

_RATING_DTYPE = "<f4"
_SCORE_DTYPE = "<f8"  # a narrower type would add ties, and so change ROC AUC
_WEIGHT_DTYPE = "<f4"
_WEIGHT_DECIMALS = 4
_ARRIVAL_DTYPE = "<u4"


class RunRow(NamedTuple):
    """The columns of the table `runs`, apart from the checksum."""

    series: str
    replicate: int
    labels: bytes | None
    seconds: float
    source_seconds: float
    details: str
    ratings: bytes | None
    scores: bytes | None  # None if not recorded; empty if the learner has none
    probabilities: bytes | None
    labeled: bytes | None
    weights: bytes | None
    arrivals: bytes | None


def compute_checksum(values: Iterable[object]) -> int:
    """Return the CRC-32 of a row's values, whatever their types. Text counts as its UTF-8 bytes."""
    checksum = 0
    for value in values:
        content = value if isinstance(value, bytes) else str(value).encode()
        checksum = zlib.crc32(b"\0", zlib.crc32(content, checksum))
    return checksum


def encode_run(key: str, replicate: int, run: RunRecord) -> RunRow:
    pairs = np.array([run.y_true, run.y_pred, *([] if run.true_labels is None else [run.true_labels])])
    details = run.details.model_copy(update={"has_true_labels": len(pairs) > 2})
    label_type = LABEL_TYPES[run.details.label_type]
    has_ratings = pairs.dtype.kind == "f" and label_type is not NUMERIC
    weights = None if run.source_weights is None else run.source_weights.round(_WEIGHT_DECIMALS)
    return RunRow(
        series=key,
        replicate=replicate,
        labels=None if has_ratings else _compress(pairs, label_type.storage_dtype),
        seconds=float(run.seconds),
        source_seconds=float(run.source_seconds),
        details=details.model_dump_json(exclude_defaults=True),
        ratings=_compress(pairs, _RATING_DTYPE) if has_ratings else None,
        scores=(_compress(run.scores.decision, _SCORE_DTYPE) or b"") if run.scores else None,
        probabilities=_compress(run.scores.probabilities, _SCORE_DTYPE) if run.scores else None,
        labeled=_compress(run.is_labeled, "?"),
        weights=_compress(weights, _WEIGHT_DTYPE),
        arrivals=encode_arrivals(run.arrivals),
    )


def encode_arrivals(arrivals: np.ndarray | None) -> bytes | None:
    """The differences repeat, and so compress well."""
    return None if arrivals is None else _compress(np.diff(arrivals, prepend=0), _ARRIVAL_DTYPE)


def decode_run(row: RunRow, with_scores: bool = True) -> RunRecord:
    details = RunDetails.model_validate_json(row.details)
    dtype = LABEL_TYPES[details.label_type].storage_dtype
    pairs = decompress(row.labels, dtype) if row.labels else decompress(row.ratings or b"", _RATING_DTYPE)
    y_true, y_pred, *true_labels = pairs.reshape(2 + details.has_true_labels, -1)
    scores = None
    if with_scores and row.scores is not None:
        scores = RunScores(_decode_scores(row.scores, len(y_true)), _decode_scores(row.probabilities, len(y_true)))
    is_labeled = decompress(row.labeled, "?") if row.labeled else None
    weights = None
    if row.weights and details.weighted_sources:
        weights = decompress(row.weights, _WEIGHT_DTYPE).reshape(-1, len(details.weighted_sources))
    arrivals = decompress(row.arrivals, _ARRIVAL_DTYPE).cumsum(dtype=np.intp) if row.arrivals else None
    optional_fields: Any = scores, is_labeled, weights, arrivals, *true_labels
    return RunRecord(y_true, y_pred, row.seconds, row.source_seconds, details, *optional_fields)


def restore_weights(weights: np.ndarray) -> np.ndarray:
    """Return stored source weights as the double-precision decimals that they stand for."""
    return weights.astype(float).round(_WEIGHT_DECIMALS)


def decompress(blob: bytes, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(blob), dtype)


def _compress(array: np.ndarray | None, dtype: str) -> bytes | None:
    return None if array is None else zlib.compress(np.asarray(array, dtype).tobytes(), 1)


def _decode_scores(blob: bytes | None, n_rows: int) -> np.ndarray | None:
    if not blob:
        return None
    values = decompress(blob, _SCORE_DTYPE)
    return values if len(values) == n_rows else values.reshape(n_rows, -1)
