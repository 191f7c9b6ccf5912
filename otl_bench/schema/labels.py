"""The labels of all domains as classes or as numbers, and checks that keep a blank or a quantity from being a class."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import Array
from otl_bench._utils.names import normalize_name
from otl_bench.errors import ArgumentError, format_truncated_list, format_unknown_name_error, is_one_line
from otl_bench.limits import MAX_CLASSES
from otl_bench.schema.cells import MISSING_MARKERS, PLACEHOLDERS, Cells, create_cell_error
from otl_bench.schema.columns import CellFormat
from otl_bench.schema.numbers import is_number, parse_numbers, split_unit

type LabelKey = tuple[bool, Decimal | str, str]  # (is_word, value, spelling), so that numbers sort before words

_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MAX_NUMERIC_CLASSES = 20  # half stars, or grades such as 1.3
_MIN_TOTAL_TERMS = 8  # fewer labels may sum to the last one by chance
_NUMERIC_ADVICE = "to predict a number, set `label_type: numeric`"
_REGRESSION_MESSAGE = (
    f"which suggests a regression target; {_NUMERIC_ADVICE}; if they are classes, list them in `classes` or set "
    "`label_type: categorical`"
)
_ADVICE = "correct it, or list it in `classes:` if it is a class"


def get_label_key(label: str, distinct_labels: Collection[str] = ()) -> LabelKey:
    """1, +1 and 1.0 are one label, and so are Spam and spam. 1,000 could be 1 or 1000, so it equals neither."""
    text = normalize_name(label)
    spelling = label if label in distinct_labels else ""
    number = text.replace(",", ".").replace("−", "-")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", number) and not _GROUPED_NUMBER.fullmatch(text):
        return False, Decimal(number), spelling
    return True, text, spelling


def encode_labels(
    domains: Mapping[str, pd.Series],
    classes: Sequence[str] | None,
    positive: str | None,
    share_column: bool,
    is_declared: bool = False,
) -> tuple[list[str], dict[str, Array]]:
    """Return the class names, of which the last of two is positive, and each domain's class indices.

    `classes`, or else the categories of the columns' dtype, declare classes, which are never merged or doubted.
    With `share_column`, all labels come from one column of one table, so a domain may lack a class. With
    `is_declared`, the labels are categorical even if they look like a quantity.
    """
    categorical = [labels for labels in domains.values() if isinstance(labels.dtype, pd.CategoricalDtype)]
    declared = set(classes or (str(label) for labels in categorical for label in labels.cat.categories))
    merged_counts = Counter(map(get_label_key, declared))
    distinct_labels = {label for label in declared if merged_counts[get_label_key(label)] > 1}
    cells = {name: Cells(labels) for name, labels in domains.items()}
    names: dict[LabelKey, str] = {}
    counts: dict[str, Counter[LabelKey]] = {name: Counter() for name in domains}
    for name, part in cells.items():
        if len(part.texts) > MAX_CLASSES + 1:
            advice = f"; {_NUMERIC_ADVICE}" if is_number(part.texts[1]) else ""
            raise ArgumentError(
                (), f"{name!r} has {len(part.texts) - 1:,} labels; the limit is {MAX_CLASSES:,}{advice}"
            )
        for text, count in zip(part.texts, part.counts.tolist(), strict=True):
            if count:
                key = get_label_key(text, distinct_labels)
                names.setdefault(key, text if isinstance(key[1], str) or key[2] else f"{key[1].normalize() + 0:f}")
                counts[name][key] += count
    totals = sum(counts.values(), Counter[LabelKey]())
    keys = sorted(totals)
    if classes:
        keys = list(dict.fromkeys(get_label_key(label, distinct_labels) for label in classes))
        for index, label in enumerate(classes):
            if get_label_key(label, distinct_labels) not in totals:
                raise ArgumentError(("classes", index), format_unknown_name_error("label", label, names.values()))
            names[get_label_key(label, distinct_labels)] = label
    for part in cells.values():
        for index in np.flatnonzero(part.counts).tolist():
            text, key = part.texts[index], get_label_key(part.texts[index], distinct_labels)
            if text not in declared and (cause := _find_label_error(text, key, totals, part.column.name, classes)):
                raise part.create_error(index, cause)
    if not (declared or is_declared):
        _check_class_codes(totals)
    if len(keys) < 2 or not (classes or _have_common_classes(list(map(len, counts.values())), len(keys), share_column)):
        found = [f"{name} has {format_truncated_list(names[key] for key in sorted(counts[name]))}" for name in counts]
        rule = "every domain must have the same labels, two or more (or list `classes`)"
        advice = f"; {_NUMERIC_ADVICE}" if len(keys) > 2 and all(map(is_number, names.values())) else ""
        raise ArgumentError((), f"{rule}, but {'; '.join(found[:20])}{advice}")
    if positive is not None:
        if len(keys) > 2:
            raise ArgumentError(("positive",), f"`positive` needs two classes, and the data has {len(keys)}")
        if (positive_key := get_label_key(positive, distinct_labels)) not in keys:
            raise ArgumentError(("positive",), format_unknown_name_error("label", positive, names.values()))
        keys.sort(key=positive_key.__eq__)
    indices = {key: index for index, key in enumerate(keys)}
    return [names[key] for key in keys], {
        name: np.array([indices.get(get_label_key(text, distinct_labels), -1) for text in part.texts])[part.codes]
        for name, part in cells.items()
    }


def _have_common_classes(class_counts: list[int], n_classes: int, share_column: bool) -> bool:
    """In one table a domain may lack a class, but yes/no in one domain and Y/N in another are not four classes."""
    has_several_codings = n_classes > 2 and (max(class_counts) <= 2 or 2 * max(class_counts) <= n_classes)
    return min(class_counts) == n_classes or (share_column and not has_several_codings)


def _find_label_error(
    text: str, key: LabelKey, totals: Counter[LabelKey], column_name: object, classes: Sequence[str] | None
) -> str | None:
    if classes and key in map(get_label_key, classes):
        return None
    is_rare = 10 * totals[key] < totals.total()
    # `None` is a class beside `Low` and `High`, and `-` beside `+`.
    if key[1] in MISSING_MARKERS or (key[1] in PLACEHOLDERS and (is_rare or sum(other[0] for other in totals) == 1)):
        return f"the value is missing ({text!r}); {_ADVICE}" if text else "the value is missing"
    if classes:
        return f"`classes` does not list it: {format_unknown_name_error('label', text, classes)}"
    if not is_one_line(text):
        return f"{text[:40]!r} is not text on one line"
    if _GROUPED_NUMBER.fullmatch(text) and any(get_label_key(text.replace(",", m)) in totals for m in (".", "")):
        return f"{text!r} could have decimals or thousands, and so be another label; {_ADVICE}"
    # A class may share its column's name, as `spam` does, but then it is frequent, or one of only two.
    if key[1] == normalize_name(str(column_name)) and len(totals) > 2 and totals[key] <= max(1, totals.total() // 50):
        return f"{text!r} repeats the header; remove the row"
    return None


def _check_class_codes(totals: Counter[LabelKey]) -> None:
    """Many numbers are classes only if they count from 0 or 1, and their frequencies do not form a smooth curve."""
    numbers = sorted(key for key in totals if not key[0])
    n_formatted = sum(key[0] and is_number(split_unit(str(key[1]))[0]) for key in totals)  # such as $1,200 or 12%
    if n_formatted > _MAX_NUMERIC_CLASSES:
        raise ArgumentError(("label",), f"the labels are {len(totals):,} different amounts, {_REGRESSION_MESSAGE}")
    if len(numbers) <= _MAX_NUMERIC_CLASSES:
        return
    is_consecutive = any([key[1] for key in numbers] == list(range(first, first + len(numbers))) for first in (0, 1))
    deviations = np.array([totals[key] for key in numbers]) - np.mean([totals[key] for key in numbers])
    if not is_consecutive or deviations[1:] @ deviations[:-1] > 0.6 * deviations @ deviations:
        raise ArgumentError(
            ("label",),
            f"the labels are {len(numbers):,} different numbers from {numbers[0][1]} to {numbers[-1][1]}, "
            f"{_REGRESSION_MESSAGE}",
        )


def parse_numeric_labels(labels: pd.Series, decimal: str | None) -> tuple[Array, CellFormat]:
    """Read the labels as a numeric column is read, and return the format too. None may be missing."""
    numbers, cell_format = parse_numbers(Cells(labels), CellFormat(decimal))
    if (is_missing := np.isnan(numbers)).any():
        raise create_cell_error(labels, int(is_missing.argmax()), "the value is missing")
    if np.count_nonzero(numbers) > _MIN_TOTAL_TERMS and np.isclose(numbers[:-1].sum(), numbers[-1], 1e-4, 0):
        raise create_cell_error(labels, len(numbers) - 1, "the label is the sum of all others; remove the total row")
    return numbers, cell_format


def bin_labels(labels: Array, n_bins: int) -> Array:
    """Return class indices for numeric labels: the ranges between their quantiles."""
    return np.searchsorted(np.sort(labels), labels) * n_bins // len(labels)
