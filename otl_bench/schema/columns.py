"""The types of a table's columns. Config validation imports this module, so it imports no numerical library."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

if TYPE_CHECKING:
    import pandas as pd

type ColumnType = Literal["numeric", "categorical", "datetime", "text", "image"]

COLUMN_TYPES: tuple[ColumnType, ...] = ("numeric", "categorical", "datetime", "text", "image")
DECIMAL_MARKS = (".", ",")
_ATTRIBUTE = "column_types"


class ColumnRecord(NamedTuple):
    """An input column. `dropped_reason` is None for a feature."""

    name: str
    type: ColumnType
    dropped_reason: str | None = None


class CellFormat(NamedTuple):
    """How a column's text is read. None means that its cells decide."""

    decimal: str | None = None
    day_first: bool | None = None
    unit: str | None = None


class _DeclaredTypes(dict[str, ColumnType]):
    """Never mutated. pandas deep-copies `attrs` in every operation, which would dominate the cost of a single row."""

    def __deepcopy__(self, _: object) -> Self:
        return self


def declare_column_types(frame: pd.DataFrame, types: Mapping[str, ColumnType]) -> pd.DataFrame:
    """Return a shallow copy of `frame` whose columns have `types`, so that nothing is inferred or dropped again.

    The declaration survives row selection, `pd.concat` of equally declared frames, and pickling.
    """
    declared = frame.copy(deep=False)
    declared.attrs = {_ATTRIBUTE: _DeclaredTypes(types)}
    return declared


def get_declared_types(X: Any) -> dict[str, ColumnType]:
    return {name: value for name, value in getattr(X, "attrs", {}).get(_ATTRIBUTE, {}).items() if name in X}
