"""The rules for headers and for the lengths of rows, which the formats with a row of names share."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from otl_bench._utils.names import normalize_name
from otl_bench.errors import InputError, format_unknown_name_error

MAX_TITLE_ROWS = 50
_HEADERLESS_ADVICE = "if the file has no header, list its columns as `column_names:`"


def is_header(cells: Sequence[str], required_name: str | None) -> bool:
    """Without a required name, any row of several cells is the header."""
    has_name = required_name is None or normalize_name(required_name) in map(normalize_name, cells)
    return has_name and sum(map(bool, cells)) > 1


def build_header_error(path: Path, rows: Sequence[Sequence[str]], required_name: str | None) -> InputError:
    """`rows` are the candidates for the header."""
    names = max(([cell for cell in row if cell] for row in rows), key=len, default=[])
    if len(names) < 2:
        return InputError(f"{path}: no header found; expected a row that names two or more columns")
    cause = format_unknown_name_error("column", str(required_name), names)
    key = " (the default of `label:`)" if required_name == "label" else ""
    summary = f"no header in the first {MAX_TITLE_ROWS} rows has the column {required_name!r}{key}"
    return InputError(f"{path}: {summary}: {cause}; {_HEADERLESS_ADVICE}")


def check_header(path: Path, names: Sequence[str], row_number: int) -> None:
    """Reject a row of data that `label: 0` mistook for the header. pandas names unnamed columns 0, 1, 2, ..."""
    names = [name for name in names if name]
    is_sequence = any(names == [str(index + start) for index in range(len(names))] for start in (0, 1))
    if not is_sequence and all(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in names):
        raise InputError(f"{path}, row {row_number}: expected a header, found only numbers; {_HEADERLESS_ADVICE}")


def build_frame(location: str, names: Sequence[str], records: Iterable[tuple[int, Sequence[object]]]) -> pd.DataFrame:
    """Build a frame from rows with their numbers. Blank cells after the last named column are optional.

    `location` precedes a row's number in messages.
    """
    rows = {number: cells for number, cells in records if not all(map(_is_blank, cells))}
    names = list(names)
    while names and not names[-1] and all(all(map(_is_blank, row[len(names) - 1 :])) for row in rows.values()):
        names.pop()
    is_one_longer = {len(row) for row in rows.values()} == {len(names) + 1}
    if is_one_longer and not all(_is_blank(row[-1]) for row in rows.values()):
        has_row_names = len({row[0] for row in rows.values()}) == len(rows)  # R gives them no cell in the header
        names = [""] * has_row_names + names
    for number, cells in rows.items():
        if len(cells) < len(names) or not all(map(_is_blank, cells[len(names) :])):
            raise InputError(f"{location} {number}: {len(cells)} cells, but the header has {len(names)}")
    return pd.DataFrame([cells[: len(names)] for cells in rows.values()], pd.Index(rows, name=location), names)


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
