"""Read a table of any format. Each parser is imported on demand, with its libraries."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from otl_bench._utils.names import is_unnamed, normalize_name
from otl_bench.errors import ArgumentError, InputError
from otl_bench.io.content import FileContent, read_content
from otl_bench.io.options import FORMATS, ReadOptions

_TABLE_MODULES = {"csv": "delimited", "xlsx": "excel", "parquet": "parquet", "arff": "arff", "jsonl": "json_lines"}
_FORMATS_BY_SUFFIX = {name: name for name in FORMATS} | {"tsv": "csv", "xlsm": "xlsx", "pq": "parquet"}
_FORMATS_BY_SUFFIX |= {"ndjson": "jsonl", "json": "jsonl", "svm": "svmlight", "libsvm": "svmlight"}
_UNSUPPORTED_SUFFIXES = ("xls", "ods", "npy", "pkl", "pickle", "tar", "tgz", "7z", "zst")


def get_format(content: FileContent, options: ReadOptions, default: str) -> str:
    if not options.format and content.suffix in _UNSUPPORTED_SUFFIXES:
        message = f"{content.path}: .{content.suffix} is not supported; save it as one of {', '.join(FORMATS)}"
        raise ArgumentError((), message)
    return options.format or _FORMATS_BY_SUFFIX.get(content.suffix, default)


def read_table(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read a file, or a directory of `part-*` files as Spark writes it. See `parse_table`."""
    if not path.is_dir():
        return parse_table(read_content(path), options)
    contents = map(read_content, sorted(path.glob("part-*")))
    parts = [parse_table(content, options) for content in contents if content.data]
    if not parts:
        raise ArgumentError((), f"{path}: a directory; expected one file, or files named part-* as Spark writes them")
    table = pd.concat([part.set_axis(f"{part.index.name} " + part.index.astype(str)) for part in parts])
    return table.rename_axis("")


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    """Return the cells as the file stores them, so those of a text format as strings. Blank rows are skipped.

    The index locates each row for messages: its name is such as `north.csv, row`, and its values are numbers.
    """
    file_format = get_format(content, options, "csv")
    if file_format not in _TABLE_MODULES:
        raise ArgumentError((), f"{content.path}: expected a table, in one of {', '.join(_TABLE_MODULES)}")
    table = import_module(f"{__package__}.{_TABLE_MODULES[file_format]}").parse_table(content, options)
    blank_rows = np.arange(len(table))
    for _, column in table.items():
        if not len(blank_rows := blank_rows[_find_blank_cells(column.iloc[blank_rows])]):
            break
    if len(blank_rows) == len(table) and not options.allows_empty:
        raise InputError(f"{content.path}: the file has no rows below its header")
    return _clean_names(content.path, table.drop(table.index[blank_rows]) if len(blank_rows) else table)


def _find_blank_cells(column: pd.Series) -> np.ndarray:
    is_blank = column.isna()
    if column.dtype in ("str", object):
        is_blank |= column.astype("str").str.strip() == ""
    return is_blank.to_numpy()


def _clean_names(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Remove empty columns without a name, and the repeated key of an SQL join. Only row names may lack a name."""
    names = [" ".join(name.split()) for name in table.columns]
    advice = "if the header has two rows, merge them into one"
    indices: dict[str, int] = {}
    for index, name in enumerate(names):
        if is_unnamed(name) and _find_blank_cells(table.iloc[:, index]).all():
            continue
        if not name and not all(map(is_unnamed, indices)):
            raise InputError(f"{path}, column {index + 1}: it has values, but no name in the header; {advice}")
        names[index] = name or f"Unnamed: {index}"
        first = indices.setdefault(normalize_name(names[index]), index)
        if first != index and not table.iloc[:, index].equals(table.iloc[:, first]):
            raise InputError(f"{path}, column {index + 1}: the header has the name {name!r} twice; {advice}")
    table = table.set_axis(names, axis="columns")
    return table if len(indices) == len(names) else table.iloc[:, list(indices.values())]
