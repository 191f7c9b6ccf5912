"""JSON files: one object on each line, or a table in the layouts `records` and `columns` of `DataFrame.to_json`."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd

from otl_bench.errors import InputError
from otl_bench.io.content import FileContent, convert_to_utf8
from otl_bench.io.options import ReadOptions

_MAX_DEPTH = 20


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    text = convert_to_utf8(content, options.encoding).decode()
    lines = {number: line for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()}
    is_document = len(lines) == 1 or re.match(r"\s*(\[|\{\s*\n)", text)
    if is_document:
        document = _parse_json(content, text, 1)
        if isinstance(document, dict) and all(isinstance(column, dict) for column in document.values()):
            document = pd.DataFrame(document, dtype=object).to_dict("records")
        rows = dict(enumerate(document if isinstance(document, list) else [document], 1))
    else:
        rows = {number: _parse_json(content, line, number) for number, line in lines.items()}
    location = f"{content.path}, {'object' if is_document else 'line'}"
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise InputError(f"{location} {number}: expected a JSON object, not {type(row).__name__}")
    table = pd.DataFrame(dict(_build_columns(list(rows.values()))), dtype=object)
    return table.set_axis(pd.Index(rows, name=location)) if len(table) else table


def _parse_json(content: FileContent, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        position = f"line {first_line + error.lineno - 1}, character {error.colno}"
        raise InputError(f"{content.path}, {position}: not valid JSON Lines ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{content.path}, line {first_line}: not valid JSON Lines ({error})") from None


def _build_columns(rows: list[dict[str, Any]], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Name a nested value by its path, such as `address.city`."""
    for key in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(key) for row in rows]
        if dict in map(type, values) and prefix.count(".") < _MAX_DEPTH:
            yield from _build_columns([value if isinstance(value, dict) else {} for value in values], f"{prefix}{key}.")
            values = [None if isinstance(value, dict) else value for value in values]
            if values.count(None) == len(values):
                continue
        yield (prefix + key).encode(errors="replace").decode(), values
