"""Columns of image paths. Only `read_image` opens the files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from otl_bench._utils.hashing import compute_file_digest
from otl_bench.schema.cells import MISSING_MARKERS, Cells
from otl_bench.schema.columns import declare_column_types, get_declared_types

# Those that cannot be decoded are listed too, so that such a file is refused instead of being skipped.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm"),
    *(".heic", ".heif", ".jxl", ".svg", ".dcm"),
)
_SAMPLE_SIZE = 100


def get_table_directory(table: pd.DataFrame) -> Path:
    """Return where a table's relative paths start: at its file, or else in the working directory."""
    return Path(table.attrs.get("directory", ""))


def is_image_column(column: pd.Series, directory: Path) -> bool:
    """File names alone are not enough: beside features that were extracted from images, they are identifiers."""
    if column.dtype.kind != "O":
        return False
    texts = (str(value).strip() for value in column.array[:: len(column) // _SAMPLE_SIZE + 1].tolist())
    return any(text.lower().endswith(IMAGE_SUFFIXES) and _find_file(text, directory) for text in texts)


def build_string_frame(strings: Any, detects_images: bool = True) -> pd.DataFrame:
    """Return a sequence of texts or of image paths as a table with one declared column."""
    frame = pd.DataFrame({"text": strings}, dtype="str")
    is_image = detects_images and is_image_column(frame["text"], Path())
    return declare_column_types(frame, {"text": "image" if is_image else "text"})


def resolve_image_paths(cells: Cells, directory: Path, must_exist: bool = True) -> pd.api.extensions.ExtensionArray:
    """Return absolute paths, with relative ones starting at `directory`. Raise InputError for a missing file."""
    paths = []
    for index, text in enumerate(cells.texts):
        is_missing = text.lower() in MISSING_MARKERS
        path = None if is_missing else _find_file(text, directory)
        if must_exist and not (is_missing or path):
            raise cells.create_error(index, f"no such image file: {str(directory / text)[:300]!r}")
        paths.append(None if is_missing else path or str(directory / text))
    return pd.array(paths, "str").take(cells.codes)


def _find_file(text: str, directory: Path) -> str | None:
    """A table that was written on Windows has backslashes."""
    paths = ((directory / os.path.expanduser(name)).absolute() for name in (text, text.replace("\\", "/")))  # noqa: PTH111
    return next((str(path) for path in paths if path.is_file()), None)


def list_image_columns(X: object) -> list[str]:
    return [name for name, column_type in get_declared_types(X).items() if column_type == "image"]


def hash_table_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return a 64-bit hash of each row, in which an image counts by its content instead of its path."""
    digests = {
        name: frame[name].map(lambda path: compute_file_digest(Path(path)), na_action="ignore")
        for name in list_image_columns(frame)
    }
    return pd.util.hash_pandas_object(frame.assign(**digests), index=False).to_numpy()
