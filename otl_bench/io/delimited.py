"""CSV and TSV files. Arrow parses a regular file; the `csv` module parses any other, and finds the row of an error."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from otl_bench._utils.names import normalize_name
from otl_bench.errors import InputError
from otl_bench.io.content import FileContent, convert_to_utf8
from otl_bench.io.headers import MAX_TITLE_ROWS, build_frame, build_header_error, check_header, is_header
from otl_bench.io.options import ReadOptions

_DELIMITERS = ",;\t|"
_QUOTED_CELL = r'"([^"]*+(?:""[^"]*+)*+)"'
# SQL clients print a line of dashes below the header, and the number of rows at the end.
_RULE_LINE = re.compile(r"[-+|,;\s]*--[-+|,;\s]*")
_ROW_COUNT_FOOTER = re.compile(rb"(?<=\n)\(\d+ rows?(?: affected)?\)\s*\Z")


class _Quoting(NamedTuple):
    quote: str | None
    escape: str | None = None  # None if a quote inside a cell is doubled
    cell_pattern: str = ""  # with D for the delimiter


_STANDARD = _Quoting('"', None, rf'{_QUOTED_CELL}|(?!")[^D\r\n]*+')
_SPARK = _Quoting('"', "\\", r'"(?:[^"\\]++|\\.)*+"|(?!")[^D\r\n]*+')
_WEKA = _Quoting("'", "\\", r"""'(?:[^'"\\\r\n]++|\\.)*+'|[^'" D\r\n]*+""")


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    data = convert_to_utf8(content, options.encoding)
    footer = _ROW_COUNT_FOOTER.search(data, max(len(data) - 100, 0))
    lines = list(islice(_iterate_lines(data), MAX_TITLE_ROWS))
    n_lines, names, delimiter = _find_header(content.path, lines, options)
    body = data[len("".join(lines[:n_lines]).encode()) : footer.start() if footer else None]
    location = f"{content.path}, row"
    parse_rows = partial(_parse_rows, body, names, delimiter, location, n_lines + 1)
    quoting, n_valid_bytes = _choose_quoting(body, delimiter)
    is_quoted_tsv = delimiter == "\t" and b'"' in body
    if is_quoted_tsv and {line.count(b"\t") for line in body.strip(b"\r\n").splitlines()} == {len(names) - 1}:
        # TSV has no quoting unless its writer chose it, and then a cell's own lines do not end in known labels.
        table = parse_rows(_Quoting(None)).apply(_remove_quotes)
        label = [name for name in names if normalize_name(name) == normalize_name(options.label_column or "")]
        with suppress(InputError):
            quoted = parse_rows(quoting) if n_valid_bytes == len(body) else table
            if not table[label].isin(quoted[label].to_numpy().ravel()).all(axis=None):
                table = quoted
    elif n_valid_bytes < len(body):
        row_number = n_lines + 1 + body.count(b"\n", 0, n_valid_bytes)
        raise InputError(f"{location} {row_number}: a quote is not closed where its cell ends")
    else:
        table = parse_rows(quoting)
    table.attrs["delimiter"] = delimiter  # a semicolon suggests decimal commas
    return table


def _remove_quotes(column: pd.Series) -> pd.Series:
    return column.str.replace(f"^{_QUOTED_CELL}$", lambda cell: cell[1].replace('""', '"'), regex=True)


def _iterate_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _split_rows(lines: Iterator[str], delimiter: str, quoting: _Quoting = _STANDARD) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, quotechar=quoting.quote, escapechar=quoting.escape
    )


def _find_header(path: Path, lines: list[str], options: ReadOptions) -> tuple[int, list[str], str]:
    """Return the number of lines above the data, the column names and the delimiter."""
    has_delimiter = not set(_DELIMITERS).isdisjoint(re.sub(_QUOTED_CELL, "", "".join(lines)))
    delimiters = _DELIMITERS if has_delimiter else " "
    if options.column_names:
        line = next(filter(str.strip, lines), "")
        rows = {delimiter: next(_split_rows(iter([line]), delimiter), []) for delimiter in delimiters}
        n_names = len(options.column_names)
        delimiter = min(rows, key=lambda key: (len(rows[key]) != n_names, -len(rows[key])))
        if line and len(rows[delimiter]) != n_names and rows[delimiter][-1].strip():
            raise InputError(f"{path}, row 1: {len(rows[delimiter])} cells, but `column_names` has {n_names}")
        return 0, list(options.column_names), delimiter
    candidates = []
    for index, line in enumerate(lines if has_delimiter else lines[:1]):  # any title has spaces
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            rest = iter(lines[index:])  # a quoted name may continue on the next lines
            names = [re.sub("^'(.*)'$", r"\1", name.strip()) for name in next(_split_rows(rest, delimiter), [])]
            if is_header(names, options.label_column):
                check_header(path, names, index + 1)
                n_lines = len(lines) - len(remaining := list(rest))
                return n_lines + bool(remaining and _RULE_LINE.fullmatch(remaining[0])), names, delimiter
            candidates.append(names)
    if lines and "\0" in lines[0]:
        raise InputError(f"{path}, line 1: not UTF-8 text; name the file's encoding as `encoding:` (such as utf-16-le)")
    raise build_header_error(path, candidates, options.label_column)


def _choose_quoting(body: bytes, delimiter: str) -> tuple[_Quoting, int]:
    """Return the convention that the body follows, and for how many bytes. Parsers let an open quote swallow rows."""
    padding = "" if delimiter == " " else " *+"
    lengths = {} if b'"' in body else {_STANDARD: len(body)}
    for quoting in (_WEKA, _STANDARD, _SPARK):
        if quoting not in lengths and str(quoting.quote).encode() in body:
            pattern = rf"(?: *+(?:{quoting.cell_pattern}){padding}(?:[D\r\n]|\Z))*+".replace("D", delimiter)
            lengths[quoting] = next(re.finditer(pattern.encode(), body, re.DOTALL)).end()
            if lengths[quoting] == len(body):
                return quoting, len(body)
    return _STANDARD, lengths[_STANDARD]


def _parse_rows(
    body: bytes, names: list[str], delimiter: str, location: str, first_row: int, quoting: _Quoting
) -> pd.DataFrame:
    keys = [str(index) for index in range(len(names))]
    if delimiter != " " and not (b'"' in body and f'{delimiter} "'.encode() in body):  # Arrow skips no spaces
        # Arrow's threads must own what they read: if they outlive an error, touching a Python object aborts the exit.
        buffer = pa.allocate_buffer(len(body))
        pa.FixedSizeBufferWriter(buffer).write(body)
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(buffer),
                pyarrow.csv.ReadOptions(column_names=keys, block_size=max(2**22, 2**14 * len(keys))),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=quoting.quote or False,
                    escape_char=quoting.escape or False,
                    newlines_in_values=b'"' in body,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string()), check_utf8=False),
            )
            index = pd.RangeIndex(first_row, first_row + len(table), name=location)
            return table.to_pandas().set_axis(names, axis="columns").set_axis(index)
    return build_frame(location, names, enumerate(_split_rows(_iterate_lines(body), delimiter, quoting), first_row))
