"""The file that lists a report's files, and what the index shows of the report."""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from otl_bench._utils.files import write_bytes
from otl_bench._utils.hashing import compute_digest

CONTENTS_FILE = "contents.json"
PAGE_FILE = "index.html"
_REPORT_PACKAGES = ("evaluation", "results", "report")


class Contents(BaseModel):
    title: str
    partial: str | None = None
    failed: list[str] = []  # the labels of algorithms with a failed run
    tally: dict[str, tuple[int, int]] = {}  # by algorithm: the paper's values reproduced, and those published
    headline: str = ""
    files: list[str]
    checksums: dict[str, int] = {}  # CRC-32, by file
    chart_digests: dict[str, str] = {}  # of what each figure shows, by its name
    input_digest: str = ""  # of the runs, the manifest and the code; empty until the report is complete
    terminal_text: str = ""

    def has_intact_files(self, directory: Path, names: Iterable[str]) -> bool:
        """Return whether the named files are as they were written."""
        try:
            return all(zlib.crc32((directory / name).read_bytes()) == self.checksums.get(name) for name in names)
        except OSError:
            return False

    def write_files(self, directory: Path, files: dict[str, bytes]) -> None:
        """Write `files` and record them. They are listed first, so that an interruption leaves none unlisted."""
        self.checksums |= {name: zlib.crc32(content) for name, content in files.items()}
        self.files = sorted({*self.files, *files})
        self.save(directory)
        for name, content in files.items():
            write_bytes(directory / name, content)

    def save(self, directory: Path) -> None:
        write_bytes(directory / CONTENTS_FILE, self.model_dump_json(indent=1).encode() + b"\n")


def read_contents(directory: Path) -> Contents | None:
    """Return None if `directory` has no report, or if its list is corrupt."""
    try:
        return Contents.model_validate_json((directory / CONTENTS_FILE).read_bytes())
    except OSError, ValidationError:
        return None


@cache
def compute_code_digest() -> str:
    """Return a digest of the code, templates and published values that decide a report."""
    root = Path(__file__).parent.parent
    paths = [path for package in _REPORT_PACKAGES for path in (root / package).rglob("*")]
    return compute_digest(*(path.read_bytes() for path in sorted(paths) if path.suffix in (".py", ".html", ".csv")))
