"""From the variables of a .npz or .mat file to features, labels, weights and stored permutations."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Matrix, convert_to_dense, validate_matrix
from otl_bench.errors import ArgumentError, InputError, format_truncated_list, format_unknown_name_error
from otl_bench.io.containers import Variable, open_variables
from otl_bench.io.content import FileContent
from otl_bench.io.loaded import LoadedFile
from otl_bench.io.options import ReadOptions
from otl_bench.limits import MAX_COLUMNS, MAX_VALUE, OUT_OF_RANGE

type Variables = Mapping[str, Callable[[], Variable]]

_MATRIX_NAMES = ("x", "fts", "fea", "features", "data")
_LABEL_NAMES = ("y", "labels", "label", "gnd", "target")
_ORDER_NAMES = ("ID_old", "ID_new")


def read_variables(content: FileContent, options: ReadOptions) -> LoadedFile:
    variables = open_variables(content)
    try:
        return _build_file(content, variables, options)
    except ArgumentError as error:
        raise ArgumentError(error.key_path, f"{content.path}: {error.message}") from None
    except ValueError as error:
        raise InputError(f"{content.path}: {error}") from None


def _build_file(content: FileContent, variables: Variables, options: ReadOptions) -> LoadedFile:
    weight_name = next((name for name in variables if name.casefold() == (options.weight or "").casefold()), None)
    matrix_name, label_name = _choose_variables(variables, options, weight_name)
    X = _validate_features(matrix_name, variables[matrix_name]())
    y = None
    if label_name:
        y = convert_to_vector(label_name, variables[label_name]())
        if X.shape[0] != len(y) == X.shape[1]:
            X = X.T
        if X.shape[0] != len(y):
            raise ValueError(f"{matrix_name} has {X.shape[0]} rows, but {label_name} has {len(y)} labels")
    elif options.is_labeled:
        y = convert_to_dense(X[:, :1]).ravel()
        X = X[:, 1:]
    if 0 in X.shape:
        raise ValueError(f"{matrix_name} has no rows or no features")
    source_orders, target_orders = (_read_orders(variables, name, X.shape[0]) for name in _ORDER_NAMES)
    positions = pd.RangeIndex(1, X.shape[0] + 1, name=f"{content.path}, {label_name or matrix_name}, row")
    return LoadedFile(
        validate_matrix(X),
        None if y is None else pd.Series(y.astype(str) if y.dtype.kind == "S" else y, positions),
        weights=_read_weights(variables, weight_name, X.shape[0]) if weight_name else None,
        source_order=None if source_orders is None else source_orders[0],
        target_orders=target_orders,
        variable_names=tuple(variables),
    )


def _choose_variables(variables: Variables, options: ReadOptions, weight_name: str | None) -> tuple[str, str | None]:
    """Return the names of the features and the labels. No label name means the matrix's first column."""
    matrix_name = _find_variable(variables, "matrix", options.matrix, _MATRIX_NAMES)
    label_name = _find_variable(variables, "label", options.label, _LABEL_NAMES) if options.is_labeled else None
    if matrix_name and (label_name or not options.is_labeled):
        return matrix_name, label_name
    others = [name for name in variables if name not in (*_ORDER_NAMES, weight_name, label_name)]
    shapes = {name: _get_shape(variables, name) for name in others}
    matrices = [name for name, shape in shapes.items() if len(shape) > 1]
    if matrix_name is None and len(matrices) == 1:
        matrix_name = matrices[0]
    if matrix_name and (label_name or not options.is_labeled):
        return matrix_name, label_name
    if matrix_name:
        sizes = shapes.get(matrix_name, ())
        vectors = [name for name, shape in shapes.items() if name != matrix_name and shape in [(n,) for n in sizes]]
        if matrix_name == "data" and not vectors:  # the layout of the paper's files, and of `scipy.sparse.save_npz`
            return matrix_name, None
        # Beside `data`, a vector could also be a weight or an index, with the labels in the first column.
        if len(vectors) == len(matrices) == 1 and not (matrix_name == "data" and _has_label_column(variables)):
            return matrix_name, vectors[0]
    missing_keys = [f"`{key}:`" for key, name in (("matrix", matrix_name), ("label", label_name)) if not name]
    raise ValueError(
        f"name the variable of the {'labels' if matrix_name else 'features'} as {' and '.join(missing_keys)}; "
        f"it holds {format_truncated_list(variables)}"
    )


def _has_label_column(variables: Variables) -> bool:
    values = np.unique(convert_to_dense(_validate_features("data", variables["data"]())[:, :1]))
    return values.tolist() in ([-1, 1], [0, 1], [1, 2])


def _get_shape(variables: Variables, name: str) -> tuple[int, ...]:
    """Return the lengths of the axes that are longer than 1, or () for an unreadable variable."""
    try:
        return tuple(size for size in variables[name]().shape if size > 1)
    except ValueError:
        return ()


def _find_variable(variables: Variables, key: str, requested: str | None, defaults: tuple[str, ...]) -> str | None:
    if requested in variables:
        return requested
    names = [name for name in variables if name.casefold() in ([requested.casefold()] if requested else defaults)]
    if requested and not names:
        raise ArgumentError((key,), format_unknown_name_error("variable", requested, variables))
    if len(names) > 1:
        raise ValueError(f"{' or '.join(names)} could be the {key}; name one as `{key}:`")
    return names[0] if names else None


def _validate_features(name: str, value: Variable) -> Matrix:
    if value.ndim != 2 or value.dtype.kind not in "fiub":
        raise ValueError(f"{name} must be a matrix of real numbers, not {value.dtype} of the shape {value.shape}")
    if max(value.shape) > MAX_COLUMNS:
        raise ValueError(f"{name} has the shape {value.shape}; the limit is {MAX_COLUMNS:,}")
    if hasattr(value, "check_format"):
        value.check_format()  # converting a malformed matrix would write out of bounds
    try:
        return validate_matrix(value)
    except ValueError:
        entries = sp.coo_array(sp.csr_array(value, dtype=np.float64))
        index = np.argmin(abs(entries.data) <= MAX_VALUE)
        position = f"row {entries.row[index] + 1}, column {entries.col[index] + 1}"
        raise ValueError(f"{name}, {position}: the value {OUT_OF_RANGE}") from None


def convert_to_vector(name: str, value: Variable) -> Array:
    if value.ndim > 2 or (value.ndim == 2 and 1 not in value.shape):
        raise ValueError(f"{name} must be one row or one column, not of the shape {value.shape}")
    vector = convert_to_dense(value).ravel()
    if vector.dtype.kind == "O":  # a MATLAB cell array
        cells = [np.asarray(cell) for cell in vector]
        if any(cell.size > 1 for cell in cells):
            raise ValueError(f"each cell of {name} must hold one number or one line of text")
        vector = np.array([cell.item() if cell.size else "" for cell in cells])
    if vector.dtype.kind not in "fiubUS":
        raise ValueError(f"{name} must hold numbers or text")
    return vector


def _read_weights(variables: Variables, name: str, n_rows: int) -> Array:
    weights = convert_to_vector(name, variables[name]()).astype(float)
    if len(weights) != n_rows or not ((weights >= 0) & (weights <= MAX_VALUE)).all():
        raise ValueError(f"{name} must hold a weight of 0 or more for each of the {n_rows} rows")
    return weights


def _read_orders(variables: Variables, name: str, n_rows: int) -> Array | None:
    if name not in variables or not variables[name]().size:
        return None
    orders = _validate_features(name, np.atleast_2d(convert_to_dense(variables[name]())))
    if orders.shape[1] == 1:
        orders = orders.T
    if not np.isin(orders, np.arange(1, n_rows + 1)).all() or not np.diff(np.sort(orders)).all():
        raise ValueError(f"each row of {name} must hold distinct row numbers from 1 to {n_rows}")
    return orders.astype(np.intp) - 1
