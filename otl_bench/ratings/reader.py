"""Read a user's table of user, item and rating."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench.errors import ArgumentError, InputError
from otl_bench.io.options import FilePath, ReadOptions
from otl_bench.io.tables import read_table
from otl_bench.schema.cells import Cells, create_cell_error
from otl_bench.schema.inference import find_column, infer_schema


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
    try:
        table = read_table(Path(path), ReadOptions(format, encoding, sheet, column_names, label=user))
    except OSError as error:
        raise ArgumentError(("path",), f"{path}: {error.strerror}") from None
    names: list[str] = []
    for key, requested_name in {"user": user, "item": item, "rating": rating}.items():
        names.append(find_column(requested_name, table.columns, key, owner=path))
        if names[-1] in names[:-1]:
            raise ArgumentError((key,), f"the column {names[-1]!r} is given for two of `user`, `item` and `rating`")
    values = infer_schema([table[names[2:]]], {rating: "numeric"}, decimal=decimal)[1].to_numpy().ravel()
    table = table[~np.isnan(values)]
    if table.empty:
        raise InputError(f"{path}: the column {names[2]!r} has no rating")
    users, items = (_encode_identifiers(table[name]) for name in names[:2])
    pairs = pd.Index(users * (items.max() + 1) + items)
    if pairs.has_duplicates:
        repeat, first = table.index[pairs == pairs[pairs.duplicated()][0]][[1, 0]]
        cause = f"the same user and item as in {table.index.name.rpartition(' ')[2]} {first}"
        raise InputError(f"{table.index.name} {repeat}: {cause}; keep one rating for each pair")
    return sp.csr_array((values[~np.isnan(values)], (users, items)))


def _encode_identifiers(column: pd.Series) -> Array:
    """Number the identifiers in sorted order, so that the order of the file's rows does not matter."""
    cells = Cells(column)
    texts = [unicodedata.normalize("NFKC", text) for text in cells.texts]  # case may be significant
    codes = np.unique(np.array(texts, object), return_inverse=True)[1][cells.codes]
    if not codes.all():  # the empty text sorts first
        raise create_cell_error(column, int(codes.argmin()), "the value is missing")
    return codes - 1
