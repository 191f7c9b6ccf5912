"""Deployment: the public interface."""

import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib.machinery import PathFinder
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError

from otl_bench._numeric.rows import MatrixLike
from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.files import acquire_lock
from otl_bench._utils.names import is_unnamed, normalize_name
from otl_bench.deployment.definition import (
    Definition,
    StoredSources,
    read_definition,
    serialize_definition,
    store_source_images,
)
from otl_bench.deployment.description import list_imports
from otl_bench.deployment.images import IMAGE_DIRECTORY, store_row_images
from otl_bench.deployment.journal import JOURNAL, Journal, create_journal, open_journal
from otl_bench.deployment.labels import Items
from otl_bench.deployment.model import LiveModel
from otl_bench.deployment.replica import Replica
from otl_bench.deployment.requests import Predictions, UpdateCounts, record_labels, record_predictions
from otl_bench.errors import InputError, StorageError, format_truncated_list
from otl_bench.experiment.constructors import add_import_directory
from otl_bench.learners.costs import Costs
from otl_bench.learners.inputs import SourceData

_LOCK = ".lock"
_MAX_REPORTED_COLUMNS = 1000


class Deployment:
    """A model at work: it predicts rows, learns their labels by id, and records both in a directory.

    Get one from `create` or `open`, and close it, or use it in a `with` block. What a call has returned is on disk,
    and a call that raises changes nothing. Threads may share one object, and processes one directory.

    Parameters
    ----------
    directory : path
        That of an existing deployment.
    trust_code : bool, default=False
        Whether to import and run the code from outside this package that the directory names.

    Attributes
    ----------
    classes : list
        The labels of the classes, including those that arrived later. A regressor has none.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from otl_bench import PAIO
    >>> with TemporaryDirectory() as directory, Deployment.create(directory, PAIO(), [[1], [-1]], ["a", "b"]) as model:
    ...     model.predict([[2], [-3]], ids=[17, 18])["prediction"].tolist(), model.update([18], ["a"]).learned
    (['a', 'b'], 1)
    """

    def __init__(self, directory: str | PathLike[str], *, trust_code: bool = False) -> None:
        self._connect(Path(directory), trust_code, None)

    def _connect(self, directory: Path, trust_code: bool, model: LiveModel | None) -> None:
        self.directory = directory
        self._lock = threading.RLock()
        self._journal = open_journal(directory)
        try:
            with self._journal.open_transaction():
                self.definition = _read_trusted_definition(self._journal, trust_code)
                self._replica = Replica(self._journal, self.definition, model)
                self._replica.synchronize()
            self._save_snapshot(is_closing=True)
        except BaseException:
            self._journal.close()
            raise
        self._known_columns = set(map(normalize_name, self.definition.ignored_columns))

    @classmethod
    def create(
        cls,
        directory: str | PathLike[str],
        model: Any,
        X: MatrixLike,
        y: ArrayLike | None = None,
        domain: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        costs: Costs | None = None,
        coverage: float = 0.9,
        pairs: tuple[MatrixLike, MatrixLike] | None = None,
    ) -> Self:
        """Fit a copy of `model` on the sources, and store it in `directory`, which must be new or empty.

        `model` is a learner, a pipeline, or an unfitted scikit-learn or river model. `classes` fixes the classes.
        Without `y`, there are no sources, and `X` gives only the types of the columns. `costs` and `coverage` are those
        of `evaluate_prequential`, and the other arguments those of `TransferPipeline.fit`.
        """
        from otl_bench.deployment.estimators import define_from_model

        check_new_directory(Path(directory))
        sources = SourceData(X, y, domain, sample_weight, pairs=pairs)
        return cls._store(Path(directory), *define_from_model(model, sources, classes, costs, coverage))

    @classmethod
    def open(cls, directory: str | PathLike[str], *, trust_code: bool = False) -> Self:
        """Open a deployment. Its model is loaded from the snapshot, or else rebuilt by replay."""
        return cls(directory, trust_code=trust_code)

    @classmethod
    def _store(cls, directory: Path, definition: Definition, labels: list[Any], sources: StoredSources) -> Self:
        model = LiveModel.fit(definition, labels, sources)
        with acquire_lock(directory / _LOCK):
            check_new_directory(directory)
            sources = store_source_images(definition, sources, directory)
            create_journal(directory, serialize_definition(definition, sources), labels)
        deployment = cls.__new__(cls)
        deployment._connect(directory, True, model)
        return deployment

    @property
    def classes(self) -> list[Any]:
        with self._open_transaction():
            return self._replica.synchronize().codec.sorted_labels

    def predict(self, X: MatrixLike, ids: ArrayLike) -> pd.DataFrame:
        """Return the columns `id` and `prediction`, and `lower` and `upper` or any `probability_<class>`.

        An id that was predicted before must have the same row, and gets its stored prediction.
        """
        items = Items("ids", ids)
        return build_prediction_frame(items.values, self._predict(X, items, reads_paths=True))

    def update(self, ids: ArrayLike, y: ArrayLike, X: MatrixLike | None = None) -> UpdateCounts:
        """Learn the labels of these ids, in the order of their predictions. Count those learned, repeated and blank.

        `X` has a row for each id, and is read only for the ids that were never predicted.
        """
        return self._update(Items("ids", ids), Items("y", y), X, reads_paths=True)

    def close(self) -> None:
        with self._lock, closing(self._journal):
            self._save_snapshot(is_closing=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _predict(self, X: Any, ids: Items, reads_paths: bool = False) -> Predictions:
        rows = self._encode_rows(X, ids, reads_paths)
        with self._open_transaction(writes=True):
            return record_predictions(self._replica, ids, rows)

    def _update(self, ids: Items, y: Items, X: Any, reads_paths: bool = False) -> UpdateCounts:
        encode = partial(self._encode_rows, ids=ids, reads_paths=reads_paths)
        with self._open_transaction(writes=True):
            return record_labels(self._replica, ids, y, _check_records(X), encode)

    def _encode_rows(self, X: Any, ids: Items, reads_paths: bool) -> list[str]:
        """Without `reads_paths`, an image must be given by its content."""
        self._known_columns.add(normalize_name(str(getattr(ids.source, "name", "id"))))
        rows = self.definition.input.encode_rows(_check_records(X), self._report_unknown_columns)
        if columns := self.definition.image_columns:
            assert self.definition.image_directory
            return store_row_images(rows, columns, self.definition.image_directory, reads_paths)
        return rows

    def _report_unknown_columns(self, names: list[str]) -> None:
        names = [name for name in names if normalize_name(name) not in self._known_columns and not is_unnamed(name)]
        if names and len(self._known_columns) < _MAX_REPORTED_COLUMNS + len(self.definition.ignored_columns):
            self._known_columns.update(map(normalize_name, names[:_MAX_REPORTED_COLUMNS]))
            message = f"the model ignores the unknown columns {format_truncated_list(map(repr, names))}"
            warnings.warn(message, skip_file_prefixes=(str(PACKAGE_DIRECTORY),))

    @contextmanager
    def _open_transaction(self, writes: bool = False) -> Iterator[None]:
        with self._lock:
            with self._journal.open_transaction(writes):
                yield
            self._replica.is_committed = True
            self._save_snapshot()

    def _save_snapshot(self, is_closing: bool = False) -> None:
        if self._replica.is_snapshot_due(is_closing):
            with suppress(StorageError), self._journal.open_transaction():  # a stored request must not fail
                self._replica.save_snapshot()


def _check_records(X: Any) -> Any:
    """One dict is one row."""
    if isinstance(X, list | tuple) and any(isinstance(row, Mapping) for row in X):
        for index, row in enumerate(X):
            if not isinstance(row, Mapping):
                raise InputError(f"rows[{index}]: expected values by column name, as in the other rows")
    return [X] if isinstance(X, Mapping) else X


def check_new_directory(directory: Path) -> None:
    """Hidden files and copies of images do not count: a creation that was killed leaves some."""
    if (directory / JOURNAL).exists():
        raise InputError(f"{directory}: it already has a deployment, which is kept; name another directory")
    if directory.exists() and any(path.name[0] != "." and path.name != IMAGE_DIRECTORY for path in directory.iterdir()):
        raise InputError(f"{directory}: the directory is not empty; name a new one")


def build_prediction_frame(ids: list[Any], predictions: Predictions) -> pd.DataFrame:
    columns: dict[str, Any] = {"id": ids, "prediction": predictions.labels}
    if predictions.outputs is not None:
        names = [f"probability_{label}" for label in predictions.classes] or ["lower", "upper"]
        columns.update(zip(names, predictions.outputs.T, strict=True))
    return pd.DataFrame(columns)


def _read_trusted_definition(journal: Journal, trust_code: bool) -> Definition:
    try:
        definition = read_definition(journal)
        names = list(dict.fromkeys(list_imports(definition.model)))
    except ValidationError, KeyError, TypeError:
        raise StorageError(f"{journal.path}: the model's definition is corrupt; restore a backup") from None
    directory = journal.path.parent
    if names and not trust_code:
        raise InputError(
            f"{directory}: the model runs the code {format_truncated_list(map(repr, names))}. If you trust the "
            "directory as you would a script, pass --trust-code or, in Python, trust_code=True"
        )
    for name in names:
        for location in filter(None, [definition.import_directory, str(directory.resolve())]):
            if PathFinder.find_spec(re.split("[.:]", name)[0], [location]):
                add_import_directory(Path(location))
        try:
            resolve_name(name)
        except (ImportError, AttributeError) as error:
            advice = "install its package, or copy its module into this directory"
            raise InputError(f"{directory}: cannot import {name} ({error}); {advice}") from None
    return definition
