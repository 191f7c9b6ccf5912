"""A view of one column for interpretation, in which each distinct value is examined once."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from numbers import Number

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from otl_bench._numeric.rows import Array
from otl_bench.errors import InputError

# Cells that stand for a missing value, in lower case. Sources: R, pandas, SQL, Weka and Excel's error values.
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "?"}
    | {"#n/a", "#na", "#n/a n/a", "#div/0!", "#value!", "#null!", "#num!", "#ref!", "#name?"}
)
# These stand for a missing number or date, but are ordinary categories: `None` is a dosage, `-` a test result.
PLACEHOLDERS = frozenset({"none", "-", "--", "–", "—", ".", "0000-00-00", "0000-00-00 00:00:00"})
NO_VALUE_MARKERS = MISSING_MARKERS | PLACEHOLDERS
_COMMON_MARKERS = pa.array(["", "NA", "N/A", "?", "null", "NULL"], pa.large_string())
_NULL = pa.scalar(None, pa.large_string())
_NUMBER_KINDS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_MAX_SAMPLE_VALUES = 1_000


def create_cell_error(column: pd.Series, row: int, message: str) -> InputError:
    """Name the cell by the index, which `read_table` fills with the rows' positions in their file."""
    position = f"{'row' if column.index.name is None else column.index.name} {column.index[row]}".strip()
    return InputError(f"{position}{'' if column.name is None else f', column {column.name!r}'}: {message}")


class Cells:
    def __init__(self, column: pd.Series) -> None:
        self.column = column

    @cached_property
    def array(self) -> Array | None:
        """The cells as float64 or as datetime64 in UTC, if they are stored so or are all plain numbers."""
        column = self.column
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype.kind in "fiub" or (
            column.dtype == object and pd.api.types.infer_dtype(column) in _NUMBER_KINDS
        ):
            return column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind == "M":
            return pd.DatetimeIndex(pd.to_datetime(column, utc=True, cache=False)).to_numpy("datetime64[us]")
        if isinstance(column.dtype, pd.StringDtype):
            strings = pa.array(column.array)
            strings = pc.if_else(pc.is_in(strings, _COMMON_MARKERS), _NULL, strings)
            with suppress(pa.ArrowInvalid):
                strings[:16].cast(pa.float64())  # a failing cast takes long, so a column of words fails early
                return strings.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return None

    @cached_property
    def _factorization(self) -> tuple[Array, list[object]]:
        try:
            codes, values = self.column.array.factorize()
        except TypeError:
            row = int(self.column.map(pd.api.types.is_list_like).argmax())
            message = "expected numbers, dates or text, not a list; list the column under `ignore`"
            raise create_cell_error(self.column, row, message) from None
        return codes + 1, ["", *values.tolist()]

    @property
    def codes(self) -> Array:
        """The index of each row's value in `values`."""
        return self._factorization[0]

    @property
    def values(self) -> list[object]:
        """The distinct values. The first is "", for the missing cells."""
        return self._factorization[1]

    @cached_property
    def texts(self) -> list[str]:
        return [value.strip() if isinstance(value, str) else format_value(value) for value in self.values]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.values))

    def count_sample(self) -> Counter[str]:
        """Count the cells of evenly spaced distinct values, without those that stand for no value."""
        step = len(self.texts) // _MAX_SAMPLE_VALUES + 1
        counts: Counter[str] = Counter()
        for text, count in zip(self.texts[1::step], self.counts[1::step].tolist(), strict=True):
            if text.lower() not in NO_VALUE_MARKERS:
                counts[text] += count
        return counts

    def parse_values[T](self, parse: Callable[[str], T], missing: T) -> list[T]:
        """Apply `parse` to each distinct text. Its ValueError gives the cause of an error that names the cell."""
        results = []
        for text in self.texts:
            try:
                results.append(missing if text.lower() in NO_VALUE_MARKERS else parse(text))
            except ValueError as error:
                raise self.create_error(len(results), f"{text[:40]!r} {error}") from None
        return results

    def create_error(self, value_index: int, message: str) -> InputError:
        return create_cell_error(self.column, int((self.codes == value_index).argmax()), message)


def is_stored_number(value: object) -> bool:
    return isinstance(value, Number | timedelta)


def format_value(value: object) -> str:
    """3.0 is 3, because pandas stores integers beside a missing value as floats. A duration is in seconds."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
