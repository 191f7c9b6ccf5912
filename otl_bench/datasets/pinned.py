"""Files that are pinned by their SHA-256, and found by base name in an archive or its nested archives."""

import hashlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from otl_bench._utils.files import acquire_lock, write_bytes
from otl_bench.datasets.archives import Members
from otl_bench.datasets.download import check_equal, fetch_and_parse, get_data_directory

MAX_MEMBER_BYTES = 2**27

type Checksum = str | Callable[[bytes], None]


@dataclass(frozen=True)
class PinnedFiles:
    """Some members of one upstream archive, or one upstream file that is no archive.

    `checksums` maps each base name to its SHA-256 or, where that is unknown, to a function that raises ValueError for
    other content. The archive's own bytes are not pinned, so a repacked copy is accepted.
    """

    dataset_name: str
    urls: tuple[str, ...]  # alternatives; each ends in the upstream file name
    checksums: Mapping[str, Checksum]


def fetch_files(*downloads: PinnedFiles) -> dict[str, Path]:
    """Map each base name to a verified copy in the data directory. A missing or corrupt copy is fetched again."""
    paths: dict[str, Path] = {}
    for files in downloads:
        directory = get_data_directory() / files.dataset_name
        if not _are_copies_valid(files, directory):
            with acquire_lock(directory.with_suffix(".lock")):
                if not _are_copies_valid(files, directory):  # another command may have written them meanwhile
                    _write_copies(files, directory)
        paths |= {name: directory / name for name in files.checksums}
    return paths


def fetch_table_files(dataset_name: str) -> dict[str, Path]:
    """Apply `fetch_files` to a tabular data set. `wine-score` has the files of `wine`."""
    name = dataset_name.removesuffix("-score")
    downloads = tomllib.loads(Path(__file__).with_name("table_files.toml").read_text("utf-8"))[name]
    return fetch_files(*(PinnedFiles(name, (url,), checksums) for url, checksums in downloads.items()))


def _are_copies_valid(files: PinnedFiles, directory: Path) -> bool:
    try:
        for name, checksum in files.checksums.items():
            _verify_content(name, (directory / name).read_bytes(), checksum)
    except FileNotFoundError, ValueError:
        return False
    return True


def _write_copies(files: PinnedFiles, directory: Path) -> None:
    def read_pinned_members(members: Members) -> dict[str, bytes]:
        contents = {path.name: file.read(MAX_MEMBER_BYTES) for path, file in members if path.name in files.checksums}
        for name, checksum in files.checksums.items():
            _verify_content(name, contents[name], checksum)
        return contents

    for name, content in fetch_and_parse(files.dataset_name, files.urls, read_pinned_members).items():
        write_bytes(directory / name, content)


def _verify_content(name: str, content: bytes, checksum: Checksum) -> None:
    if isinstance(checksum, str):
        check_equal(f"SHA-256 of {name}", hashlib.sha256(content).hexdigest(), checksum)
    else:
        checksum(content)
