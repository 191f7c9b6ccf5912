"""Read the members of tar and zip archives. Nothing is unpacked, so a member's name never reaches the file system."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

type Members = Iterator[tuple[PurePosixPath, IO[bytes]]]

_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2")
_MAX_NESTING_DEPTH = 3
_CHUNK_BYTES = 2**20


def iterate_members(path: Path, file_name: str) -> Members:
    """Yield each regular file of the archive at `path`, whose upstream name is `file_name`, and of nested archives.

    A file that is no archive is its own only member. Each member must be read before the next is requested.
    """
    with path.open("rb") as file:
        yield from _iterate_file(PurePosixPath(file_name), file, _MAX_NESTING_DEPTH)


def _iterate_file(name: PurePosixPath, file: IO[bytes], remaining_depth: int) -> Members:
    if name.name.startswith("._"):  # macOS metadata, named after the file beside it
        return
    if remaining_depth and name.suffix == ".zip":
        members = _iterate_zip(file)
    elif remaining_depth and name.name.endswith(_TAR_SUFFIXES):
        members = _iterate_tar(file)
    else:
        yield name, file
        return
    for member_name, member in members:
        yield from _iterate_file(member_name, member, remaining_depth - 1)


def _iterate_zip(file: IO[bytes]) -> Members:
    # A backward seek in a compressed member decompresses it from the start, and zipfile seeks for each member.
    seekable = file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read())
    with zipfile.ZipFile(seekable) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                with archive.open(member) as content:
                    yield PurePosixPath(member.filename), content


def _iterate_tar(file: IO[bytes]) -> Members:
    # The mode accepts any compression or none: a .tgz served with `Content-Encoding: gzip` arrives as a plain tar.
    try:
        archive = tarfile.open(fileobj=file, mode="r:*")  # noqa: SIM115
    except tarfile.ReadError as error:
        raise tarfile.ReadError("not a tar file") from error
    with archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield PurePosixPath(member.name), content
        while archive.fileobj.read(_CHUNK_BYTES):  # the compression's checksum comes last
            pass
