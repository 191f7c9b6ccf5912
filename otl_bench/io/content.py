"""A file's bytes: decompression and decoding."""

import codecs
import io
import lzma
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from otl_bench.errors import InputError, format_truncated_list

MAX_UNZIPPED_BYTES = 2**30

_COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_DECOMPRESSION_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class FileContent(NamedTuple):
    path: Path  # for messages
    suffix: str  # of the decompressed file, in lower case and without the dot
    data: bytes


def read_content(path: Path) -> FileContent:
    data = path.read_bytes()
    suffix = path.suffix.lower()
    name = path.name
    try:
        if suffix == ".zip":
            name, data = _extract_only_member(path, data)
        elif suffix in _COMPRESSION_MODULES:
            name = path.stem
            data = import_module(_COMPRESSION_MODULES[suffix]).decompress(data)
    except InputError:
        raise
    except _DECOMPRESSION_ERRORS as error:
        raise InputError(f"{path}: not a complete {suffix} file ({error})") from None
    return FileContent(path, Path(name).suffix.lower().lstrip("."), data)


def check_unzipped_size(path: Path, archive: zipfile.ZipFile, limit: int) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise InputError(
            f"{path}: the file unzips to {size:,} bytes and the limit is {limit:,}; use plain CSV or Parquet instead"
        )


def _extract_only_member(path: Path, data: bytes) -> tuple[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unzipped_size(path, archive, MAX_UNZIPPED_BYTES)
        # macOS adds hidden metadata files to the archives that it creates.
        members = [item for item in archive.infolist() if not (item.is_dir() or Path(item.filename).name[:1] == ".")]
        if len(members) != 1:
            names = format_truncated_list(repr(member.filename) for member in members)
            raise InputError(f"{path}: expected one file in the archive, found {len(members)} ({names}); extract one")
        with archive.open(members[0]) as file:
            return members[0].filename, file.read(members[0].file_size)


def convert_to_utf8(content: FileContent, encoding: str | None) -> bytes:
    """Return the text as UTF-8 without a byte order mark."""
    data = content.data
    try:
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{content.path}, line {line}: not {encoding or 'UTF-8'} text; name the file's encoding as `encoding:` "
            "(such as cp1252 or utf-16), or save the file as UTF-8"
        ) from None
    return data
