"""The type that a column's values imply, and their conversion to it."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import Array
from otl_bench.schema.cells import MISSING_MARKERS, Cells
from otl_bench.schema.columns import CellFormat, ColumnType
from otl_bench.schema.dates import TIME_OF_DAY, YEAR_AND_MONTH, is_date, is_epoch_milliseconds, parse_dates
from otl_bench.schema.numbers import is_number, parse_numbers, split_unit
from otl_bench.schema.words import estimate_word_count

_CODE = re.compile(r"[^\W\d].*\d")  # V57, E909, PC 17599
_MAX_LEVELS = 20  # distinct numbers in a column of levels, such as 2, 4, more
_MAX_PHRASES = 100  # distinct values of several words, such as job titles, that are still categories


def infer_column_type(parts: Sequence[Cells]) -> ColumnType:
    """Infer one type from a column's cells in all tables. A column without a value is numeric.

    A few words among numbers or dates do not change the type, so that conversion reports them.
    """
    arrays = [part.array for part in parts if part.array is not None]
    if any(array.dtype.kind == "M" for array in arrays):
        return "datetime"
    if len(arrays) == len(parts):
        return "datetime" if is_epoch_milliseconds(np.concatenate(arrays)) else "numeric"
    counts = sum((part.count_sample() for part in parts), Counter[str]())
    if not counts or {text.lower() for text in counts} <= {"true", "false"}:
        return "numeric"
    if any(isinstance(part.column.dtype, pd.CategoricalDtype) for part in parts):
        return "categorical"
    is_mostly_dates = 2 * sum(count for text, count in counts.items() if is_date(text)) > counts.total()
    if is_mostly_dates or any(all(map(pattern.fullmatch, counts)) for pattern in (TIME_OF_DAY, YEAR_AND_MONTH)):
        return "datetime"
    if _is_numeric(counts):
        return "numeric"
    n_words = fmean(map(estimate_word_count, counts))
    is_mostly_distinct = 2 * len(counts) > counts.total()
    is_prose = n_words >= 5 and (is_mostly_distinct or len(counts) >= _MAX_LEVELS)
    is_varied = len(counts) > _MAX_PHRASES or (is_mostly_distinct and len(counts) >= _MAX_LEVELS)
    return "text" if is_prose or (n_words >= 2 and is_varied) else "categorical"


def _is_numeric(counts: Counter[str]) -> bool:
    quantities = {text: quantity for text in counts if (quantity := split_unit(text))[1]}
    has_decimals = any(not number.isdigit() for number, _ in quantities.values())
    n_units = len({unit for _, unit in quantities.values()})
    is_measured = has_decimals or (len(quantities) > _MAX_LEVELS and n_units <= 3)  # unlike 4G, or the seat 12A
    numbers = Counter(
        {text: n for text, n in counts.items() if is_number(text) or (is_measured and text in quantities)}
    )
    words = counts - numbers
    if not numbers or (words.total() > numbers.total() and len(words) >= len(numbers)):
        return False
    n_codes = sum(bool(_CODE.match(text)) for text in words)
    has_codes = n_codes >= 2 and 2 * n_codes > len(words)
    has_levels = len(numbers) <= _MAX_LEVELS and words.total() >= max(3, numbers.total() / 9)
    return not (has_codes or has_levels)


def convert_column(
    cells: Cells, column_type: ColumnType, cell_format: CellFormat
) -> tuple[Array | pd.api.extensions.ExtensionArray, CellFormat]:
    """Return the cells with the dtype of `column_type`, and the format in which they were read."""
    if column_type == "numeric":
        return parse_numbers(cells, cell_format)
    if column_type == "datetime":
        return parse_dates(cells, cell_format)
    markers = ("",) if column_type == "text" else MISSING_MARKERS
    texts = pd.array([None if text.lower() in markers else text for text in cells.texts], "str")
    if column_type != "categorical":
        return texts.take(cells.codes), cell_format
    codes, categories = texts.factorize()
    return pd.Categorical.from_codes(np.take(codes, cells.codes), categories, validate=False), cell_format
