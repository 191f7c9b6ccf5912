"""Identifiers and row counters, which leak the label where rows were numbered in the order of their classes."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import Array
from otl_bench.errors import ArgumentError
from otl_bench.schema.columns import ColumnType

_MIN_ROWS = 20  # fewer distinct values prove nothing
_MIN_GROUPS = 50  # fewer integers that repeat may be the codes of categories
_KEY_NAME = re.compile(
    r"(?i:(.*[\W_])?(u?u?id|guid|key)|(cust|customer|item|order|patient|product|user)id|index|row_?(names?|num))"
    r"([._][xy])?|.*[a-z](Id|ID|Key)"
)
_NUMBERED_NAME = r"[^\W\d][^\s\d]*[ #]+\d+"  # Patient 17


def is_identifier(column: pd.Series, column_type: ColumnType, groups: Sequence[Array], y: Array) -> bool:
    """Return whether the values show an identifier. `groups` holds the rows of each domain, and `y` class indices.

    Raise ArgumentError if the values could be an identifier or a measurement, and the choice changes the result.
    The labels decide only whether to raise, so no result depends on them.
    """
    if column_type == "image":
        return False
    has_key_name = bool(_KEY_NAME.fullmatch(column.name))
    largest_group = max(groups, key=len)
    if column_type in ("categorical", "text"):
        strings = column.iloc[largest_group].dropna()
        if len(strings) < _MIN_ROWS or strings.nunique() < 0.95 * len(strings):
            return False
        if column_type == "text":
            return has_key_name or bool(strings[:1000].str.fullmatch(_NUMBERED_NAME).all())
        return not strings.str.fullmatch(r"\d+\.\d+").any()  # decimals occur in codes, such as 250.83 beside V57
    values = column.to_numpy()
    if column_type == "datetime" or (values[:100] % 1 > 0).any() or (values % 1 > 0).any():
        return False
    parts = [values[largest_group], values] if len(groups) > 1 else [values]
    verdicts = {_classify_integers(part[~np.isnan(part)], has_key_name) for part in parts}
    if "counter" in verdicts:
        return True
    if verdicts != {"measurement"} and any(_predicts_labels(values[rows], y[rows]) for rows in groups):
        raise ArgumentError(
            (),
            f"the column {column.name!r} predicts the label, and could be a measurement or an identifier that leaks "
            "it; list it under `types` to keep it, or under `ignore` to drop it (in Python, of a TabularEncoder step)",
        )
    return "key" in verdicts


def _classify_integers(values: Array, has_key_name: bool) -> str:
    """Return counter, measurement, key (probably an identifier) or serial (possibly one)."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return "measurement"
    gaps = np.diff(distinct)
    n_ties = len(values) - len(distinct)
    n_adjacent = np.count_nonzero(gaps == 1)
    is_mostly_distinct = n_ties <= len(values) / 10
    is_sorted = min(np.count_nonzero(np.diff(values) * sign > 0) for sign in (-1, 1)) == 0
    # Measurements tie about half as often as they differ by 1. Only assigned numbers lie close together without ties.
    is_dense = n_adjacent >= _MIN_ROWS + 8 * n_ties
    is_regular = not n_ties and gaps.min() == gaps.max() and len(values) >= 10
    if is_regular or (is_dense and 2 * n_adjacent >= len(gaps)):
        return "counter"
    if has_key_name and is_mostly_distinct:
        return "counter" if is_sorted or is_dense else "key"
    # The counters of stacked tables all start at the same number.
    is_restarting = n_adjacent == len(gaps) and distinct[0] in (0, 1) and (np.diff(counts) <= 0).all()
    is_grouping = len(distinct) >= _MIN_GROUPS and (has_key_name or is_restarting)
    return "serial" if is_dense or is_grouping or (is_sorted and is_mostly_distinct) else "measurement"


def _predicts_labels(values: Array, y: Array) -> bool:
    """Cut the rows into √n ranges of values, and return whether those explain a tenth of the labels' Gini impurity."""
    n_ranges = math.isqrt(len(y))
    class_counts = np.bincount(y)
    if len(y) < _MIN_ROWS or class_counts.max() == len(y):
        return False
    ranges = np.searchsorted(np.sort(values), values) * n_ranges // len(y)
    counts = np.zeros((n_ranges, len(class_counts)))
    np.add.at(counts, (ranges, y), 1)
    impurity = len(y) - (counts**2 / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum()
    explained_share = 1 - impurity / (len(y) - (class_counts**2).sum() / len(y))
    return bool(explained_share > 0.1 + 2.5 * n_ranges / len(y))  # by chance it is about n_ranges / n
