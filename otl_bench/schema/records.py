"""Read a list of dicts cell by cell. For one row, building a DataFrame takes a hundred times as long."""

import math
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from otl_bench.limits import MAX_VALUE
from otl_bench.schema.cells import NO_VALUE_MARKERS, format_value
from otl_bench.schema.columns import CellFormat
from otl_bench.schema.dates import parse_date
from otl_bench.schema.numbers import parse_number

# What the functions below raise for a value that is invalid or not plain, or that only its column can disambiguate.
# `convert_column` then reads the column, or names the cell.
CELL_ERRORS = ValueError, TypeError, OverflowError
# Exact types, because NumPy's duration is a subclass of its integer.
_NUMBER_TYPES = {float, int, bool, *(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"])}


def read_number(value: Any, cell_format: CellFormat) -> float:
    """Return NaN for a missing value."""
    number = float(value) if type(value) in _NUMBER_TYPES else _parse_number(read_text(value), cell_format)
    if abs(number) > MAX_VALUE:
        raise ValueError(value)
    return number


@lru_cache(maxsize=2**8, typed=True)
def read_date(value: Any, cell_format: CellFormat) -> int | None:
    """Return the microseconds since 1970, in UTC where the value has an offset."""
    if isinstance(value, datetime):
        return None if value is pd.NaT else pd.Timestamp(value).value // 1000
    text = read_text(value)
    return None if text.lower() in NO_VALUE_MARKERS else parse_date(text, cell_format.day_first)


def read_text(value: Any) -> str:
    """Return "" for a missing value."""
    if isinstance(value, str):
        return value.strip()
    if value is None or type(value) in _NUMBER_TYPES:
        return "" if value is None or value != value else format_value(value)
    raise TypeError(value)


@lru_cache(maxsize=2**8)
def _parse_number(text: str, cell_format: CellFormat) -> float:
    return math.nan if text.lower() in NO_VALUE_MARKERS else parse_number(text, cell_format)
