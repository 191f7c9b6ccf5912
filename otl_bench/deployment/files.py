"""Read the files of `predict` and `update` as the study's were read, and write predictions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, get_matrix_arrays, is_table, select_rows
from otl_bench._utils.files import write_atomically
from otl_bench._utils.hashing import compute_digest
from otl_bench._utils.names import normalize_name
from otl_bench.datasets.files import parse_file
from otl_bench.deployment.api import Deployment, build_prediction_frame
from otl_bench.deployment.definition import Definition, FileLayout
from otl_bench.deployment.inputs import MatrixInput
from otl_bench.deployment.labels import Items
from otl_bench.deployment.requests import UpdateCounts
from otl_bench.errors import ArgumentError, InputError
from otl_bench.io.containers import open_variables
from otl_bench.io.content import read_content
from otl_bench.io.options import ReadOptions, check_encoding
from otl_bench.io.variables import convert_to_vector
from otl_bench.results.export import format_csv_rows, unescape_formula
from otl_bench.schema.cells import Cells
from otl_bench.schema.images import get_table_directory, resolve_image_paths
from otl_bench.schema.inference import find_column

OUTPUT_SUFFIXES = (".csv", ".jsonl", ".parquet")


class FileRows(NamedTuple):
    X: Any
    ids: pd.Series
    labels: pd.Series | None


def predict_file(
    deployment: Deployment, path: Path, id_name: str | None, options: dict[str, Any]
) -> tuple[pd.DataFrame, int]:
    """Return the predictions, in the file's order, and the number of new ones. They are recorded in time order."""
    layout = _apply_options(deployment.definition.files, options)
    rows = _read_rows(deployment, path, id_name, layout, is_labeled=False)
    order = _sort_by_time(rows.X, layout)
    ids = rows.ids.iloc[order]
    with _name_file(path):
        predictions = deployment._predict(select_rows(rows.X, order), Items("ids", ids), reads_paths=True)
    frame = build_prediction_frame(ids.tolist(), predictions)
    return frame.iloc[np.argsort(order)], predictions.new_count


def update_from_file(deployment: Deployment, path: Path, id_name: str | None, options: dict[str, Any]) -> UpdateCounts:
    layout = _apply_options(deployment.definition.files, options)
    rows = _read_rows(deployment, path, id_name, layout, is_labeled=True)
    assert rows.labels is not None
    order = _sort_by_time(rows.X, layout)
    with _name_file(path):
        return deployment.update(rows.ids.iloc[order], rows.labels.iloc[order], select_rows(rows.X, order))


def check_output_path(path: Path, input_path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"--out: {path} must end in one of {', '.join(OUTPUT_SUFFIXES)}")
    if path.exists() and input_path.exists() and path.samefile(input_path):
        raise InputError(f"--out: {path} is the input file")


def format_predictions(frame: pd.DataFrame) -> str:
    """Return CSV, with a blank for an undefined probability."""
    columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
    return format_csv_rows([frame.columns.tolist(), *zip(*columns, strict=True)])


def write_predictions(frame: pd.DataFrame, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        match path.suffix.lower():
            case ".csv":
                temporary_path.write_text(format_predictions(frame), "utf-8")
            case ".jsonl":
                frame.to_json(temporary_path, orient="records", lines=True, double_precision=15, date_format="iso")
            case _:  # a column has one type there, so a word among integer classes makes them all text
                mixed_names = frame.select_dtypes(object, exclude="str").columns
                frame.astype(dict.fromkeys(mixed_names, "str")).to_parquet(temporary_path, index=False)


def _apply_options(layout: FileLayout, options: dict[str, Any]) -> FileLayout:
    try:
        check_encoding(options.get("encoding") or "utf-8")
    except ValueError as error:
        raise InputError(f"--encoding: {error}") from None
    return layout.model_copy(update={key: value for key, value in options.items() if value})


@contextmanager
def _name_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(str(path)) else InputError(f"{path}: {error}") from None


def _read_rows(
    deployment: Deployment, path: Path, id_name: str | None, layout: FileLayout, is_labeled: bool
) -> FileRows:
    try:
        file_format, content = _parse_rows(deployment.definition, path, id_name, layout, is_labeled)
        if is_table(content):
            ids = _get_column(content, id_name or "id", "--id", path)
            labels = _get_column(content, layout.label or "label", "--label", path) if is_labeled else None
            content = _resolve_images(content, deployment.definition.image_columns.values(), must_exist=not is_labeled)
            return FileRows(content.drop(columns=[] if labels is None else labels.name), ids, labels)
    except ArgumentError as error:
        raise InputError(error.message) from None
    X = content.X
    if file_format == "svmlight":
        X = _align_indices(deployment, X, layout.first_index)
    if id_name and file_format != "svmlight":
        variables = open_variables(read_content(path))
        try:
            values = convert_to_vector(id_name, variables[find_column(id_name, variables)]()).astype(str)
        except ValueError as error:
            raise InputError(f"{path}: --id: {error}") from None
    elif id_name:
        raise InputError(f"{path}: an SVMlight file has no column for --id; without it, the rows' values give the ids")
    else:  # the same features, with or without their labels, get the same ids
        digest = compute_digest(*get_matrix_arrays(X))[:12]
        values = np.array([f"{digest}-{number}" for number in range(1, X.shape[0] + 1)])
    if len(values) != X.shape[0]:
        raise InputError(f"{path}: {id_name} has {len(values):,} ids for {X.shape[0]:,} rows")
    return FileRows(X, pd.Series(values, pd.RangeIndex(1, len(values) + 1, name=f"{path}, row")), content.labels)


def _parse_rows(
    definition: Definition, path: Path, id_name: str | None, layout: FileLayout, is_labeled: bool
) -> tuple[str, Any]:
    """The id's column marks the header. If the study's files had none, this one may have their columns or no label."""
    options = ReadOptions(
        None, layout.encoding, layout.sheet, None, layout.label, matrix=layout.matrix, allows_empty=True
    )
    if isinstance(definition.input, MatrixInput) and not definition.input.names:
        file_format, content = parse_file(
            path, replace(options, is_labeled=is_labeled), layout.format or "svmlight", []
        )
        if file_format in ("npz", "mat") and not is_labeled and content.X.shape[1] == definition.input.n_columns + 1:
            return parse_file(path, options, file_format, [])  # the paper's layout has the labels in the first column
        return file_format, content
    names = layout.column_names or []
    features = [name for name in names if normalize_name(name) != normalize_name(layout.label or "label")]
    errors = []
    for column_names in [None, names, features] if names else [None]:
        try:
            file_options = replace(options, label=id_name or "id", column_names=column_names)
            return parse_file(path, file_options, layout.format or "csv", [])
        except InputError as error:
            errors.append(error)
    message = str(errors[0]).replace("`encoding:`", "--encoding").replace("`sheet:`", "--sheet")
    raise InputError(message.replace("has the column 'id'", "has the column 'id' (the default of --id)"))


def _resolve_images(table: pd.DataFrame, names: Iterable[str], must_exist: bool) -> pd.DataFrame:
    """As in a study, a relative path starts at the file. `update` reads only the images of unpredicted rows."""
    image_names = set(map(normalize_name, names))
    columns = {name: Cells(table[name]) for name in table if normalize_name(name) in image_names}
    directory = get_table_directory(table)
    return table.assign(**{name: resolve_image_paths(cells, directory, must_exist) for name, cells in columns.items()})


def _get_column(table: pd.DataFrame, name: str, option: str, path: Path) -> pd.Series:
    """Text that `format_predictions` has escaped is restored."""
    try:
        column = table[find_column(name, table.columns)]
    except ArgumentError as error:
        raise InputError(f"{path}: {option}: {error}") from None
    is_escaped = column.dtype == "str" and column.str.startswith("'").any()
    return column.map(unescape_formula, na_action="ignore") if is_escaped else column


def _align_indices(deployment: Deployment, X: Any, first_index: int) -> Any:
    """An SVMlight file does not state its width. An index outside the sources' is an unknown column."""
    stop = first_index + deployment.definition.input.n_columns  # type: ignore[union-attr]
    deployment._report_unknown_columns(
        list(map(str, np.unique(X.indices[(X.indices < first_index) | (X.indices >= stop)])))
    )
    return sp.csr_array((X.data, X.indices, X.indptr), (X.shape[0], max(X.shape[1], stop)))[:, first_index:stop]


def _sort_by_time(X: Any, layout: FileLayout) -> Array:
    """A study's key `time` sorts its rows."""
    for name in X.columns if layout.time and is_table(X) else ():
        if layout.time and normalize_name(name) == normalize_name(layout.time.name):
            return np.argsort(layout.time.convert_cells(Cells(X[name])), kind="stable")
    return np.arange(X.shape[0])
