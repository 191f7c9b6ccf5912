"""A deployment's copies of its images. A stored row holds an image's SHA-256, which is the name of the copy.

So a replay does not depend on the caller's files, and no path from a request ever reaches the model.
"""

import base64
import hashlib
import io
import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic_core import from_json, to_json

from otl_bench.errors import InputError, StorageError
from otl_bench.io.images import read_image

IMAGE_DIRECTORY = "stored-images"


def store_row_images(rows: list[str], columns: dict[int, str], directory: Path, reads_paths: bool) -> list[str]:
    """Copy the images in `columns` of the JSON `rows`, and return the rows with their digests."""
    values = list(map(from_json, rows))
    cells = [(row, index, number) for number, row in enumerate(values) for index in columns if row[index]]
    for row, index, number in cells:  # first, so that a refused request leaves no file
        name, content = _read_cell(row[index], f"row {number}, column {columns[index]!r}", reads_paths)
        if not (directory / hashlib.sha256(content).hexdigest()).exists():
            read_image(io.BytesIO(content), name)
    for row, index, _ in cells:
        row[index] = store_image(_read_cell(row[index], "", reads_paths)[1], directory)
    return [to_json(row).decode() for row in values]


def _read_cell(text: str, position: str, reads_paths: bool) -> tuple[str, bytes]:
    """Return the image's name in messages, and its content."""
    if text.startswith("data:") or not reads_paths:
        try:
            return position, base64.b64decode("".join(text.rpartition(";base64,")[2].split()), validate=True)
        except ValueError:
            raise InputError(f"{position}: expected the image's content in base64; a path is not read") from None
    if not (path := Path(text).expanduser()).is_file():
        raise InputError(f"{position}: no such image file: {text[:300]!r}")
    return text, path.read_bytes()


def store_image(content: bytes, directory: Path) -> str:
    """Return the digest. The copy is on disk before the journal names it, and other processes may write it too."""
    digest = hashlib.sha256(content).hexdigest()
    if not (directory / digest).exists():
        temporary_path = directory / f".{uuid4().hex}.part"
        try:
            directory.mkdir(exist_ok=True)
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(directory / digest)
        except OSError as error:
            temporary_path.unlink(missing_ok=True)
            raise StorageError(f"{directory}: {error.strerror}; nothing was changed") from None
    return digest


def locate_images(X: Any, names: list[str], directory: Path) -> Any:
    """Replace the digests in the columns `names` of a DataFrame or of dicts by the paths of the copies."""

    def locate_image(digest: str) -> str:
        if not (path := directory / digest).is_file():
            raise StorageError(f"{path}: this copy of an image is lost; restore a backup")
        return str(path)

    if isinstance(X, list):
        return [row | {name: row[name] and locate_image(row[name]) for name in names} for row in X]
    return X.assign(**{name: X[name].map(locate_image, na_action="ignore").astype("str") for name in names})
