"""ARFF files, dense and sparse, as Weka, MOA and OpenML write them.

SciPy's reader lacks sparse rows and string attributes, and liac-arff is unmaintained and rejects MOA's rows and dates.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from otl_bench._utils.names import normalize_name
from otl_bench.errors import InputError
from otl_bench.io.content import FileContent, convert_to_utf8
from otl_bench.io.options import ReadOptions

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = rf"""({_QUOTED}|(?!['"])[^,\t%]*(?:(?<=\S)%[^,\t%]*)*)(?:\s*%.*|\s*$|\s*([,\t]))"""
_DENSE_CELL = re.compile(rf"\s*+(){_VALUE}")
_SPARSE_CELL = re.compile(rf"\s*+(\d{{1,9}})\s++{_VALUE}")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The fields of Java's SimpleDateFormat, for `strptime`. A field of another length is looked up by its letter.
_DATE_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A"}
_DATE_FIELDS |= {"E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z"}


class _Attribute(NamedTuple):
    name: str
    kind: str  # numeric, nominal, string or date
    values: tuple[str, ...] = ()  # of a nominal attribute
    date_format: str = "ISO8601"


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    """If every row is sparse, the numeric and the binary attributes are sparse columns."""
    numbered = enumerate(convert_to_utf8(content, options.encoding).splitlines(), 1)
    lines = ((number, text) for number, line in numbered if (text := line.decode().strip()) and text[0] != "%")
    attributes = _parse_header(content.path, lines)
    rows: list[list[int]] = [[] for _ in attributes]  # of each column's cells
    values: list[list[str]] = [[] for _ in attributes]
    line_numbers = []
    is_sparse = True
    for row, (number, line) in enumerate(lines):
        try:
            for column, value in (_parse_sparse_row if line[0] == "{" else _parse_dense_row)(line, len(attributes)):
                rows[column].append(row)
                values[column].append(value)
        except ValueError as error:
            raise InputError(f"{content.path}, line {number}: {error}") from None
        line_numbers.append(number)
        is_sparse &= line[0] == "{"
    index = pd.Index(line_numbers, name=f"{content.path}, line")
    columns = [_build_column(*item, index, is_sparse) for item in zip(attributes, rows, values, strict=True)]
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis([item.name for item in attributes], axis="columns")


def _parse_header(path: Path, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        try:
            if not line.lower().startswith("@relation"):
                attributes.append(_parse_attribute(line))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: not a valid ARFF header: {error}") from None
    raise InputError(f"{path}: not a complete ARFF file: expected @attribute lines, then @data")


def _parse_attribute(line: str) -> _Attribute:
    match = _ATTRIBUTE.match(line)
    if not match:
        raise ValueError(f"expected `@attribute NAME TYPE` or `@data`, found {line[:40]!r}")
    name = _unquote_value(match[1])
    if match[2].startswith("{"):
        values = [value for _, value in _iterate_cells(match[2][1:].rpartition("}")[0], _DENSE_CELL)]
        return _Attribute(name, "nominal", tuple(dict.fromkeys(values)))
    kind = re.split(r"\W", match[2].lower())[0]
    if kind not in ("numeric", "real", "integer", "string", "date"):
        raise ValueError(f"{name!r} has the type {kind!r}; expected numeric, string, date or {{values}}")
    if kind == "date" and (java_format := next(_iterate_cells(match[2][4:], _DENSE_CELL))[1]):
        return _Attribute(name, kind, date_format=re.sub(r"'(.*?)'|([A-Za-z])\2*", _convert_date_field, java_format))
    return _Attribute(name, kind if kind in ("string", "date") else "numeric")


def _convert_date_field(match: re.Match[str]) -> str:
    return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[2], match[1] or match[0])


def _unquote_value(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value.strip()
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def _iterate_cells(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Yield the index, which is empty in a dense row, and the value of each cell."""
    offset = 0
    while match := pattern.match(text, offset):
        yield match[1], _unquote_value(match[2])
        if not match[3]:
            return
        offset = match.end()
    raise ValueError(f"expected a value, or a quote is not closed, at {text[offset : offset + 40]!r}")


def _parse_dense_row(line: str, n_attributes: int) -> Iterator[tuple[int, str]]:
    is_plain = not re.search(r"""['"%\s]""", line)
    values = line.split(",") if is_plain else [value for _, value in _iterate_cells(line, _DENSE_CELL)]
    if len(values) == 1:  # Weka also separates values by spaces
        values = values[0].split()
    if len(values) == n_attributes + 1 and values[-1] in ("", "{1}"):  # MOA ends each row with a comma
        values.pop()
    if len(values) != n_attributes:
        advice = "; instance weights are not supported" if line.endswith("}") else ""
        raise ValueError(f"{len(values)} cells, but the header has {n_attributes}{advice}")
    return enumerate(values)


def _parse_sparse_row(line: str, n_attributes: int) -> Iterator[tuple[int, str]]:
    match = re.fullmatch(r"\{(.*)\}\s*,?\s*(%.*)?", line)
    if not match or re.search(r"\}\s*,\s*\{[^{}'\"]*$", match[1]):
        raise ValueError("expected `{index value, ...}`, without an instance weight")
    text = match[1].strip().removesuffix(",")
    cells = list(_iterate_cells(text, _SPARSE_CELL)) if text else []
    row = {int(index): value for index, value in cells}
    if len(row) < len(cells) or max(row, default=0) >= n_attributes:
        raise ValueError(f"expected distinct indices from 0 to {n_attributes - 1}")
    return iter(row.items())


def _build_column(
    attribute: _Attribute, rows: list[int], values: list[str], index: pd.Index, is_sparse: bool
) -> object:
    """A number that does not parse stays text, so that it is handled as in any other format."""
    if attribute.kind == "numeric" or (is_sparse and attribute.values == ("0", "1")):
        with suppress(ValueError):
            numbers = np.zeros(len(index))
            numbers[rows] = [np.nan if value == "?" else float(value) for value in values]
            return pd.arrays.SparseArray(numbers, fill_value=0.0) if is_sparse else numbers
    omitted = attribute.values[0] if attribute.values else "0" if attribute.kind == "numeric" else "?"
    texts = pd.Series(values, index[rows], "str").reindex(index, fill_value=omitted)
    texts = texts.mask(texts.isin(["?", ""]))
    if attribute.kind == "nominal":
        spellings = {normalize_name(value): value for value in attribute.values}
        declared = {text: spellings.get(normalize_name(text)) for text in texts.dropna().unique()}
        column = texts.map(declared | {value: value for value in attribute.values})
        column = column.astype(pd.CategoricalDtype(attribute.values))
        cause = "is not among the attribute's values"
    elif attribute.kind == "date":
        column = pd.to_datetime(texts, format=attribute.date_format, utc=True, errors="coerce")
        cause = f"is not a date of the format {attribute.date_format}"
    else:
        return texts.array
    if (is_invalid := column.isna() & texts.notna()).any():
        line = is_invalid.idxmax()
        raise InputError(f"{index.name} {line}, column {attribute.name!r}: {texts[line]!r} {cause}")
    return column.array
