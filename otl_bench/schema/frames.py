"""The forms in which Python callers give a table. Importing this module does not import pandas."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from otl_bench._numeric.rows import is_table
from otl_bench._utils.names import normalize_name
from otl_bench.errors import InputError, format_truncated_list

if TYPE_CHECKING:
    import pandas as pd


def is_table_like(X: Any) -> bool:
    """Return whether `X` has named columns. As in scikit-learn, a DataFrame of sparse columns is a matrix."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    return hasattr(X, "columns") and not is_sparse_frame(X)


def is_sparse_frame(X: Any) -> bool:
    return is_table(X) and bool(X.shape[1]) and hasattr(X.dtypes.iloc[0], "fill_value") and hasattr(X, "sparse")


def convert_to_frame(X: Any) -> pd.DataFrame:
    """Convert a polars DataFrame, an Arrow table or a list of dicts. A key that a dict lacks is a missing cell."""
    if is_table(X):
        return X
    import pandas as pd

    return pd.DataFrame(list(X)) if isinstance(X, list | tuple) else pd.DataFrame.from_arrow(X)


def match_names(labels: Iterable[object], names: Collection[str]) -> list[str]:
    """Return the column `labels` as they are spelt in `names`, whatever their case and spacing."""
    spellings = {normalize_name(name): name for name in names}
    matches = [name if name in names else spellings.get(normalize_name(name), name) for name in map(str, labels)]
    if len(set(matches)) < len(matches):
        raise InputError(f"X has the column {Counter(matches).most_common(1)[0][0]!r} twice")
    return matches


def match_columns(X: Any, names: list[str], required_names: Collection[str]) -> pd.DataFrame:
    """Return the table `X` with its columns spelt and ordered as in `names`."""
    frame = convert_to_frame(X)
    if frame.columns.tolist() == names:
        return frame
    frame = frame.set_axis(match_names(frame.columns, names), axis=1)
    absent_names = [name for name in required_names if name not in frame]
    if absent_names and not (isinstance(X, list | tuple) and (not X or len(absent_names) < len(required_names))):
        raise InputError(f"X lacks columns that the model uses: {format_truncated_list(map(repr, absent_names))}")
    if unknown_names := frame.columns.difference(names).tolist():
        warnings.warn(f"the model ignores the unknown columns {format_truncated_list(unknown_names)}", stacklevel=2)
    return frame.reindex(columns=names)
