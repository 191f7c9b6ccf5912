"""Images in directories, with one subdirectory for each class."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.errors import ArgumentError, KeyPath, format_truncated_list, is_one_line
from otl_bench.io.options import FilePath
from otl_bench.schema.columns import ColumnRecord, declare_column_types
from otl_bench.schema.images import IMAGE_SUFFIXES
from otl_bench.schema.labels import encode_labels

_COLUMN = "image"
_IGNORED_NAMES = ("__MACOSX", "Thumbs.db", "desktop.ini")


def load_images(
    domains: Mapping[str, FilePath] | None = None,
    *,
    path: FilePath | None = None,
    positive: str | float | None = None,
    classes: Iterable[str | float] | None = None,
) -> Dataset:
    """List labelled images. Each domain is a table with the column `image`, which the step `embed` encodes.

    Parameters
    ----------
    domains : mapping of str to path, optional
        A directory for each domain, with its images as ``<class>/<file>``.
    path : path, optional
        Instead of `domains`: one directory, with its images as ``<domain>/<class>/<file>``.
    positive, classes : optional
        The positive one of two classes, and all classes in order.
    """
    if bool(domains) == bool(path):
        raise ArgumentError((), "give either `domains` (a directory for each), or `path` (the directory of those)")
    directories: dict[str, tuple[KeyPath, Path]] = {
        name: (("domains", name), Path(directory).expanduser()) for name, directory in (domains or {}).items()
    }
    if path:
        subdirectories = _list_subdirectories(("path",), Path(path).expanduser())
        directories = {directory.name: (("path",), directory) for directory in subdirectories}
    skipped: list[Path] = []
    labels = {name: _list_labels(*location, skipped) for name, location in directories.items()}
    class_names, y = encode_labels(
        labels,
        None if classes is None else list(map(str, classes)),
        None if positive is None else str(positive),
        share_column=True,
        is_declared=True,
    )
    frames = {name: pd.DataFrame({_COLUMN: column.index}, dtype="str") for name, column in labels.items()}
    skipped_names = format_truncated_list(("/".join(file.parts[-3:]) for file in skipped), 3)
    return Dataset(
        {name: Domain(declare_column_types(frame, {_COLUMN: "image"}), y[name]) for name, frame in frames.items()},
        class_names,
        column_names=[_COLUMN],
        notes=[f"Left out, as they are no images or have no class: {skipped_names}."] if skipped else [],
        column_records=[ColumnRecord(_COLUMN, "image")],
    )


def _list_labels(key_path: KeyPath, directory: Path, skipped: list[Path]) -> pd.Series:
    """Return the class of each image, indexed by its absolute path. Append the other files to `skipped`."""
    class_directories = _list_subdirectories(key_path, directory)
    while len(class_directories) == 1 and not _list_images(class_directories[0]):  # as in amazon/images/mug
        class_directories = _list_subdirectories(key_path, class_directories[0])
    skipped += _list_images(class_directories[0].parent)
    labels = {}
    for class_directory in class_directories:
        for file in sorted(class_directory.rglob("*", recurse_symlinks=True)):
            if not (file.is_dir() or any(map(_is_ignored, file.relative_to(class_directory).parts))):
                if not (is_one_line(str(file)) and file.exists()):
                    raise ArgumentError(key_path, f"{str(file)!r}: a broken link, or a name that is not plain text")
                if file.suffix.lower() in IMAGE_SUFFIXES:
                    labels[str(file.absolute())] = class_directory.name
                else:
                    skipped.append(file)
    if not labels:
        raise ArgumentError(key_path, f"{directory}: it has no file with a suffix such as .jpg or .png")
    return pd.Series(labels).rename_axis("")


def _list_subdirectories(key_path: KeyPath, directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise ArgumentError(key_path, f"{directory}: no such directory")
    subdirectories = sorted(path for path in directory.iterdir() if path.is_dir() and not _is_ignored(path.name))
    if not subdirectories:
        layout = "<domain>/<class>/<file>" if key_path == ("path",) else "<class>/<file>"
        raise ArgumentError(key_path, f"{directory}: it has no subdirectories; `{key_path[0]}` needs {layout}")
    return subdirectories


def _list_images(directory: Path) -> list[Path]:
    return [path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_NAMES
