"""The arguments that tell how a file is parsed. Config validation imports this module, so it must stay light."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

from otl_bench.errors import ArgumentError, format_unknown_name_error

type FilePath = str | PathLike[str]

TABLE_FORMATS = ("csv", "xlsx", "parquet", "arff", "jsonl")
FORMATS = (*TABLE_FORMATS, "svmlight", "npz", "mat")


def check_encoding(name: str) -> str:
    try:
        "".encode(name)  # unlike `codecs.lookup`, this rejects the codecs that are not text encodings
    except LookupError, ValueError:
        raise ValueError(f"unknown encoding {name!r}; expected a name such as cp1252, latin-1 or utf-16") from None
    return name


class FileSpec(NamedTuple):
    """A file, or a part of it. `rows` holds the first and the last row, counted from 1."""

    path: FilePath
    rows: tuple[int, int] | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The fields are the arguments of `load_files` with the same names."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    column_names: Sequence[str] | None = None
    label: str | None = None
    weight: str | None = None
    matrix: str | None = None
    is_labeled: bool = True
    allows_empty: bool = False  # a table with a header and no rows

    def __post_init__(self) -> None:
        if self.format and self.format not in FORMATS:
            raise ArgumentError(("format",), format_unknown_name_error("format", self.format, FORMATS))
        if self.encoding:
            check_encoding(self.encoding)

    @property
    def label_column(self) -> str | None:
        """The column name that distinguishes the header from title lines."""
        return (self.label or "label") if self.is_labeled else None
