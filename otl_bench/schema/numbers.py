"""Numbers written as text: decimal marks, digit grouping, percentages, currencies, units and durations."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import Array
from otl_bench.limits import MAX_VALUE, OUT_OF_RANGE
from otl_bench.schema.cells import Cells, create_cell_error, is_stored_number
from otl_bench.schema.columns import CellFormat

_SPACE = "[ \u00a0\u202f]"
_CURRENCY = r"(?:[$€£¥₹]|(?:US|CA?|AU?|NZ|HK|R)\$)"
_ACCOUNTING_ZERO = f"{_CURRENCY}{_SPACE}*-|-{_SPACE}*{_CURRENCY}"  # as Excel formats 0
_CONSTANTS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf, "infinity": np.inf, "-infinity": -np.inf}
_CLOCK_DURATION = re.compile(r"-?\d+(:[0-5]\d){1,2}(\.\d+)?")
_WORDED_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:[\d:.]+|-?P\d*D?T[\d.HMS]+|(\d+ ?[dhms][a-z]* ?){2,4}")
_QUANTITY = re.compile(rf"([-+−]?[\d.,]*\d){_SPACE}?((?:[^\W\d_]|°)[^\s\d]{{0,9}})|([A-Z]{{3}}) (-?[\d.,]+[.,]\d\d)")
_AMBIGUOUS = re.compile(r"[^.,\d]*[1-9]\d{0,2}([.,])\d{3}[^.,\d]*")
# A comma is a decimal mark for other columns too only if the table has such a cell for this share of its rows.
_MIN_DECIMAL_COMMA_SHARE = 0.25


def _compile_number_pattern(mark: str, separator: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:(?:[{separator}'’]|{_SPACE})\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{separator}]\d\d)+[{separator}]\d{{3}}"
    digits = rf"(?:(?:\d+|{thousands}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)"
    amount = rf"(?:{_CURRENCY}{_SPACE}*[-−]?)?{digits}(?:{_SPACE}*(?:%|{_CURRENCY}))?"
    return re.compile(rf"[-+−]?(?:{digits}[eE][-+]?\d+|{amount})|{_CURRENCY}?{_SPACE}*\({amount}\)|{_ACCOUNTING_ZERO}")


_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}


def is_number(text: str) -> bool:
    patterns = *_PATTERNS.values(), _CLOCK_DURATION, _WORDED_DURATION
    return text.lower() in _CONSTANTS or any(pattern.fullmatch(text) for pattern in patterns)


def split_unit(text: str) -> tuple[str, str]:
    """Split `12.5kg` or `EUR 3.50` into the number and the unit, which is "" for any other text."""
    match = _QUANTITY.fullmatch(text)
    if not match or is_number(text):
        return text, ""
    unit = match[2] or match[3]
    return match[1] or match[4], unit.removesuffix("s") if len(unit) > 2 else unit  # 1 day, 2 days


def choose_decimal_marks(columns: Mapping[str, Cells], delimiter: str | None) -> dict[str, str | None]:
    """Return the decimal mark of each numeric column of one table, or None where the table does not prove one."""
    if delimiter != ";" and all(cells.array is not None for cells in columns.values()):
        return dict.fromkeys(columns, ".")
    evidence = {name: _count_decimal_marks(cells) for name, cells in columns.items()}
    totals = sum(evidence.values(), Counter[str]())
    n_rows = max((len(cells.column) for cells in columns.values()), default=0)
    common_mark = None
    if not totals[","] and totals["."] >= (1 if delimiter == "," else 2):
        common_mark = "."
    elif not totals["."] and totals[","] >= max(2, _MIN_DECIMAL_COMMA_SHARE * n_rows):
        common_mark = ","
    marks: dict[str, str | None] = {}
    for name, counts in evidence.items():
        has_commas = columns[name].array is None and "," in "".join(columns[name].texts)
        is_plain = not (has_commas or totals[","] or delimiter == ";")
        marks[name] = counts.most_common(1)[0][0] if counts else "." if is_plain else common_mark
    return marks


def _count_decimal_marks(cells: Cells) -> Counter[str]:
    """Count the cells that are a number with one mark and not with the other. `$1,000` has no decimal comma."""
    counts: Counter[str] = Counter()
    sample = Cells(cells.column.iloc[:: len(cells.column) // 200 + 1])
    for value, text, count in zip(sample.values, sample.texts, sample.counts.tolist(), strict=True):
        marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(split_unit(text)[0])]
        if re.search(r"[$£¥₹].*,\d{3}\)?$", text):
            marks = ["."]
        if len(marks) == 1 and isinstance(value, str):
            counts[marks[0]] += count * len(cells.column) // len(sample.column)
    return counts


def parse_numbers(cells: Cells, cell_format: CellFormat) -> tuple[Array, CellFormat]:
    """Return float64 values, with NaN for a missing one, and the format in which they were read."""
    is_text = isinstance(cells.column.dtype, pd.StringDtype)
    numbers = cells.array if cell_format.decimal == "." or not is_text else None
    if is_text and cell_format.decimal == "," and not cells.column.str.contains(".", regex=False).any():
        numbers = Cells(cells.column.str.replace(",", ".")).array
    if numbers is None or numbers.dtype.kind != "f":
        if cell_format.unit is None:
            units = Counter(split_unit(text)[1] for text in cells.count_sample().elements())
            cell_format = cell_format._replace(unit=max(units, key=units.__getitem__, default=None))
        stored = {text for value, text in zip(cells.values, cells.texts, strict=True) if is_stored_number(value)}
        plain = CellFormat(".")
        values = cells.parse_values(lambda text: parse_number(text, plain if text in stored else cell_format), np.nan)
        numbers = np.array(values)[cells.codes]
    if (is_too_large := np.abs(numbers) > MAX_VALUE).any():
        row = int(is_too_large.argmax())
        raise create_cell_error(cells.column, row, f"{numbers[row]:g} {OUT_OF_RANGE}")
    return numbers, cell_format._replace(unit=cell_format.unit or "")


def parse_number(text: str, cell_format: CellFormat) -> float:
    """`12%` is 0.12, `(5)` is -5, and a duration is in seconds: `2:30` is 150."""
    if cell_format.unit and (quantity := split_unit(text))[1] == cell_format.unit:
        text = quantity[0]
    mark = cell_format.decimal or ("," if _PATTERNS[","].fullmatch(text) else ".")
    if not cell_format.decimal and _AMBIGUOUS.fullmatch(text):
        raise ValueError('could have decimals or thousands; set `decimal: ","` or `decimal: "."`')
    if _PATTERNS[mark].fullmatch(text):
        digits = re.sub(rf"[^\d{mark}eE+-]", "", text.replace("−", "-")).lstrip("+-").replace(mark, ".") or "0"
        sign = "-" if re.match(r"\D*[-−(].*\d", text) else ""
        return float(sign + digits + ("e-2" if "%" in text else ""))
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _CLOCK_DURATION.fullmatch(text):
        seconds = sum(float(part) * 60**power for power, part in enumerate(reversed(text.lstrip("-").split(":"))))
        return -seconds if text[0] == "-" else seconds
    if _WORDED_DURATION.fullmatch(text):
        return pd.Timedelta(text).total_seconds()
    kind = f" with the decimal mark {mark!r}" if is_number(text) else f" in {cell_format.unit}" * bool(cell_format.unit)
    raise ValueError(f"is not a number{kind}")
