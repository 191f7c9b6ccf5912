"""A user's own files, as domains with common columns and classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import WORD, Array, is_table, validate_matrix
from otl_bench._utils.names import normalize_name
from otl_bench.datasets.domain import Dataset, Domain, RowRange
from otl_bench.datasets.file_matrices import align_matrices, choose_compact_columns, compact_columns
from otl_bench.datasets.file_tables import TableRoles, convert_tables, parse_start, shuffle_sorted_ties
from otl_bench.errors import ArgumentError, KeyPath, format_unknown_name_error, is_one_line
from otl_bench.io.content import read_content
from otl_bench.io.loaded import LoadedFile
from otl_bench.io.options import TABLE_FORMATS, FilePath, FileSpec, ReadOptions
from otl_bench.io.tables import get_format, parse_table, read_table
from otl_bench.schema.cells import Cells
from otl_bench.schema.columns import ColumnType
from otl_bench.schema.inference import Schema
from otl_bench.schema.label_types import LABEL_TYPES, NUMERIC
from otl_bench.schema.labels import encode_labels, parse_numeric_labels
from otl_bench.schema.words import count_words

# The formats to which each argument applies. An argument that applies to none of the files is an error.
_APPLICABLE_FORMATS = {
    **dict.fromkeys(["domain", "time", "text", "ignore", "types"], TABLE_FORMATS),
    **dict.fromkeys(["label", "weight"], (*TABLE_FORMATS, "npz", "mat")),
    "matrix": ("npz", "mat"),
    "sheet": ("xlsx",),
    "column_names": ("csv", "xlsx"),
}
_PAIR_KEYS: tuple[KeyPath, KeyPath] = (("pairs", "source"), ("pairs", "target"))


def load_files(
    domains: Mapping[str, FilePath | FileSpec] | None = None,
    *,
    path: FilePath | None = None,
    domain: str | None = None,
    label: str | None = None,
    label_type: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    column_names: Sequence[str] | None = None,
    types: Mapping[str, ColumnType] | None = None,
    ignore: Sequence[str] = (),
    time: str | None = None,
    start: object = None,
    allow_lookahead: bool = False,
    text: str | None = None,
    weight: str | None = None,
    matrix: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    positive: str | float | None = None,
    classes: Iterable[str | float] | None = None,
    pairs: tuple[FilePath | FileSpec, FilePath | FileSpec] | None = None,
    keep_text: bool = False,
) -> Dataset:
    """Read labelled domains from CSV, Excel, Parquet, ARFF, JSON Lines, SVMlight, .npz or .mat files.

    The arguments are the keys of a config's `dataset` section, which docs/own-data.md describes.

    Parameters
    ----------
    domains : mapping of str to path or FileSpec, optional
        A file for each domain.
    path, domain : optional
        Instead of `domains`: one table, and the column that names each row's domain.
    label, time, text, weight, matrix : str, optional
        The column or variable with that role.
    label_type : {"categorical", "numeric"}, optional
        Whether the labels are classes or, for regression, numbers. The default is classes, unless they look like a
        quantity, which is an error.
    start : str, number or datetime, optional
        The time at which the targets' streams start and the sources end. It applies to the tasks, not to the domains.
    allow_lookahead : bool, default=False
        Whether a task's sources keep their rows from after that time.
    format, encoding, sheet, column_names, decimal, day_first : optional
        How to parse the files, where their suffix and content do not determine it.
    types : mapping of str to {"numeric", "categorical", "datetime", "text", "image"}, optional
        Overrides of the inferred column types.
    ignore : sequence of str
        Columns that are not features.
    positive, classes : optional
        The positive one of two labels, and all labels in order.
    pairs : tuple of two paths or FileSpecs, optional
        The same unlabelled items in the sources' columns and in the target's.
    keep_text : bool, default=False
        Whether the column `text` is returned as a DataFrame instead of hashed word counts.

    Raises
    ------
    InputError
        For an invalid file, or its subclass ArgumentError for an argument that does not fit the files.

    Warns
    -----
    DroppedColumnWarning
        For each column that is dropped as an identifier, or because it has no values.
    """
    if bool(domains) == bool(path) or bool(path) != bool(domain):
        raise ArgumentError((), "give either `domains` (a file for each), or `path` with `domain`")
    for argument, is_given in {"start": start is not None, "allow_lookahead": allow_lookahead}.items():
        if is_given and not time:
            raise ArgumentError((argument,), f"`{argument}` needs `time`, the column with each row's date")
    if label_type not in (None, *LABEL_TYPES):
        raise ArgumentError(("label_type",), format_unknown_name_error("label type", str(label_type), LABEL_TYPES))
    is_numeric = label_type == NUMERIC.name
    for argument, value in {"positive": positive, "classes": classes}.items():
        if is_numeric and value is not None:
            raise ArgumentError((argument,), f"`{argument}` needs categorical labels, but `label_type` is numeric")
    label = None if label is None else str(label)  # pandas names columns 0, 1, ...
    options = ReadOptions(format, encoding, sheet, column_names, label, weight, matrix)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    roles = TableRoles(label, domain, time, text, weight, ignore, types or {}, decimal, day_first, is_numeric)
    requested: dict[KeyPath, FilePath | FileSpec] = {("domains", name): file for name, file in (domains or {}).items()}
    if path:
        requested["path",] = path
    if pairs:
        requested.update(zip(_PAIR_KEYS, pairs, strict=True))
    specs = {key: file if isinstance(file, FileSpec) else FileSpec(file) for key, file in requested.items()}
    notes: list[str] = []
    files, file_ids, schema, first_index = _read_files(specs, options, roles, notes)
    row_ranges = {key: RowRange(file_ids[key], *(specs[key].rows or (1, files[key].X.shape[0]))) for key in specs}
    files = {key: _select_rows(key, file, row_ranges[key]) for key, file in files.items()}
    if path:
        files |= _split_by_domain(files.pop(("path",)))
    if time:
        for key in files.keys() - _PAIR_KEYS:
            files[key] = files[key].take_rows(np.argsort(np.asarray(files[key].times), kind="stable"))
    labels = {str(key[1]): file.labels for key, file in files.items() if file.labels is not None}
    if is_numeric:
        class_names: list[str] = []
        y = {name: parse_numeric_labels(column, decimal or ".")[0] for name, column in labels.items()}
    else:
        class_names, y = encode_labels(
            labels,
            None if classes is None else list(map(str, classes)),
            None if positive is None else str(positive),
            share_column=bool(path),
            is_declared=bool(label_type),
        )
        class_counts = zip(class_names, np.bincount(np.concatenate(list(y.values()))), strict=True)
        notes += [f"The class {name!r} has only one row." for name, count in class_counts if count == 1][:5]
    for name in y if time else ():
        if (order := shuffle_sorted_ties(np.asarray(files["domains", name].times), y[name])) is not None:
            files["domains", name], y[name] = files["domains", name].take_rows(order), y[name][order]
            notes.append(f"In {name!r}, rows with equal times are sorted by label, so they are shuffled.")
    has_word_counts = bool(text) and not keep_text
    if has_word_counts:
        files = {key: _count_words(file) for key, file in files.items()}
    elif pairs and not text:
        files = {key: _convert_paired_table(file) for key, file in files.items()}
    n_columns = next(iter(files.values())).X.shape[1]
    feature_names = [] if has_word_counts else list(schema.types)
    used_columns = (
        None if feature_names else choose_compact_columns([file.X for file in files.values()], len(class_names))
    )
    if used_columns is not None:
        files = {key: compact_columns(file, used_columns) for key, file in files.items()}
    if pairs and len({files[key].X.shape[0] for key in _PAIR_KEYS}) > 1:
        raise ArgumentError(("pairs",), "the two files must have the same number of rows")
    return Dataset(
        {name: _build_domain(name, files["domains", name], y[name], row_ranges.get(("domains", name))) for name in y},
        class_names,
        column_names=feature_names or None,
        pairs=(files[_PAIR_KEYS[0]].X, files[_PAIR_KEYS[1]].X) if pairs else None,
        feature_types=np.full(next(iter(files.values())).X.shape[1], WORD, np.int8) if has_word_counts else None,
        notes=notes,
        column_records=schema.records,
        cell_formats=schema.formats,
        label_format=schema.label_format,
        first_index=first_index,
        is_ordered=bool(time),
        start=None if start is None else parse_start(start, next(files["domains", name] for name in y), day_first),
        allows_lookahead=allow_lookahead,
        original_column_indices=used_columns,
        n_original_columns=None if used_columns is None else n_columns,
    )


def _read_files(
    specs: Mapping[KeyPath, FileSpec], options: ReadOptions, roles: TableRoles, notes: list[str]
) -> tuple[dict[KeyPath, LoadedFile], dict[KeyPath, str], Schema, int]:
    """Parse each file once. Return the aligned rows, the ids of the files or sheets, and a schema or a first index."""
    keys = {key: (Path(spec.path).expanduser(), spec.sheet, key not in _PAIR_KEYS) for key, spec in specs.items()}
    formats, contents, file_ids = {}, {}, {}
    # LIBSVM's files have any suffix or none, so an unknown one means SVMlight, unless columns are named.
    default_format = "csv" if options.label or roles.text or roles.domain or options.column_names else "svmlight"
    for key_path, key in keys.items():
        path, sheet, is_labeled = key
        try:
            if key not in contents:
                file_options = replace(options, sheet=sheet or options.sheet, is_labeled=is_labeled)
                formats[key], contents[key] = parse_file(path, file_options, default_format, notes)
        except ArgumentError as error:
            is_inner = not error.key_path or (sheet and error.key_path == ("sheet",))
            raise ArgumentError((*key_path, *error.key_path) if is_inner else error.key_path, error.message) from None
        if sheet and formats[key] != "xlsx":
            raise ArgumentError((*key_path, "sheet"), f"{path} is not an Excel file, so it has no sheets")
        sheet_name = contents[key].attrs.get("sheet") if is_table(contents[key]) else None
        file_ids[key_path] = f"{path.stat().st_dev}:{path.stat().st_ino}:{sheet_name}"
    paths = {is_table(content): key[0] for key, content in contents.items()}
    if len(paths) > 1:
        raise ArgumentError((), f"columns are matched by name, but {paths[True]} has names and {paths[False]} has none")
    for name, applicable in _APPLICABLE_FORMATS.items():
        if (vars(options) | roles._asdict())[name] and set(formats.values()).isdisjoint(applicable):
            found = " or ".join(sorted(set(formats.values())))
            raise ArgumentError(
                (name,), f"`{name}` matches nothing in {found} files; it applies to {', '.join(applicable)}"
            )
    if True in paths:
        files, schema = convert_tables([(key[0], table, key[2]) for key, table in contents.items()], roles)
        return {key_path: files[list(contents).index(key)] for key_path, key in keys.items()}, file_ids, schema, 0
    if options.weight and all(file.weights is None for file in contents.values()):
        names = [name for file in contents.values() for name in file.variable_names]
        raise ArgumentError(("weight",), format_unknown_name_error("variable", options.weight, names))
    indexed = {key_path for key_path, key in keys.items() if formats[key] == "svmlight"}
    matrices = {key_path: contents[key] for key_path, key in keys.items()}
    aligned, first_index = align_matrices(matrices, indexed, is_paired=_PAIR_KEYS[0] in specs)
    return aligned, file_ids, Schema([], {}), first_index


def parse_file(path: Path, options: ReadOptions, default_format: str, notes: list[str]) -> tuple[str, Any]:
    """Return the file's format, and its DataFrame or LoadedFile."""
    if path.is_dir():
        return "csv", _attach_directory(read_table(path, options), path)
    if not path.is_file():
        raise ArgumentError((), f"{path}: no such file")
    content = read_content(path)
    file_format = get_format(content, options, default_format)
    if file_format in TABLE_FORMATS:
        return file_format, _attach_directory(parse_table(content, options), path)
    if file_format == "svmlight":
        from otl_bench.io.svmlight import read_svmlight

        return file_format, read_svmlight(content, options, notes)
    from otl_bench.io.variables import read_variables

    return file_format, read_variables(content, options)


def _attach_directory(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table.attrs["directory"] = str(path.parent)  # for `get_table_directory`
    return table


def _select_rows(key_path: KeyPath, file: LoadedFile, row_range: RowRange) -> LoadedFile:
    n_rows = file.X.shape[0]
    if not 1 <= row_range.first <= row_range.last <= n_rows:
        raise ArgumentError((*key_path, "rows"), f"expected [first, last] within {n_rows:,} rows")
    rows = np.arange(row_range.first - 1, row_range.last)
    return file if len(rows) == n_rows else file.take_rows(rows)


def _split_by_domain(file: LoadedFile) -> dict[KeyPath, LoadedFile]:
    """Return the domains in order of first appearance. `NA` and `?` are names here: a region, or an unknown group."""
    cells = Cells(file.domains)
    spellings: dict[str, str] = {}
    names = pd.Series([spellings.setdefault(normalize_name(text), text) for text in cells.texts]).take(cells.codes)
    for index in np.flatnonzero(cells.counts).tolist():
        if cells.texts[index] in ("", "nan", "NaN") or not is_one_line(cells.texts[index]):
            raise cells.create_error(index, "the value is missing, or is not text on one line")
    groups = sorted(names.groupby(names.array).indices.items(), key=lambda group: group[1][0])
    return {("domains", name): file.take_rows(rows) for name, rows in groups}


def _count_words(file: LoadedFile) -> LoadedFile:
    assert is_table(file.X)
    return replace(file, X=count_words(file.X.iloc[:, 0].fillna("").tolist()))


def _convert_paired_table(file: LoadedFile) -> LoadedFile:
    """The paired steps take matrices, in which a column that the file lacks is 0."""
    if not is_table(file.X):
        return file
    own_columns = file.X if file.feature_mask is None else file.X.loc[:, file.feature_mask]
    if (file.X.dtypes != "float64").any() or own_columns.isna().any(axis=None):
        raise ArgumentError(("pairs",), "paired tables must be all-numeric and complete; `ignore` the other columns")
    return replace(file, X=validate_matrix(file.X.fillna(0).to_numpy()))


def _build_domain(name: str, file: LoadedFile, y: Array, row_range: RowRange | None) -> Domain:
    if file.weights is not None and not file.weights.any():
        raise ArgumentError(("weight",), f"every weight of {name!r} is 0")
    X = file.X.reset_index(drop=True) if is_table(file.X) else file.X
    return Domain(X, y, file.feature_mask, file.weights, file.source_order, file.target_orders, row_range, file.times)
