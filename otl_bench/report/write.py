"""Write an experiment's report, and the index of an output directory.

A report whose runs, manifest and code are unchanged is left as it is, without importing any plotting library.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from otl_bench._utils.files import acquire_lock, write_bytes
from otl_bench._utils.hashing import compute_digest
from otl_bench.errors import InputError
from otl_bench.report.contents import PAGE_FILE, compute_code_digest, read_contents
from otl_bench.report.document import MapFunction, write_document
from otl_bench.results.experiment import find_experiments, get_finished_manifests, replace_metrics
from otl_bench.results.export import RUNS_FILE
from otl_bench.results.records import Manifest
from otl_bench.results.store import DATABASE, Store, open_store

_INDEX_TITLE = "otl-bench results"


def choose_subdirectory(manifest: Manifest, directory: Path) -> str:
    """Return "partial" if a partial run would otherwise replace the full report in `directory`, else ""."""
    contents = read_contents(directory)
    has_full_report = not contents.partial if contents else (directory / RUNS_FILE).exists()
    return "partial" if manifest.partial and has_full_report else ""


def write_report(store: Store, manifest: Manifest, directory: Path, map_charts: MapFunction = map) -> str:
    """Write a report, and return its text for the terminal."""
    input_digest = compute_digest(store.compute_content_digest(manifest), compute_code_digest())
    contents = read_contents(directory)
    if contents and contents.input_digest == input_digest and contents.has_intact_files(directory, contents.files):
        return contents.terminal_text
    from otl_bench.report.experiment import build_document

    document = build_document(manifest, store)
    document.contents.input_digest = input_digest
    write_document(document, directory, map_charts)
    return document.contents.terminal_text


def write_index(directory: Path) -> None:
    """List the reports directly inside `directory` in its index page, unless that is a user's own."""
    from otl_bench.report.pages import render_index_page

    with acquire_lock(directory / ".index.lock"):
        if (directory / PAGE_FILE).exists() and not _has_index(directory):
            logging.getLogger("otl_bench").warning("%s is not otl-bench's index, and is kept", directory / PAGE_FILE)
            return
        reports = {path.name: contents for path in sorted(directory.iterdir()) if (contents := read_contents(path))}
        write_bytes(directory / PAGE_FILE, render_index_page(_INDEX_TITLE, reports).encode())


def rewrite_reports(directory: Path, metrics: Sequence[str] = ()) -> Iterator[tuple[str, Path]]:
    """Write the reports of the experiments in `directory` from their stores, and yield each one's text and directory.

    `metrics` replace those of the configs. Raises InputError after the other reports if one cannot be written.
    """
    error_messages = []
    for experiment in find_experiments([directory]):
        try:
            with open_store(experiment) as store:
                for subdirectory, manifest in get_finished_manifests(store).items():
                    text = write_report(store, replace_metrics(manifest, metrics), experiment / subdirectory)
                    yield text, experiment / subdirectory
        except InputError as error:
            error_messages.append(str(error))
    if not (directory / DATABASE).exists():
        write_index(directory)
    elif _has_index(parent := directory.resolve().parent):
        write_index(parent)
    if error_messages:
        raise InputError("\n".join(error_messages))


def _has_index(directory: Path) -> bool:
    """Return whether `directory` has an index page that `write_index` wrote, as opposed to a user's own page."""
    page = directory / PAGE_FILE
    return page.is_file() and f"<title>{_INDEX_TITLE}</title>".encode() in page.read_bytes()
