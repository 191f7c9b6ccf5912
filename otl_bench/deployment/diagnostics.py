"""What a deployed model relies on, and which columns have drifted, measured on its latest rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import chi2_contingency

from otl_bench._numeric.rows import Array, convert_to_dense, is_table, select_rows
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.names import normalize_name
from otl_bench.deployment.definition import Definition
from otl_bench.deployment.inputs import MatrixInput
from otl_bench.deployment.model import LiveModel
from otl_bench.evaluation.statistics import SIGNIFICANCE_LEVEL, adjust_holm
from otl_bench.learners.inputs import SourceData
from otl_bench.schema.words import count_words

SAMPLE_SIZE = 1000  # the latest rows
MAX_MATRIX_COLUMNS = 100
MIN_DRIFT_DISTANCE = 0.1
_MAX_SOURCE_ROWS = 10_000
_BIN_COUNT = 10


class ColumnDiagnosis(NamedTuple):
    name: str
    reliance: float  # how much the predictions change when the column is shuffled
    distance: float | None  # in total variation; None without source values, and for images
    p_value: float | None  # Holm-adjusted

    @property
    def has_drifted(self) -> bool:
        return (self.distance or 0) >= MIN_DRIFT_DISTANCE and (self.p_value or 0) < SIGNIFICANCE_LEVEL


def measure_source_weights(model: LiveModel, texts: list[str]) -> dict[Any, float]:
    """Return each source's mean weight on these rows, if the learner reports any. This changes `model`."""
    model.predict_rows(model.transform_rows(texts))
    learner: Any = model.pipeline.learner_
    weights = getattr(learner, "source_weights_", None)
    return {} if weights is None else dict(zip(learner.sources_, np.mean(weights, axis=0).tolist(), strict=True))


def diagnose_columns(model: LiveModel, texts: list[str], sources: SourceData) -> list[ColumnDiagnosis]:
    """Return the columns from the most relied on. This changes `model`."""
    model_input = model.definition.input
    X = model_input.decode_rows(texts) if isinstance(model_input, MatrixInput) else model_input.decode_frame(texts)
    indices, names, text_names = np.arange(X.shape[1]), model_input.get_names(), []
    if isinstance(model_input, MatrixInput):  # the columns with the most nonzero values
        indices = np.argsort(-np.ravel((X != 0).sum(axis=0)), kind="stable")[:MAX_MATRIX_COLUMNS]
    else:
        text_names = [column.name for column in model_input.columns if column.type == "text"]
    order = create_rng("diagnostics").permutation(len(texts))
    predictions = _predict_rows(model, X)
    reliance, tests = {}, {}
    for index in indices.tolist():
        name, values = names[index], _get_column(X, index)
        reliance[name] = _measure_change(predictions, _predict_rows(model, _shuffle_column(X, index, order)))
        source_values = _get_source_column(sources, index, model.definition)
        if source_values.count() > 1 and index not in model.definition.image_columns:
            samples = _measure_known_words(source_values, values) if name in text_names else (source_values, values)
            tests[name] = _compare_samples(*samples)
    p_values = adjust_holm({name: p_value for name, (_, p_value) in tests.items()})
    return [
        ColumnDiagnosis(name, reliance[name], tests[name][0] if name in tests else None, p_values.get(name))
        for name in sorted(reliance, key=reliance.__getitem__, reverse=True)
    ]


def _measure_change(before: Array, after: Array) -> float:
    """Return the share of changed classes, or the size of the changes relative to that between two random rows."""
    if before.dtype.kind != "f":
        return float(np.mean(after != before))
    return float(np.sqrt(np.mean((after - before) ** 2) / (2 * before.var()))) if np.ptp(before) else 0.0


def _predict_rows(model: LiveModel, X: Any) -> Array:
    rows = model.transform_input(model.definition.input.convert_frame(X) if is_table(X) else X)  # type: ignore[union-attr]
    return model.predict_rows(rows)[0]


def _get_column(X: Any, index: int) -> pd.Series:
    return X.iloc[:, index] if is_table(X) else pd.Series(convert_to_dense(X[:, [index]]).ravel())


def _shuffle_column(X: Any, index: int, order: Array) -> Any:
    if is_table(X):
        return X.assign(**{X.columns[index]: X.iloc[order, index].array})
    blocks = [X[:, :index], X[:, [index]][order], X[:, index + 1 :]]
    return np.hstack(blocks) if isinstance(X, np.ndarray) else sp.hstack(blocks, format="csr")


def _get_source_column(sources: SourceData, index: int, definition: Definition) -> pd.Series:
    """Return the values of the sources that have the column. Paired sources and hashed texts have no such column."""
    is_kept = definition.kept_columns is None or index in definition.kept_columns
    if sources.y is None or sources.pairs or not is_kept or is_table(sources.X) != (definition.input.kind == "table"):
        return pd.Series()
    index = index if definition.kept_columns is None else definition.kept_columns.index(index)
    names = [name for name, mask in sources.columns.items() if mask is None or mask[index]]
    rows = np.flatnonzero(np.isin(sources.domain, names))
    return _get_column(select_rows(sources.X, rows[:: len(rows) // _MAX_SOURCE_ROWS + 1]), index)


def _measure_known_words(source_texts: pd.Series, texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the share of each text's words that half of the sources have: for their other half, and for `texts`."""
    source_words, words = (count_words(column.fillna("").tolist()) for column in (source_texts, texts))
    is_known = np.ravel(source_words[::2].sum(axis=0)) > 0
    first, second = (pd.Series(X @ is_known / np.ravel(X.sum(axis=1)).clip(1)) for X in (source_words[1::2], words))
    return first, second


def _compare_samples(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """Return the total variation distance and the p-value of a χ² test, on bins of the pooled values."""
    pooled = pd.concat([first, second], ignore_index=True)
    is_second = np.arange(len(pooled)) >= len(first)
    if pooled.dtype.kind in "fM" and pooled.nunique() > _BIN_COUNT:
        bins = np.ceil(_BIN_COUNT * pooled.rank(pct=True)).fillna(0)
    else:
        bins = pooled.astype("str").fillna("").map(normalize_name)
        bins = bins.where(bins.isin(bins.value_counts().index[: 2 * _BIN_COUNT]), "other categories")
    counts = pd.crosstab(bins, is_second).to_numpy()
    return float(np.ptp(counts / counts.sum(axis=0), axis=1).sum() / 2), float(chi2_contingency(counts).pvalue)
