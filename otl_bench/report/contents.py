"""The file that lists a report's files, and what the index shows of the report."""

import logging
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.files import write_bytes
from otl_bench._utils.hashing import compute_digest
from otl_bench.errors import InputError

CONTENTS_FILE = "contents.json"
PAGE_FILE = "index.html"
_REPORT_PACKAGES = ("evaluation", "results", "report")


class Contents(BaseModel):
    title: str
    partial: str | None = None
    failed: list[str] = []  # the labels of algorithms with a failed run
    # By algorithm: the paper's values reproduced, and those published. Stored reports have this key.
    tally: dict[str, tuple[int, int]] = {}
    headline: str = ""
    files: list[str]
    checksums: dict[str, int] = {}  # CRC-32, by file
    input_digest: str = ""  # of the runs, the manifest and the code
    terminal_text: str = ""

    def has_intact_files(self, directory: Path, names: Iterable[str]) -> bool:
        """Return whether the named files are as they were written."""
        try:
            actual = {name: zlib.crc32((directory / name).read_bytes()) for name in names}
        except OSError:
            return False
        return not self.checksums or actual.items() <= self.checksums.items()  # version 0.1.0 wrote none

    def replace_files(self, directory: Path, files: dict[str, bytes]) -> None:
        """Replace the report in `directory`. Raise InputError, and change nothing, if a user's file is in the way.

        A table or figure that a user has edited is renamed. The list is written first, so that it has every file.
        """
        previous = read_contents(directory)
        # Only these patterns are deleted, whatever paths an edited list may name.
        patterns = PAGE_FILE, "*.csv", "tables/*", "figures/*"
        paths = [path for pattern in patterns for path in directory.glob(pattern)]
        names = {path.relative_to(directory).as_posix() for path in paths} & set(previous.files if previous else ())
        edited_names = {name for name in names if previous and not previous.has_intact_files(directory, [name])}
        own_names = names - (edited_names & {PAGE_FILE})
        for name, content in (files if previous else {CONTENTS_FILE: b"", **files}).items():
            path = directory / name
            if name not in own_names and path.exists() and path.read_bytes() not in (content, b""):
                cause = "otl-bench did not write this file, and does not replace it"
                raise InputError(f"{path}: {cause}; move it, or name another directory. Finished runs are stored")
        for name in own_names:
            path = directory / name
            if name in edited_names:
                backup = path.rename(path.with_name(f"{path.name}.edited-{zlib.crc32(path.read_bytes()):08x}"))
                logging.getLogger("otl_bench").warning("%s was edited, and is kept as %s", path, backup.name)
            path.unlink(missing_ok=True)
        self.files = sorted(files)
        self.checksums = {name: zlib.crc32(content) for name, content in files.items()}
        write_bytes(directory / CONTENTS_FILE, self.model_dump_json(indent=1).encode() + b"\n")
        for name, content in files.items():
            write_bytes(directory / name, content)


def read_contents(directory: Path) -> Contents | None:
    """Return None if `directory` has no report, or if its list is corrupt."""
    try:
        return Contents.model_validate_json((directory / CONTENTS_FILE).read_bytes())
    except OSError, ValidationError:
        return None


@cache
def compute_code_digest() -> str:
    """Return a digest of the code, templates and published values that decide a report."""
    paths = [path for package in _REPORT_PACKAGES for path in (PACKAGE_DIRECTORY / package).rglob("*")]
    return compute_digest(*(path.read_bytes() for path in sorted(paths) if path.suffix in (".py", ".html", ".csv")))
