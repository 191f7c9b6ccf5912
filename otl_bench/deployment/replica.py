"""Keep a process's model equal to the journal: load it from the snapshot or from the sources, and replay the rest."""

import logging
import time
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from otl_bench._numeric.rows import Array
from otl_bench.deployment.definition import Definition, read_sources
from otl_bench.deployment.journal import CHUNK_SIZE, Journal
from otl_bench.deployment.model import LiveModel
from otl_bench.deployment.snapshot import Snapshot, UnknownTypeError, compute_package_fingerprint, write_snapshot
from otl_bench.errors import InputError, StorageError

SNAPSHOT = "snapshot.npz"
_MIN_UNSAVED_SECONDS = 2.0  # of work that a crash would make the next process repeat
_MAX_SAVING_SHARE = 0.05  # of the time

_logger = logging.getLogger("otl_bench")


class Replica:
    """Call the methods inside a transaction of `journal`."""

    def __init__(self, journal: Journal, definition: Definition, model: LiveModel | None = None) -> None:
        self.journal = journal
        self.definition = definition
        self.path = journal.path.absolute().with_name(SNAPSHOT)
        self.model = model
        self.is_committed = True  # false while the model has events that the journal may not get
        self._has_snapshots = True
        self._unsaved_seconds = 0.0 if model is None else _MIN_UNSAVED_SECONDS
        self._saving_seconds = 0.0

    def synchronize(self) -> LiveModel:
        """Return the model after all events of the journal. A new class means a new fit."""
        labels, event_count = self.journal.read_classes(), self.journal.count_events()
        if not (self.model and self.is_committed and self.model.codec.labels == labels):
            self.model = None
            self.model = self._load_snapshot(labels) or self._fit_model(labels)
        if self.model.position < event_count:
            bar_options: Any = {"desc": "Replaying", "unit": "event", "leave": False, "delay": 2, "mininterval": 1}
            with tqdm(total=event_count - self.model.position, **bar_options) as bar:
                for rows, values, origins in self.journal.iterate_events(self.model.position):
                    self.run_events(rows, values, origins)
                    bar.update(len(rows))
        self.is_committed = True
        return self.model

    def run_events(
        self, texts: Sequence[str], values: Sequence[Any], origins: Sequence[int]
    ) -> list[tuple[Array, Array | None]]:
        """Return the results of `LiveModel.run_events` for each chunk. Set `is_committed` once they are stored."""
        assert self.model
        results = []
        start_time = time.perf_counter()
        for start in range(0, len(texts), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            try:
                rows = self.model.transform_rows(texts[chunk])
                self.is_committed = False
                results.append(self.model.run_events(rows, values[chunk], origins[chunk]))
            except ValueError as error:
                raise InputError(f"rows: {self.definition.algorithm} refuses them: {error}") from error
        self._unsaved_seconds += time.perf_counter() - start_time
        return results

    def is_snapshot_due(self, is_closing: bool = False) -> bool:
        limit = 0 if is_closing else max(_MIN_UNSAVED_SECONDS, self._saving_seconds / _MAX_SAVING_SHARE)
        return self._has_snapshots and self.is_committed and self._unsaved_seconds > limit

    def save_snapshot(self) -> None:
        """A failure costs only the time of a later replay. A process that is behind leaves it to the one ahead."""
        self._unsaved_seconds = 0.0
        if self.model is None or self.model.position != self.journal.count_events():
            return
        start_time = time.perf_counter()
        header = self._build_header(self.model.position, self.model.codec.labels)
        try:
            write_snapshot(self.path, header, self.model.pipeline)
        except UnknownTypeError:
            self._has_snapshots = False
        except OSError as error:
            _logger.warning("%s was not saved (%s); no event is lost", self.path, error.strerror or error)
        self._saving_seconds = time.perf_counter() - start_time

    def _build_header(self, position: int, labels: list[Any]) -> dict[str, Any]:
        """The event's time tells apart two histories that continue from one backup."""
        identity = {"code": compute_package_fingerprint(), "deployment": self.definition.uid, "classes": labels}
        return identity | {"position": position, "time": self.journal.read_time(position)}

    def _load_snapshot(self, labels: list[Any]) -> LiveModel | None:
        cause = "the snapshot is of other code, classes or events"
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                snapshot = Snapshot(archive)
                if snapshot.header == self._build_header(snapshot.header["position"], labels):
                    model = LiveModel(self.definition, labels, snapshot.read_model())
                    model.position = snapshot.header["position"]
                    return model
        except FileNotFoundError:
            cause = "there is no snapshot"
        except Exception:  # NumPy and zipfile raise many types for a corrupt file
            cause = "the snapshot is corrupt"
        _logger.info("Fitting on the sources and replaying %s events, as %s", f"{self.journal.count_events():,}", cause)
        return None

    def _fit_model(self, labels: list[Any]) -> LiveModel:
        start_time = time.perf_counter()
        try:
            sources = read_sources(self.journal, self.definition)
        except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise StorageError(
                f"{self.journal.path}: the source rows are corrupt ({error}); restore a backup"
            ) from None
        model = LiveModel.fit(self.definition, labels, sources)
        self._unsaved_seconds += time.perf_counter() - start_time
        return model
