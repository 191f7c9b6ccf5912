"""Read a user's table of user, item and rating."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench.datasets.readers.content import decompress_content
from otl_bench.datasets.readers.formats import get_format, parse_table
from otl_bench.datasets.readers.loaded import CategoricalColumn, normalize_name
from otl_bench.datasets.readers.options import TABLE_FORMATS, ArgumentError, FilePath, ReadOptions
from otl_bench.datasets.readers.raw_table import RawTable
from otl_bench.datasets.readers.table import convert_tables
from otl_bench.errors import InputError, format_unknown_name_error


def read_ratings(
    path: FilePath,
    *,
    user: str = "user",
    item: str = "item",
    rating: str = "rating",
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    column_names: Sequence[str] | None = None,
    decimal: str | None = None,
) -> sp.csr_array:
    """Return a sparse matrix of users × items, each in the sorted order of their identifiers as text.

    `user`, `item` and `rating` name the columns; others are ignored. A row with a missing rating is skipped, and 0 is
    a rating. The other parameters are those of `load_files`.
    """
    options = ReadOptions(
        format=format, sheet=sheet, encoding=encoding, column_names=column_names, decimal=decimal, label=user
    )
    table = _read_raw_table(Path(path), options)
    user, item, rating = _find_columns(table, {"user": user, "item": item, "rating": rating})
    ignored_names = [name for name in table.names if name not in (user, item, rating)]
    # The table reader keeps the label's and the domain's cells as text, which identifiers need.
    options = replace(options, domain=item, ignore=ignored_names, types={rating: "numeric"})
    (loaded,), _ = convert_tables([table], [True], options)
    assert loaded.labels and loaded.domains
    values = np.ravel(loaded.X.toarray() if isinstance(loaded.X, sp.csr_array) else loaded.X)
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        raise InputError(f"{table.path}: the column {rating!r} has no rating")
    users = _encode_identifiers(table, user, loaded.labels, rows)
    items = _encode_identifiers(table, item, loaded.domains, rows)
    _check_distinct_pairs(table, users * (items.max() + 1) + items, rows)
    return sp.csr_array((values[rows], (users, items)))


def _read_raw_table(path: Path, options: ReadOptions) -> RawTable:
    try:
        content = decompress_content(path, path.read_bytes())
    except OSError as error:
        raise ArgumentError(("path",), f"{path}: {error.strerror}") from None
    file_format = get_format(content, options, "csv")
    if file_format not in TABLE_FORMATS:
        raise ArgumentError(("path",), f"{path}: ratings must be in one of {', '.join(TABLE_FORMATS)}")
    return parse_table(content, file_format, options)


def _find_columns(table: RawTable, requested_names: dict[str, str]) -> list[str]:
    """Return each requested column's name as the file spells it."""
    spellings = {normalize_name(name): name for name in table.names}
    names: list[str] = []
    for key, requested_name in requested_names.items():
        name = spellings.get(normalize_name(requested_name))
        if name is None:
            message = format_unknown_name_error("column", requested_name, table.names)
            raise ArgumentError((key,), f"{table.path}: {message}")
        if name in names:
            raise ArgumentError((key,), f"the column {name!r} is given for two of `user`, `item` and `rating`")
        names.append(name)
    return names


def _encode_identifiers(table: RawTable, name: str, column: CategoricalColumn, rows: Array) -> Array:
    """Number the identifiers in sorted order, so that the order of the file's rows does not matter."""
    categories = [unicodedata.normalize("NFKC", text) for text in column.categories]  # case may be significant
    identifiers, ranks = np.unique(np.array(categories, object), return_inverse=True)
    codes = ranks[column.codes[rows]]
    is_empty = (identifiers == "")[codes]
    if is_empty.any():
        raise InputError(f"{table.locate_cell(int(rows[is_empty.argmax()]), name)}: the value is missing")
    return np.unique(codes, return_inverse=True)[1]


def _check_distinct_pairs(table: RawTable, pair_codes: Array, rows: Array) -> None:
    _, first_indices, inverse = np.unique(pair_codes, return_index=True, return_inverse=True)
    first_rows = rows[first_indices[inverse]]
    repeated = np.flatnonzero(first_rows != rows)
    if len(repeated):
        repeat, first = (table.locate_row(int(indices[repeated[0]])) for indices in (rows, first_rows))
        raise InputError(f"{table.path}, {repeat}: the same user and item as in {first}; keep one rating for each pair")
