"""Convert the labels and the DataFrames that a learner is given."""

import sys
from typing import TYPE_CHECKING, TypeIs

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from otl_bench._numeric.rows import WORD, Array, Rows, convert_to_matrix, get_matrix_arrays, stack_masks
from otl_bench.datasets.columns import get_declared_types
from otl_bench.learners.sources import (
    SourceColumns,
    resolve_source_masks,
    validate_domain,
    validate_sample_weight,
)

if TYPE_CHECKING:
    import pandas as pd

    from otl_bench.preprocessing.tabular import TabularEncoder


def validate_labels(y: ArrayLike | None, n_samples: int, owner: str) -> Array:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"X has {n_samples} rows, but y has {len(labels)} labels")
    return labels


def encode_labels(y: Array, classes: Array) -> Array:
    """Return each label's index in the sorted `classes`."""
    if len(classes) == 2 and len(y) > 1:
        is_positive = y == classes[1]
        if (is_positive | (y == classes[0])).all():
            return is_positive.astype(np.intp)
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([index_by_label[label] for label in y.tolist()], np.intp)
    except KeyError as error:
        raise ValueError(
            f"y holds the label {error.args[0]!r}, but the classes are {classes.tolist()}. "
            "They come from fit or from classes= in the first call, and are otherwise -1 and 1"
        ) from None


def convert_to_counts(rows: Rows, owner: str) -> Rows:
    """Replace negative values by 0 in columns that are declared as other than word counts. Refuse any others."""
    X = rows.matrix
    values = get_matrix_arrays(X)[-1]
    if values.min(initial=0) >= 0:
        return rows
    negative_columns = (X < 0).any(axis=0) if isinstance(X, np.ndarray) else X.indices[values < 0]
    if rows.feature_types is None or (rows.feature_types[negative_columns] == WORD).any():
        raise ValueError(f"Negative values in data passed to {owner}, which needs counts")
    clipped = np.maximum(X, 0) if isinstance(X, np.ndarray) else X.maximum(0)
    return Rows(clipped, rows.order, feature_types=rows.feature_types)


def is_data_frame(X: object) -> TypeIs[pd.DataFrame]:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def requires_encoding(frame: pd.DataFrame, encodes_missing_values: bool) -> bool:
    from pandas.api.types import is_numeric_dtype

    if any(column_type != "numeric" for column_type in get_declared_types(frame).values()):
        return True
    if not all(map(is_numeric_dtype, frame.infer_objects().dtypes)):
        return True
    return encodes_missing_values and bool(frame.isna().any(axis=None))


def find_feature_columns(frame: pd.DataFrame, learner: object) -> Array | None:
    """Return the mask of a numeric frame's columns other than identifiers, or None to use all columns."""
    from otl_bench.datasets.readers.frames import convert_series
    from otl_bench.datasets.readers.inference import is_frame_identifier

    if getattr(learner, "source_models", None):  # they need every column that they were fitted on
        return None
    declared = get_declared_types(frame)
    is_identifier = [
        name not in declared and is_frame_identifier(str(name), "numeric", convert_series(series))
        for name, series in frame.items()
    ]
    return np.logical_not(is_identifier) if 0 < sum(is_identifier) < len(is_identifier) else None


def fit_table_encoder(
    frame: pd.DataFrame, domain: ArrayLike | None, sample_weight: ArrayLike | None, columns: SourceColumns
) -> tuple[TabularEncoder, SourceColumns]:
    """Fit an encoder on the values that the sources cover. Return it, and `columns` for its output."""
    from otl_bench.preprocessing.tabular import TabularEncoder

    is_used = validate_sample_weight(sample_weight, len(frame)) > 0
    if columns is None:
        return TabularEncoder().fit(frame[is_used]), None
    unique_names, codes = np.unique(validate_domain(domain, len(frame)), return_inverse=True)
    source_names = unique_names.tolist()
    masks = resolve_source_masks(columns, source_names, frame.shape[1], frame.columns.to_numpy())
    is_covered = stack_masks(masks, frame.shape[1])[codes[is_used]]
    encoder = TabularEncoder().fit(frame[is_used].where(is_covered), coverage=is_covered.sum(axis=0))
    output_masks = [None if mask is None else encoder.transform_feature_mask(mask) for mask in masks]
    return encoder, dict(zip(source_names, output_masks, strict=True))


def fit_stream_encoder(frame: pd.DataFrame) -> TabularEncoder:
    """Fit an encoder for a stream without sources. Only the first row has arrived."""
    from otl_bench.preprocessing.tabular import TabularEncoder

    return TabularEncoder().fit(frame.iloc[:1])


def encode_table(encoder: TabularEncoder, frame: pd.DataFrame) -> Rows:
    return Rows(convert_to_matrix(encoder.transform(frame)), feature_types=encoder.transform_feature_types(None))
