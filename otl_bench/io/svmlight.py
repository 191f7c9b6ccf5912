"""SVMlight and LIBSVM files. Columns keep the indices as written; the index base is chosen over all domains."""

import io
from bisect import bisect_left

import pandas as pd
from sklearn.datasets import load_svmlight_file

from otl_bench._numeric.rows import Matrix, validate_matrix
from otl_bench.errors import InputError
from otl_bench.io.content import FileContent, convert_to_utf8
from otl_bench.io.loaded import LoadedFile
from otl_bench.io.options import ReadOptions
from otl_bench.limits import MAX_COLUMNS, OUT_OF_RANGE

_INDEX_TOO_HIGH = f"an index is above the limit of {MAX_COLUMNS - 1:,}"
_NOT_A_LABEL = "expected a label, then index:value pairs (a table needs `label:`)"


def read_svmlight(content: FileContent, options: ReadOptions, notes: list[str]) -> LoadedFile:
    """Return the rows, and add to the `notes` for the report."""
    path = content.path
    data = convert_to_utf8(content, options.encoding)
    lines = data.splitlines()
    # scikit-learn reads only numbers as labels, so they are split off here.
    split_lines = enumerate((line.partition(b"#")[0].split(None, 1) for line in lines), 1)
    rows = {number: tokens for number, tokens in split_lines if tokens}
    if not rows:
        raise InputError(f"{path}: the file has no rows")
    labels = pd.Series([tokens[0].decode() for tokens in rows.values()], pd.Index(rows, name=f"{path}, line"))
    pairs = [tokens[1] if len(tokens) > 1 else b"" for tokens in rows.values()]
    if (is_invalid := labels.str.contains(r"[:,;\x00]")).any():
        raise InputError(f"{path}, line {is_invalid.idxmax()}: {_NOT_A_LABEL}")
    try:
        X = _parse_pairs(pairs)
    except ValueError:
        row = bisect_left(range(len(pairs)), True, key=lambda last: _find_error(pairs[: last + 1]) is not None)
        raise InputError(f"{path}, line {labels.index[row]}: {_find_error(pairs[row : row + 1])}") from None
    if not data.endswith((b"\n", b"\r")):
        notes.append(f"{path.name}, line {len(lines)} has no line ending. It is read as complete, not as truncated.")
    return LoadedFile(X, labels if options.is_labeled else None)


def _parse_pairs(pairs: list[bytes], is_sorted: bool = False) -> Matrix:
    try:
        X, _ = load_svmlight_file(io.BytesIO(b"0 " + b"\n0 ".join(pairs)), zero_based=True)
    except OverflowError:
        raise ValueError(_INDEX_TOO_HIGH) from None
    except ValueError as error:
        if "sorted" not in str(error):
            raise ValueError(f"expected index:value pairs; is the line cut or mistyped? ({error})") from None
        if is_sorted:
            raise ValueError("an index is repeated") from None
        return _parse_pairs([b" ".join(sorted(line.split(), key=_get_index)) for line in pairs], is_sorted=True)
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(_INDEX_TOO_HIGH)
    try:
        return validate_matrix(X)
    except ValueError:
        raise ValueError(f"a value {OUT_OF_RANGE}") from None


def _get_index(pair: bytes) -> int:
    """`qid:` sorts first, where scikit-learn expects it, and so does a malformed pair, which it then reports."""
    index = pair.partition(b":")[0]
    return int(index) if index.isdigit() else -1


def _find_error(pairs: list[bytes]) -> str | None:
    try:
        _parse_pairs(pairs)
    except ValueError as error:
        return str(error)
    return None
