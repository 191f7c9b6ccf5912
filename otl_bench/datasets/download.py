"""Get an upstream file from the data directory, a mirror or its public URLs, and parse it."""

import logging
import os
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import platformdirs

from otl_bench._utils.files import write_atomically
from otl_bench.datasets.archives import Members, iterate_members
from otl_bench.errors import InputError

TIMEOUT_SECONDS = 30
RETRY_DELAYS_SECONDS = (1.0, 3.0)
MAX_DOWNLOAD_BYTES = 2**30

_PERMANENT_STATUSES = (401, 403, 404, 410)
_CHUNK_BYTES = 2**16
_CONTENT_ERRORS = (OSError, EOFError, ValueError, LookupError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

_logger = logging.getLogger("otl_bench")


class _FetchError(Exception):
    """One URL or path did not give the expected content."""

    def __init__(self, message: str, is_transient: bool = False) -> None:
        super().__init__(message)
        self.is_transient = is_transient


def get_data_directory() -> Path:
    return Path(os.environ.get("OTL_BENCH_DATA") or platformdirs.user_cache_dir("otl-bench"))


def get_file_name(url: str) -> str:
    return url.rsplit("/", 1)[1]


def check_equal(quantity: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise ValueError(f"{quantity}: found {actual}, expected {expected}")


def fetch_and_parse[T](dataset_name: str, urls: Sequence[str], parse: Callable[[Members], T]) -> T:
    """Return `parse` of the first copy that it accepts. The caller holds the data set's lock.

    Each of `urls` ends in the file's upstream name. `parse` raises ValueError or KeyError for unexpected content.
    """
    directory = get_data_directory()
    errors = []
    for file_name, location in _list_locations(urls):
        try:
            if isinstance(location, Path):
                return _parse_file(location, file_name, parse)
            return _download_with_retries(location, directory / file_name, parse)
        except _FetchError as error:
            errors.append(f"\n  {location}: {error}")
    raise InputError(
        f"could not get {get_file_name(urls[0])} for the data set {dataset_name!r}. Tried:{''.join(errors)}\n"
        f"To supply it by hand, download {urls[0]} into {directory}, "
        "or set OTL_BENCH_MIRROR to a directory or URL that holds it."
    )


def _list_locations(urls: Sequence[str]) -> list[tuple[str, Path | str]]:
    """Return each file name with a path or URL, in the order of the attempts."""
    file_names = list(dict.fromkeys(map(get_file_name, urls)))
    local_paths = [get_data_directory() / name for name in file_names]
    locations: list[tuple[str, Path | str]] = [(path.name, path) for path in local_paths if path.exists()]
    mirror = os.environ.get("OTL_BENCH_MIRROR")
    if not mirror:
        locations += [(get_file_name(url), url) for url in urls]
    elif "://" in mirror:
        locations += [(name, f"{mirror.rstrip('/')}/{quote(name, safe='+')}") for name in file_names]
    else:
        locations += [(name, Path(mirror, name)) for name in file_names]
    return locations


def _parse_file[T](path: Path, file_name: str, parse: Callable[[Members], T]) -> T:
    if not path.is_file():
        raise _FetchError("no such file")
    _logger.info("Parsing %s", file_name)
    try:
        return parse(iterate_members(path, file_name))
    except PermissionError as error:
        raise _FetchError(str(error.strerror)) from error
    except _CONTENT_ERRORS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise _FetchError(f"not the expected content ({cause})") from error


def _download_with_retries[T](url: str, path: Path, parse: Callable[[Members], T]) -> T:
    for delay in RETRY_DELAYS_SECONDS:
        try:
            return _download_and_parse(url, path, parse)
        except _FetchError as error:
            if not error.is_transient:
                raise
            _logger.info("%s: %s; retrying", url, error)
            time.sleep(delay)
    return _download_and_parse(url, path, parse)


def _download_and_parse[T](url: str, path: Path, parse: Callable[[Members], T]) -> T:
    with write_atomically(path) as temporary:  # only a file that parses gets its final name
        has_length = _download_file(url, temporary)
        try:
            return _parse_file(temporary, path.name, parse)
        except _FetchError as error:
            if has_length:
                raise
            # Without a Content-Length, only the content shows that the connection was closed early.
            raise _FetchError(f"{error}; the reply may have been truncated", is_transient=True) from error


def _download_file(url: str, path: Path) -> bool:
    """Write the reply to `path`, and return whether it had a Content-Length, which urllib3 enforces."""
    import requests
    from tqdm import tqdm

    _logger.info("Downloading %s", url)
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            if not response.ok:
                is_transient = response.status_code not in _PERMANENT_STATUSES
                raise _FetchError(f"HTTP status {response.status_code}", is_transient)
            length = response.raw.length_remaining
            with tqdm(total=length, unit="B", unit_scale=True, disable=not _logger.isEnabledFor(logging.INFO)) as bar:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    file.write(chunk)
                    if file.tell() > MAX_DOWNLOAD_BYTES:
                        raise _FetchError(f"the reply exceeds the limit of {MAX_DOWNLOAD_BYTES:,} bytes")
                    bar.update(response.raw.tell() - bar.n)
    except requests.RequestException as error:
        is_malformed_url = isinstance(error, ValueError)
        raise _FetchError(_format_root_cause(error), is_transient=not is_malformed_url) from error
    return length is not None


def _format_root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
